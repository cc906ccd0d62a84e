"""From all of a detector's boxes, as AP takes them, to a list in which an object appears once."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bench.geometry.boxes import Boxes
from bench.geometry.iou import nms
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.box_ap import match_boxes
from bench.metrics.ranking import Ranking, by_class

type Thresholds = Mapping[str, float]
"""By class, the least score at which a detection is listed."""

WITHOUT_VALIDATION = 0.35
"""The threshold of a model that has never been scored."""
_SAME_OBJECT_IOU, _RIGHT_IOU = 0.5, 0.25
_NEARLY_BEST = 0.98


def distinct(boxes: Boxes, scores: np.ndarray) -> np.ndarray:
    """The indices of each object's best box, best first: NMS across classes."""
    return nms(boxes, scores, _SAME_OBJECT_IOU)


def choose_thresholds(
    classes: Sequence[str], truths: Iterable[GroundTruth], found: Iterable[Detections]
) -> dict[str, float]:
    """For each class, the middle of the thresholds that give nearly its best F1 on these scenes.

    A class that was never found gets the others' median.
    """
    listed = (each[distinct(each.boxes, each.scores)] for each in found)
    ranking = Ranking.of(list(map(match_boxes, truths, listed, strict=True)))
    hits, totals = ranking.hits(_RIGHT_IOU), ranking.totals(len(classes))
    rows = by_class(ranking.labels, len(classes))
    chosen = {
        name: _best_for_f1(ranking.scores[own], hits[own], total)
        for name, own, total in zip(classes, rows, totals, strict=True)
        if hits[own].any()
    }
    usual = float(np.median(list(chosen.values()))) if chosen else WITHOUT_VALIDATION
    return {name: chosen.get(name, usual) for name in classes}


def _best_for_f1(scores: np.ndarray, hits: np.ndarray, objects: int) -> float:
    """The middle keeps a margin on both sides, for scans that score a little higher or lower."""
    f1 = 2 * hits.cumsum() / (np.arange(1, len(hits) + 1) + objects)
    good = np.flatnonzero(f1 >= _NEARLY_BEST * f1.max())
    first_left_out = np.append(scores, min(0, scores[-1]))[good[-1] + 1]
    return float(scores[good[0]] + first_left_out) / 2
