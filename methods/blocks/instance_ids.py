"""Instance ids: the index of the true object that each point belongs to."""

from torch import Tensor
from torch.nn import functional

from bench.geometry.boxes import points_in_boxes
from bench.geometry.rows import repeat_each
from bench.geometry.scene import GroundTruth
from bench.geometry.transfers import upload, upload_like

NONE = -1


def point_instance_ids(truth: GroundTruth, points: Tensor) -> Tensor:
    """The (N,) instance id of each of a scene's points: its label, or else `smallest_boxes`."""
    if truth.instances is None:
        return smallest_boxes(points, upload_like(points, truth.boxes))
    return upload(truth.instances, points.device).long()


def smallest_boxes(points: Tensor, boxes: Tensor) -> Tensor:
    """For (N, 3) points, the (N,) index of the smallest box that holds each, or `NONE`."""
    by_volume = boxes[:, 3:6].prod(1).argsort(stable=True)
    inside, counts = points_in_boxes(points, boxes[by_volume])
    ranks = by_volume.new_full((len(points),), len(boxes))
    ranks.scatter_reduce_(0, inside, repeat_each(counts, len(inside)), "amin")
    return functional.pad(by_volume, (0, 1), value=NONE)[ranks]
