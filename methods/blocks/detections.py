"""From boxes with a score for every class to detections."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from bench.geometry.iou import nms
from bench.geometry.scene import Detections
from bench.geometry.transfers import download
from bench.methods.blocks.refinement import corrections, refined

_BETWEEN_CLASSES = 100_000


def likeliest_classes(
    boxes: Tensor,
    scores: Tensor,
    per_box: int,
    nms_iou: float | None,
    masks: Sequence[np.ndarray] | None = None,
    uncertainty: Mapping[str, Tensor] | None = None,
) -> Detections:
    """Detects each box that survives NMS on its best score as its `per_box` best classes."""
    best, labels = scores.topk(min(per_box, scores.shape[1]))
    kept = torch.arange(len(boxes), device=boxes.device)
    if nms_iou is not None:
        kept = nms(boxes, best[:, 0], nms_iou)
    uncertainty = uncertainty or {}
    parts = boxes, labels, best, *uncertainty.values()
    chosen, found, classes, confidences, *uncertainties = download(
        kept, *(each[kept] for each in parts)
    )
    times = labels.shape[1]
    return Detections(
        found.repeat(times, 0),
        classes.ravel(),
        confidences.ravel(),
        None if masks is None else [masks[row] for row in chosen.repeat(times)],
        {
            name: values.repeat(times)
            for name, values in zip(uncertainty, uncertainties, strict=True)
        },
    )


def batched_nms(
    boxes: Tensor, labels: Tensor, scores: Tensor, threshold: float, footprints: bool = False
) -> Tensor:
    """The indices that NMS within each class keeps, best first. `footprints` ignores height."""
    # One pass does, since every class is lifted to a height of its own.
    lifted = boxes.to(torch.float64, copy=True)
    if footprints:
        lifted[:, 2].zero_()
        lifted[:, 5].fill_(1)
    lifted[:, 2] += labels * _BETWEEN_CLASSES
    return nms(lifted, scores, threshold)


def box_voting(
    boxes: Tensor, scores: Tensor, kept: Tensor, iou: Tensor, min_iou: float, oriented: bool
) -> Tensor:
    """The (K, 7) `kept` boxes, each averaged with the boxes that overlap it above `min_iou`.

    `iou` is (K, N), between the kept boxes and all. A box's vote weighs its IoU × its score².
    """
    votes = (iou > min_iou) * iou * scores**2
    votes[torch.arange(len(kept), device=kept.device), kept] += 1e-9
    # Corrections, unlike yaws and sides, can be averaged.
    rows, voters = votes.nonzero().unbind(1)
    shares = (votes / votes.sum(1, True))[rows, voters, None].float()
    deltas = corrections(boxes[voters], boxes[kept[rows]]) * shares
    mean = deltas.new_zeros(len(kept), 7).index_add_(0, rows, deltas)
    return refined(mean, boxes[kept], oriented)
