"""EPN's box loss as in its earlier code, where Huber acts on the whole batch's error."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from bench.geometry.transfers import upload_like
from bench.methods.blocks.box_coding import BinnedHeads


class BatchHuberHeads(BinnedHeads):
    def batch_loss(
        self, heads: Sequence[Tensor], references: Tensor, boxes: Tensor, real: Tensor
    ) -> Tensor:
        """The weighted sum of Equation 5's box terms, for the objects that (K,) `real` marks.

        The cross-entropies are means over them. Each regression is the Huber loss of one norm
        over all of their errors, so below δ it is a sum, and outweighs the cross-entropies.
        """
        (anchors, bins, residuals), target = heads, self.encode(boxes, references[:, :3])
        found = self._code(residuals, target.anchor, target.heading_bin)

        def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
            losses = functional.cross_entropy(logits, targets, reduction="none")
            return (losses * real).sum() / real.sum().clamp(min=1)

        def huber(errors: Tensor) -> Tensor:
            norm = (errors * real[:, None]).norm()
            return functional.huber_loss(norm, torch.zeros_like(norm), delta=self.delta)

        parts = (
            cross_entropy(anchors, target.anchor),
            cross_entropy(bins, target.heading_bin),
            huber(found.centre - target.centre),
            huber(found.size - target.size),
            huber((found.heading - target.heading)[:, None]),
        )
        return (torch.stack(parts) * upload_like(boxes, self.weights)).sum()
