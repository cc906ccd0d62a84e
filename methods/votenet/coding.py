"""The authors' box coding, in which a size is its template times 1 + the residual."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from bench.methods.blocks.box_coding import BinnedHeads, BoxCode


class LinearSizeHeads(BinnedHeads):
    def encode(self, boxes: Tensor, references: Tensor, anchor: Tensor | None = None) -> BoxCode:
        code = super().encode(boxes, references, anchor)
        return replace(code, size=boxes[:, 3:6] / self.anchors[code.anchor] - 1)

    def decode(self, code: BoxCode, references: Tensor) -> Tensor:
        boxes = super().decode(code, references)
        sizes = (self.anchors[code.anchor] * (1 + code.size)).clamp(min=0)
        return torch.cat([boxes[:, :3], sizes, boxes[:, 6:]], 1)

    def errors(self, heads: Sequence[Tensor], target: BoxCode) -> tuple[Tensor, dict[str, Tensor]]:
        """The (K, 3) offsets of the centres, and each of the other outputs' (K,) losses."""
        templates, bins, residuals = heads
        found = self._code(residuals, target.anchor, target.heading_bin)
        return found.centre, {
            "heading_cls": functional.cross_entropy(bins, target.heading_bin, reduction="none"),
            "heading_reg": functional.huber_loss(found.heading, target.heading, "none", self.delta),
            "size_cls": functional.cross_entropy(templates, target.anchor, reduction="none"),
            "size_reg": functional.huber_loss(found.size, target.size, "none", self.delta).mean(1),
        }
