"""The thesis's experiments on the anchors' shapes, number and reference point (5.3.1 to 5.3.3)."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from bench.methods.tangent_frcnn.measures import (
    ANCHOR_MEASURES,
    IOU_BINS,
    anchor_histogram,
    anchor_ious,
)
from bench.metrics.scores import mean
from bench.reports.figures import Bars
from bench.reports.findings import Findings, Sheet, series
from bench.studies.lab import Changes, Lab, published

_SETS = ("standard", 5), ("tailored", 1), ("tailored", 5), ("tailored", 9)
# The four measures rest on these, whatever the preset.
_THESIS_RULES: dict[str, object] = {
    "model.oriented": False,
    "model.rpn.matching.rule": "iou",
    "model.rpn.objectness": "binary",
    "model.rpn.min_objectness": 0.5,
}
_MEANS = {
    "5 standard": (41.0, 21.8, 43.8, 24.6),
    "1 tailored": (27.8, 19.1, 25.0, 20.1),
    "5 tailored": (44.0, 22.3, 45.1, 23.9),
    "9 tailored": (48.0, 20.2, 48.1, 22.5),
}
_CLASSES = "bed bookshelf cabinet chair sofa counter curtain desk door sink table toilet window"
_BY_CLASS = {
    "5 standard, Baseline":
        (39.3, 42.4, 41.2, 46.2, 55.9, 18.4, 42.0, 48.5, 35.6, 35.4, 41.8, 41.8, 45.1),
    "5 tailored, Baseline":
        (51.2, 44.0, 39.6, 53.0, 56.1, 20.4, 38.6, 49.9, 38.6, 41.2, 45.8, 55.9, 38.2),
    "5 standard, Objectness":
        (20.7, 17.4, 22.0, 30.3, 31.8, 10.0, 20.4, 29.3, 15.8, 17.6, 23.1, 27.3, 17.5),
    "5 tailored, Objectness":
        (28.6, 14.9, 20.1, 32.6, 33.1, 9.0, 14.5, 25.8, 15.7, 20.3, 21.7, 37.5, 15.9),
    "5 standard, Refinement":
        (47.3, 43.6, 40.0, 51.2, 54.9, 23.3, 42.2, 47.8, 38.6, 38.7, 45.5, 52.8, 42.9),
    "5 tailored, Refinement":
        (55.4, 44.2, 40.7, 53.8, 53.5, 23.1, 39.3, 39.9, 51.5, 41.2, 48.9, 56.6, 38.4),
    "5 standard, RPN":
        (25.8, 17.7, 22.6, 36.4, 34.4, 10.4, 20.3, 30.7, 18.9, 20.7, 25.7, 39.0, 17.2),
    "5 tailored, RPN":
        (35.4, 16.1, 21.1, 35.0, 33.6, 8.4, 15.8, 27.0, 16.6, 21.1, 23.3, 40.1, 16.9),
}  # fmt: skip
_GOOD = {"IoU ≥ 0.5": 5, "IoU ≥ 0.7": 7}
"""For each column, the index of the first of `IOU_BINS` that it counts."""
_NOTE = (
    "Baseline: the positive anchors. Objectness: the anchors that the network picks. Refinement "
    "and RPN: the same two after refinement. Each is a mean over classes."
)


def anchors(lab: Lab) -> Findings:
    ious = {
        f"{count} {shapes}": anchor_ious(lab.trained(_set(shapes, count), ["rpn"]), lab.scenes())
        for shapes, count in _SETS
    }
    means = [lab.row(name, {m: mean(own[m].values()) for m in own}) for name, own in ious.items()]
    by_class = [
        lab.row(f"{name}, {measure}", ious[name][measure])
        for measure in ANCHOR_MEASURES
        for name in ("5 standard", "5 tailored")
    ]
    their_means = published("ScanNet (thesis, Tables 2 and 4)", ANCHOR_MEASURES, _MEANS, 100)
    theirs = published("ScanNet (thesis, Table 3)", _CLASSES.split(), _BY_CLASS, 100)
    by_reference = {each: _set("tailored", 9, each) for each in ("lower", "centre", "upper")}
    by_number = {f"{count} tailored": _set("tailored", count) for count in (1, 5, 9)}
    references, numbers = _histograms(lab, by_reference), _histograms(lab, by_number)
    objects = max(1, sum(map(len, lab.split.truths().values())))
    good = [
        lab.row(name, {column: sum(counts[first:]) / objects for column, first in _GOOD.items()})
        for name, counts in (references | numbers).items()
    ]
    bins = [f"{low:.1f}–{high:.1f}" for low, high in pairwise(IOU_BINS)]
    note = "Reference points have nine anchors."
    sheets = [
        Sheet("Box IoU by anchor set", ANCHOR_MEASURES, means + their_means, _NOTE),
        Sheet("Box IoU by class", lab.classes, by_class + theirs),
        Sheet("Good anchors for each object", list(_GOOD), good, note),
    ]
    panels = [
        Bars("The four measures", "box IoU", ANCHOR_MEASURES, series(means, ANCHOR_MEASURES)),
        _sizes(lab),
        Bars("IoU by reference point (Figure 23)", "anchors", bins, references, logarithmic=True),
        Bars("IoU by number (Figure 24)", "anchors", bins, numbers, logarithmic=True),
    ]
    return Findings(sheets, panels)


def _set(shapes: str, count: int, reference: str = "centre") -> Changes:
    values = {"shapes": shapes, "count": count, "reference": reference}
    return _THESIS_RULES | {f"model.rpn.anchors.{name}": value for name, value in values.items()}


def _sizes(lab: Lab) -> Bars:
    task = lab.trained({}, []).task
    own = {task.classes[k]: task.sizes[task.labels == k] for k in np.unique(task.labels)}
    means, deviations = {}, {}
    for k, axis in enumerate("xyz"):
        means[axis] = [float(sizes[:, k].mean()) for sizes in own.values()]
        deviations[axis] = [float(sizes[:, k].std()) for sizes in own.values()]
    return Bars("Sizes, mean and deviation (Figure 18)", "side, m", list(own), means, deviations)


def _histograms(lab: Lab, variants: Mapping[str, Changes]) -> dict[str, list[int]]:
    return {
        name: anchor_histogram(lab.trained(changes, []), lab.scenes()).tolist()
        for name, changes in variants.items()
    }
