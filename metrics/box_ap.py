"""Box average precision and recall, by the ScanNet and SUN RGB-D detection protocol."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.scores import ByClass, Scores, Subsets, summarise

THRESHOLDS = {"25": 0.25, "50": 0.5}


@dataclass(frozen=True, eq=False)
class Matches:
    """One scene's objects, and for each detection the object of its class that it overlaps most."""

    true_labels: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    objects: np.ndarray
    overlaps: np.ndarray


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
    scenes = [match_boxes(*scene) for scene in zip(truths, detections, strict=True)]
    return matched_scores(classes, scenes, subsets)


def match_boxes(truth: GroundTruth, found: Detections) -> Matches:
    objects, overlaps = np.zeros(len(found), np.int64), np.zeros(len(found))
    for label in np.unique(truth.labels):
        own, rows = np.flatnonzero(truth.labels == label), np.flatnonzero(found.labels == label)
        iou = box_iou(found.boxes[rows], truth.boxes[own])
        objects[rows], overlaps[rows] = own[iou.argmax(1)], iou.max(1)
    return Matches(truth.labels, found.labels, found.scores, objects, overlaps)


def matched_scores(
    classes: Sequence[str], scenes: Sequence[Matches], subsets: Subsets | None = None
) -> Scores:
    """The scores of `box_scores`, for any kind of overlap."""
    scenes = scenes or [match_boxes(GroundTruth.empty(), Detections.empty())]
    firsts = np.cumsum([0, *(len(scene.true_labels) for scene in scenes)])
    objects = np.concatenate(
        [first + each.objects for first, each in zip(firsts, scenes, strict=False)]
    )
    true_labels, labels, scores, overlaps = (
        np.concatenate([getattr(scene, name) for scene in scenes])
        for name in ("true_labels", "labels", "scores", "overlaps")
    )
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
