"""Ground truth from per-point instance labels."""

import numpy as np

from bench.geometry.boxes import instance_bounds
from bench.geometry.scene import GroundTruth, Scene


def bounded_instances(points: np.ndarray, instances: np.ndarray, labels: np.ndarray) -> GroundTruth:
    """An axis-aligned box around each instance that has a class and a point.

    `instances` (N,) indexes `labels`. In either, −1 is none.
    """
    has_points = np.bincount(instances + 1, minlength=len(labels) + 1)[1:] > 0
    kept, instance_ids = keep_instances(instances, has_points & (labels >= 0))
    return GroundTruth(instance_bounds(points, instance_ids, len(kept)), labels[kept], instance_ids)


def single_object(scene_id: str, points: np.ndarray, label: int) -> Scene:
    points = points.astype(np.float32)
    truth = bounded_instances(points, np.zeros(len(points), int), np.array([label]))
    return Scene(scene_id, points, truth=truth)


def masked_instances(points: np.ndarray, instances: np.ndarray, labels: np.ndarray) -> GroundTruth:
    """Like `bounded_instances`, from any instance id and a label for each point."""
    ids, firsts, dense_ids = np.unique(instances, return_index=True, return_inverse=True)
    return bounded_instances(points, dense_ids, np.where(ids >= 0, labels[firsts], -1))


def keep_instances(instances: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the `wanted` instances, and each point's place among those, or −1."""
    kept = np.flatnonzero(wanted)
    places = np.full(len(wanted) + 1, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return kept, places[instances]


def with_instances_assigned(instances: GroundTruth, boxes: GroundTruth) -> GroundTruth:
    """`boxes`, with each of the bounded `instances` given to the box of its class most like it.

    Preprocessed folders store boxes and thinned instance labels, but not which is which.
    """
    assert instances.instances is not None
    misfit = np.abs(instances.boxes[:, None, :6] - boxes.boxes[:, :6]).sum(2)
    misfit[instances.labels[:, None] != boxes.labels] = np.inf
    box_of = np.full(len(instances) + 1, -1)
    for k in np.flatnonzero(np.isfinite(misfit).any(1)):
        box_of[k] = misfit[k].argmin()
    return GroundTruth(boxes.boxes, boxes.labels, box_of[instances.instances])
