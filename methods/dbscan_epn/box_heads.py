"""EPN's box as a correction of the one around its cluster."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks import refinement
from bench.methods.blocks.sizes import LARGEST_LOG_SCALE, THINNEST

_SMALL = 0.1


class FittedHeads(nn.Module):
    """Corrects the box around the cluster, so a face that was seen needs no change.

    Along each axis the head gives the object's size, how far to trust it over the size seen, the
    side on which the difference lies, and a small shift. Then come the turn and the IoU's logit.
    """

    widths: Sequence[int] = (14,)

    def __init__(self, oriented: bool) -> None:
        super().__init__()
        self.oriented = oriented

    def losses(self, heads: Sequence[Tensor], references: Tensor, boxes: Tensor) -> Tensor:
        """The (K,) losses. Size and side also learn alone: an untrusted size gets no gradient."""
        log_sizes, _, sides = heads[0][:, :9].split(3, 1)
        low, high = refinement.corrections(boxes, references)[:, :6].split(3, 1)
        sizes = (references[:, 3:6] + low + high).clamp(min=THINNEST)
        moved = low.abs() + high.abs()
        side_losses = functional.binary_cross_entropy_with_logits(
            sides, high.abs() / moved.clamp(min=1e-6), reduction="none"
        )
        alone = (log_sizes - sizes.log()).abs() / 2 + side_losses * (moved / sizes).clamp(max=1)
        outputs = self._corrections(heads[0], references)
        losses = refinement.refinement_losses(outputs, references, boxes, self.oriented)
        return losses + alone.sum(1)

    def boxes(self, heads: Sequence[Tensor], references: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self._corrections(heads[0].mean(0), references)
        boxes = refinement.refined(outputs, references, self.oriented)
        return boxes, refinement.expected_iou(outputs)

    def _corrections(self, head: Tensor, references: Tensor) -> Tensor:
        log_sizes, trust, sides, shifts, turn, iou = head.split([3, 3, 3, 3, 1, 1], 1)
        trusted = trust.sigmoid()
        excess = trusted * (log_sizes.clamp(max=LARGEST_LOG_SCALE).exp() - references[:, 3:6])
        high = excess * sides.sigmoid() + _SMALL * shifts
        return torch.cat([excess - high, high, _SMALL * turn, iou], 1)
