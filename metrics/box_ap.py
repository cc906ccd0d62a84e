"""Box average precision and recall, by the ScanNet and SUN RGB-D detection protocol."""

from collections.abc import Sequence

import numpy as np

from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.scores import ByClass, Scores, Subsets, summarise

THRESHOLDS = {"25": 0.25, "50": 0.5}


def box_scores(
    classes: Sequence[str],
    truths: Sequence[GroundTruth],
    detections: Sequence[Detections],
    subsets: Subsets | None = None,
) -> Scores:
    """`AP25`, `AP50`, `AR25` and `AR50` by class, and their means, over paired scenes.

    A detection is right if the object of its class that it overlaps most has an IoU strictly
    above the threshold and no better detection. Equal scores rank by scene, then as listed.
    """
    scenes = [(GroundTruth.empty(), Detections.empty()), *zip(truths, detections, strict=True)]
    firsts = np.cumsum([0, *(len(truth) for truth, _ in scenes)])
    nearest = [_nearest_object(*scene) for scene in scenes]
    objects = np.concatenate(
        [first + own for first, (own, _) in zip(firsts, nearest, strict=False)]
    )
    overlaps = np.concatenate([overlap for _, overlap in nearest])
    labels = np.concatenate([found.labels for _, found in scenes])
    scores = np.concatenate([found.scores for _, found in scenes])
    true_labels = np.concatenate([truth.labels for truth, _ in scenes])

    measures: dict[str, ByClass] = {
        kind + suffix: dict.fromkeys(classes) for kind in ("AP", "AR") for suffix in THRESHOLDS
    }
    for label, name in enumerate(classes):
        if not (total := np.count_nonzero(true_labels == label)):
            continue
        members = np.flatnonzero(labels == label)
        ranked = members[np.argsort(-scores[members], kind="stable")]
        for suffix, threshold in THRESHOLDS.items():
            close = np.flatnonzero(overlaps[ranked] > threshold)
            hits = np.sort(close[np.unique(objects[ranked[close]], return_index=True)[1]])
            precision = np.arange(1, len(hits) + 1) / (hits + 1)
            measures["AP" + suffix][name] = float(
                np.maximum.accumulate(precision[::-1]).sum() / total
            )
            measures["AR" + suffix][name] = float(len(hits) / total)
    return summarise(measures, subsets)


def _nearest_object(truth: GroundTruth, found: Detections) -> tuple[np.ndarray, np.ndarray]:
    """For each detection, the object of its class that it overlaps most, and by how much."""
    objects, overlaps = np.zeros(len(found), np.int64), np.zeros(len(found))
    for label in np.unique(truth.labels):
        own, rows = np.flatnonzero(truth.labels == label), np.flatnonzero(found.labels == label)
        iou = box_iou(found.boxes[rows], truth.boxes[own])
        objects[rows], overlaps[rows] = own[iou.argmax(1)], iou.max(1)
    return objects, overlaps
