"""Which true object each point belongs to."""

import torch
from torch import Tensor

from bench.geometry.boxes import points_in_boxes
from bench.geometry.scene import GroundTruth

NONE = -1


def point_owners(truth: GroundTruth, points: Tensor) -> Tensor:
    """For all of a scene's points: the labelled instances, or else `smallest_boxes`."""
    if truth.instances is None:
        return smallest_boxes(points, points.new_tensor(truth.boxes))
    return torch.tensor(truth.instances, dtype=torch.int64, device=points.device)


def smallest_boxes(points: Tensor, boxes: Tensor) -> Tensor:
    """For each point, the smallest box that holds it, or `NONE`."""
    by_volume = boxes[:, 3:6].prod(1).argsort(stable=True)
    inside, counts = points_in_boxes(points, boxes[by_volume])
    ranks = by_volume.new_full((len(points),), len(boxes))
    ranks.scatter_reduce_(0, inside, torch.repeat_interleave(counts), "amin")
    return torch.cat([by_volume, by_volume.new_tensor([NONE])])[ranks]
