"""The two ways in which EPN's heads give a box."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks import refinement
from bench.methods.blocks.box_coding import BoxCode, BoxCoder
from bench.methods.blocks.sizes import LARGEST_LOG_SCALE, THINNEST

_SMALL = 0.1


class BinnedHeads(BoxCoder):
    """The paper's: logits of the size anchors, logits of the heading bins, and the residuals."""

    def __init__(
        self, anchors: np.ndarray, bins: int, oriented: bool, delta: float, weights: Sequence[float]
    ) -> None:
        super().__init__(anchors, bins, oriented)
        self.delta, self.weights = delta, weights
        self.widths: Sequence[int] = len(anchors), self.bins, 3 + 3 * len(anchors) + self.bins

    def losses(self, heads: Sequence[Tensor], references: Tensor, boxes: Tensor) -> Tensor:
        """(K,) the box terms of Equation 5."""
        (anchors, bins, residuals), target = heads, self.encode(boxes, references[:, :3])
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
        return (torch.stack(parts, 1) * boxes.new_tensor(self.weights)).sum(1)

    def boxes(self, heads: Sequence[Tensor], references: Tensor) -> tuple[Tensor, Tensor]:
        """The (K, 7) boxes of (passes, K, width) heads, and the (K,) factors of their scores."""
        anchors, bins, residuals = heads
        choices = (each.softmax(2).mean(0).argmax(1) for each in (anchors, bins))
        boxes = self.decode(self._code(residuals.mean(0), *choices), references[:, :3])
        return boxes, boxes.new_ones(len(boxes))

    def _code(self, residuals: Tensor, anchor: Tensor, heading_bin: Tensor) -> BoxCode:
        """`residuals` holds the centre, then three for each anchor, then one for each bin."""
        centre, sizes, headings = residuals.split([3, 3 * len(self.anchors), self.bins], 1)
        rows = torch.arange(len(residuals), device=residuals.device)
        size = sizes.unflatten(1, (-1, 3))[rows, anchor]
        return BoxCode(anchor, heading_bin, centre, size, headings[rows, heading_bin])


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
        """Size and side also learn alone, since an untrusted size gives them no gradient."""
        log_sizes, _, sides = heads[0][:, :9].split(3, 1)
        low, high = refinement.corrections(boxes, references)[:, :6].split(3, 1)
        sizes = (references[:, 3:6] + low + high).clamp(min=THINNEST)
        moved = low.abs() + high.abs()
        side_losses = functional.binary_cross_entropy_with_logits(
            sides, high.abs() / moved.clamp(min=1e-6), reduction="none"
        )
        alone = (log_sizes - sizes.log()).abs() / 2 + side_losses * (moved / sizes).clamp(max=1)
        outputs = self._corrections(heads[0], references)
        return refinement.refinement_losses(outputs, references, boxes, self.oriented) + alone.sum(
            1
        )

    def boxes(self, heads: Sequence[Tensor], references: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self._corrections(heads[0].mean(0), references)
        boxes = refinement.refined(outputs, references, self.oriented)
        return boxes, refinement.expected_iou(outputs)

    def _corrections(self, head: Tensor, references: Tensor) -> Tensor:
        log_sizes, trust, sides, shifts, turn, iou = head.split([3, 3, 3, 3, 1, 1], 1)
        excess = trust.sigmoid() * (
            log_sizes.clamp(max=LARGEST_LOG_SCALE).exp() - references[:, 3:6]
        )
        high = excess * sides.sigmoid() + _SMALL * shifts
        return torch.cat([excess - high, high, _SMALL * turn, iou], 1)
