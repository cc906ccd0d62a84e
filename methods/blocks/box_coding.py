"""Oriented boxes as a size anchor, a heading bin and residuals (Frustum PointNets' coding)."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.transfers import upload_like
from bench.methods.blocks.sizes import LARGEST_LOG_SCALE, THINNEST


@dataclass(frozen=True, eq=False)
class BoxCode:
    anchor: Tensor
    heading_bin: Tensor
    centre: Tensor
    """(K, 3) the centre's offset from the reference point, in metres."""
    size: Tensor
    """(K, 3) the logarithm of the size over the anchor's."""
    heading: Tensor
    """(K,) the yaw's residual from the bin's middle, in half bins."""


class BoxCoder(nn.Module):
    anchors: Tensor

    def __init__(self, anchor_sizes: np.ndarray, heading_bins: int, oriented: bool) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(anchor_sizes, dtype=torch.float32))
        self.bins, self.oriented = heading_bins if oriented else 1, oriented
        self.bin_width = 2 * math.pi / self.bins

    def encode(self, boxes: Tensor, references: Tensor, anchor: Tensor | None = None) -> BoxCode:
        """Codes (K, 7) boxes by their nearest bin, and their `anchor` or else the nearest one."""
        ratios = (boxes[:, None, 3:6].clamp(min=THINNEST) / self.anchors).log()
        if anchor is None:
            anchor = ratios.square().sum(2).argmin(1)
        turns = boxes[:, 6] / self.bin_width
        size = ratios[torch.arange(len(boxes), device=boxes.device), anchor]
        heading_bin, heading = turns.round().long() % self.bins, 2 * (turns - turns.round())
        return BoxCode(anchor, heading_bin, boxes[:, :3] - references, size, heading)

    def decode(self, code: BoxCode, references: Tensor) -> Tensor:
        """The (K, 7) boxes of a code. Their yaw is from −π to π, or 0 unless `oriented`."""
        size = self.anchors[code.anchor] * code.size.clamp(max=LARGEST_LOG_SCALE).exp()
        yaw = (code.heading_bin + code.heading / 2) * self.bin_width
        yaw = (yaw + math.pi) % (2 * math.pi) - math.pi if self.oriented else torch.zeros_like(yaw)
        return torch.cat([references + code.centre, size, yaw[..., None]], -1)


class BinnedHeads(BoxCoder):
    """Three heads: logits of the size anchors, logits of the heading bins, and the residuals."""

    def __init__(
        self, anchors: np.ndarray, bins: int, oriented: bool, delta: float, weights: Sequence[float]
    ) -> None:
        super().__init__(anchors, bins, oriented)
        self.delta, self.weights = delta, weights
        self.widths = [len(anchors), self.bins, 3 + 3 * len(anchors) + self.bins]

    def outputs(self, anchors: Sequence[str]) -> list[Hashable]:
        """What each output of the three heads stands for, given the anchors' names."""
        bins = [(self.bins, k) for k in range(self.bins)]
        residuals = [
            *product(["centre"], "xyz"),
            *product(["size"], anchors, "xyz"),
            *product(["heading"], bins),
        ]
        return [*product(["anchor"], anchors), *product(["bin"], bins), *residuals]

    def losses(
        self,
        heads: Sequence[Tensor],
        references: Tensor,
        boxes: Tensor,
        anchor: Tensor | None = None,
    ) -> Tensor:
        """The (K,) weighted sums of the anchor, bin, centre, size and heading residual losses."""
        (anchors, bins, residuals), target = heads, self.encode(boxes, references[:, :3], anchor)
        found = self._code(residuals, target.anchor, target.heading_bin)

        def huber(values: Tensor, targets: Tensor) -> Tensor:
            return functional.huber_loss(values, targets, "none", self.delta)

        parts = (
            functional.cross_entropy(anchors, target.anchor, reduction="none"),
            functional.cross_entropy(bins, target.heading_bin, reduction="none"),
            huber(found.centre, target.centre).sum(1),
            huber(found.size, target.size).sum(1),
            huber(found.heading, target.heading),
        )
        return (torch.stack(parts, 1) * upload_like(boxes, self.weights)).sum(1)

    def boxes(self, heads: Sequence[Tensor], references: Tensor) -> tuple[Tensor, Tensor]:
        """The (K, 7) boxes of (passes, K, width) heads, and the (K,) factors of their scores."""
        anchors, bins, residuals = heads
        choices = (each.softmax(2).mean(0).argmax(1) for each in (anchors, bins))
        boxes = self.decode(self._code(residuals.mean(0), *choices), references[:, :3])
        return boxes, boxes.new_ones(len(boxes))

    def _code(self, residuals: Tensor, anchor: Tensor, heading_bin: Tensor) -> BoxCode:
        """Picks from `residuals`: the centre, then three for each anchor, then one for each bin."""
        centre, sizes, headings = residuals.split([3, 3 * len(self.anchors), self.bins], 1)
        rows = torch.arange(len(residuals), device=residuals.device)
        size = sizes.unflatten(1, (-1, 3))[rows, anchor]
        return BoxCode(anchor, heading_bin, centre, size, headings[rows, heading_bin])
