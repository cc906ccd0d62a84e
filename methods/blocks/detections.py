"""From boxes with a score for every class to detections."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from bench.geometry.iou import nms
from bench.geometry.scene import Detections


def likeliest_classes(
    boxes: Tensor,
    scores: Tensor,
    per_box: int,
    nms_iou: float | None,
    masks: Sequence[np.ndarray] | None = None,
    uncertainty: Mapping[str, Tensor] | None = None,
) -> Detections:
    """Each box that survives NMS on its best score, once for each of its `per_box` best classes."""
    best, labels = scores.topk(min(per_box, scores.shape[1]))
    kept = torch.arange(len(boxes), device=boxes.device)
    if nms_iou is not None:
        kept = nms(boxes, best[:, 0], nms_iou)
    rows = kept.repeat_interleave(labels.shape[1])
    return Detections(
        boxes[rows].numpy(force=True),
        labels[kept].numpy(force=True).ravel(),
        best[kept].numpy(force=True).ravel(),
        None if masks is None else [masks[row] for row in rows.tolist()],
        {name: values[rows].numpy(force=True) for name, values in (uncertainty or {}).items()},
    )
