"""Box average precision and recall, by the ScanNet and SUN RGB-D detection protocol."""

from collections.abc import Sequence

import numpy as np

from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.ranking import Matches, Ranking, average_precisions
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
    ranking = Ranking.of(scenes)
    totals, aps, recalls = ranking.totals(len(classes)), {}, {}
    for suffix, threshold in THRESHOLDS.items():
        hits = ranking.hits(threshold)
        found = np.bincount(ranking.labels[hits], minlength=len(classes))
        aps["AP" + suffix] = average_precisions(ranking.labels, hits, totals)
        recalls["AR" + suffix] = found / np.maximum(totals, 1)
    measures: dict[str, ByClass] = {
        measure: {name: float(values[k]) if totals[k] else None for k, name in enumerate(classes)}
        for measure, values in (aps | recalls).items()
    }
    return summarise(measures, subsets)
