"""Oriented boxes as a size anchor, a heading bin and residuals (Frustum PointNets' coding)."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from bench.methods.blocks.sizes import LARGEST_LOG_SCALE, THINNEST


@dataclass(frozen=True, eq=False)
class BoxCode:
    anchor: Tensor
    heading_bin: Tensor
    centre: Tensor
    """(K, 3) in metres from the reference point."""
    size: Tensor
    """(K, 3) the logarithm of the size over the anchor's."""
    heading: Tensor
    """(K,) from the bin's middle, in half bins."""


class BoxCoder(nn.Module):
    anchors: Tensor

    def __init__(self, anchor_sizes: np.ndarray, heading_bins: int, oriented: bool) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(anchor_sizes, dtype=torch.float32))
        self.bins, self.oriented = heading_bins if oriented else 1, oriented
        self.bin_width = 2 * math.pi / self.bins

    def encode(self, boxes: Tensor, references: Tensor) -> BoxCode:
        """Each of the (K, 7) boxes takes the anchor and the bin that are nearest to it."""
        ratios = (boxes[:, None, 3:6].clamp(min=THINNEST) / self.anchors).log()
        anchor = ratios.square().sum(2).argmin(1)
        turns = boxes[:, 6] / self.bin_width
        size = ratios[torch.arange(len(boxes), device=boxes.device), anchor]
        heading_bin, heading = turns.round().long() % self.bins, 2 * (turns - turns.round())
        return BoxCode(anchor, heading_bin, boxes[:, :3] - references, size, heading)

    def decode(self, code: BoxCode, references: Tensor) -> Tensor:
        """Boxes with yaw from −π to π, or 0 if the task is not oriented."""
        size = self.anchors[code.anchor] * code.size.clamp(max=LARGEST_LOG_SCALE).exp()
        yaw = (code.heading_bin + code.heading / 2) * self.bin_width
        yaw = (yaw + math.pi) % (2 * math.pi) - math.pi if self.oriented else torch.zeros_like(yaw)
        return torch.cat([references + code.centre, size, yaw[..., None]], -1)
