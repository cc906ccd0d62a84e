"""The two ways in which a site's outputs give a box."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from bench.methods.blocks.refinement import corrections, refined
from bench.methods.blocks.sizes import LARGEST_LOG_SCALE, THINNEST

_ROUGH_SIDE = 0.8


@dataclass(frozen=True)
class CentreCoding:
    """The paper's box coding: the centre's offset and three log sizes.

    With a yaw t and a footprint of aspect ratio q, two more outputs are ln q · (sin 2t, cos 2t),
    which are the same for every way of writing one box.
    """

    oriented: bool
    adds_side: bool = False
    """The authors' slip, which their weights learnt: a turned box's height gains exp(c4)."""

    @property
    def width(self) -> int:
        return 8 if self.oriented else 6

    def encode(self, boxes: Tensor, sites: Tensor) -> Tensor:
        offsets, sizes = boxes[:, :3] - sites, boxes[:, 3:6].clamp(min=THINNEST)
        if not self.oriented:
            return torch.cat([offsets, sizes.log()], 1)
        side = sizes[:, :2].mean(1, keepdim=True).log()
        aspect, twice = (sizes[:, 1:2] / sizes[:, :1]).log(), 2 * boxes[:, 6:]
        turn = aspect * twice.sin(), aspect * twice.cos()
        return torch.cat([offsets, side, side, sizes[:, 2:].log(), *turn], 1)

    def decode(self, codes: Tensor, sites: Tensor) -> Tensor:
        centres, sizes = sites + codes[:, :3], codes[:, 3:6].clamp(max=LARGEST_LOG_SCALE).exp()
        if not self.oriented:
            return functional.pad(torch.cat([centres, sizes], 1), (0, 1))
        # The angle of (0, 0) has no gradient.
        yaw = torch.atan2(codes[:, 6:7], codes[:, 7:] + 1e-6) / 2
        aspect = codes[:, 6:].norm(dim=1, keepdim=True)
        sides = sizes[:, :2].sum(1, keepdim=True) * torch.cat([-aspect, aspect], 1).sigmoid()
        height = sizes[:, 2:] + sizes[:, 1:2] if self.adds_side else sizes[:, 2:]
        return torch.cat([centres, sides, height, yaw], 1)


@dataclass(frozen=True)
class FaceCoding:
    """Codes how far each face lies from that of a cube around the site, and a yaw within ±45°.

    A face that was seen can then be exact, however doubtful the one opposite is.
    """

    oriented: bool
    width = 7

    def encode(self, boxes: Tensor, sites: Tensor) -> Tensor:
        return corrections(boxes, _cubes(sites))

    def decode(self, codes: Tensor, sites: Tensor) -> Tensor:
        return refined(codes, _cubes(sites), self.oriented)


def _cubes(sites: Tensor) -> Tensor:
    return functional.pad(functional.pad(sites, (0, 3), value=_ROUGH_SIDE), (0, 1))
