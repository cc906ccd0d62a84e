"""What the evaluator makes of each box in one scene."""

from dataclasses import dataclass, field

import numpy as np

from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.box_ap import THRESHOLDS
from bench.metrics.diagnosis import error_kinds
from bench.metrics.formats.named_boxes import NamedBoxes
from bench.metrics.record import Record


@dataclass(frozen=True)
class Outcome:
    """The defaults are those of a box in a scene without ground truth."""

    nearest: int | None = None
    """The index of the object of its class that it overlaps most, if it overlaps any."""
    iou: float | None = None
    errors: dict[str, str] = field(default_factory=dict)
    """Its kind of error at each IoU threshold at which it is false."""


def outcomes(truth: NamedBoxes, found: NamedBoxes) -> list[Outcome]:
    """Returns an outcome for each found box. Without scores, the first listed is the better."""
    classes, labels = np.unique([*truth.names, *found.names], return_inverse=True)
    true_labels, labels = np.split(labels, [len(truth.names)])
    scores = np.zeros(len(labels)) if found.scores is None else found.scores
    record = Record.of(
        classes.tolist(),
        {"scene": GroundTruth(truth.boxes, true_labels)},
        {"scene": Detections(found.boxes, labels, scores)},
    )
    ranking = record.ranking
    ranked = [
        Outcome(nearest if iou else None, round(iou, 4))
        for nearest, iou in zip(ranking.objects.tolist(), ranking.overlaps.tolist(), strict=True)
    ]
    for threshold in THRESHOLDS.values():
        for kind, made in error_kinds(record, threshold).items():
            for place in np.flatnonzero(made):
                ranked[place].errors[str(threshold)] = kind
    return [ranked[place] for place in np.argsort(ranking.rows)]
