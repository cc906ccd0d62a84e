"""Boxes as the head gives them: an offset, three log sizes and, with a yaw, two or four more.

Those are ln q · (sin 2t, cos 2t) for the yaw t and the footprint's aspect ratio q, which are the
same for every way of writing one box. They vanish for a square footprint, so `square_yaw` adds
(sin 4t, cos 4t).
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from bench.methods.blocks.sizes import LARGEST_LOG_SCALE, THINNEST


@dataclass(frozen=True)
class Coding:
    oriented: bool
    square_yaw: bool

    @property
    def width(self) -> int:
        return 6 + self.oriented * (4 if self.square_yaw else 2)

    def encode(self, boxes: Tensor, sites: Tensor) -> Tensor:
        offsets, sizes = boxes[:, :3] - sites, boxes[:, 3:6].clamp(min=THINNEST)
        if not self.oriented:
            return torch.cat([offsets, sizes.log()], 1)
        side = sizes[:, :2].mean(1, keepdim=True).log()
        aspect = (sizes[:, 1:2] / sizes[:, :1]).log() * _direction(2 * boxes[:, 6])
        parts = offsets, side, side, sizes[:, 2:].log(), aspect, _direction(4 * boxes[:, 6])
        return torch.cat(parts, 1)[:, : self.width]

    def decode(self, codes: Tensor, sites: Tensor) -> Tensor:
        centres, sizes = sites + codes[:, :3], codes[:, 3:6].clamp(max=LARGEST_LOG_SCALE).exp()
        if not self.oriented:
            return functional.pad(torch.cat([centres, sizes], 1), (0, 1))
        yaw = _angle(codes[:, 8:]) / 4 if self.square_yaw else _angle(codes[:, 6:]) / 2
        log_aspect = (codes[:, 6:8] * _direction(2 * yaw)).sum(1, keepdim=True)
        shares = torch.cat([-log_aspect, log_aspect], 1).sigmoid()
        sides = sizes[:, :2].sum(1, keepdim=True) * shares
        return torch.cat([centres, sides, sizes[:, 2:], yaw[:, None]], 1)


def _direction(angles: Tensor) -> Tensor:
    return torch.stack([angles.sin(), angles.cos()], 1)


def _angle(directions: Tensor) -> Tensor:
    # The angle of (0, 0) has no gradient.
    return torch.atan2(directions[:, 0], directions[:, 1] + 1e-6)
