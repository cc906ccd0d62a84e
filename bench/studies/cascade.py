"""The cascade paper's experiments."""

from collections.abc import Iterable

import numpy as np

from bench.engine.evaluation import Outcome, detect_split
from bench.methods.blocks.instance_ids import NONE
from bench.methods.dbscan_epn.detector import Cascade
from bench.methods.dbscan_epn.foreground import Variance
from bench.methods.dbscan_epn.measures import JudgedPoints
from bench.metrics.box_ap import box_scores
from bench.metrics.classification import balanced_accuracy, precisions, recalls
from bench.metrics.scores import Scores
from bench.reports.figures import Bars, Cloud, Lines, Series
from bench.reports.findings import Findings, Row, Sheet, series
from bench.studies.lab import Changes, Lab, published

_PAPER = "SUN RGB-D (paper, Table {})"
_SUN = (
    "mean", "bathtub", "bed", "bookshelf", "chair", "desk", "dresser", "night_stand", "sofa",
    "table", "toilet",
)  # fmt: skip

_THRESHOLDS = 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0001
_VARIANCES: dict[Variance, str] = {
    "label": "that of the predicted label, p(1 − p) for the passes' mean p",
    "dropout": "that of the probabilities over the passes",
}
_ACCURACIES = "points kept", "foreground", "background", "mean", "mean by softmax"
_RADII = 0.25, 0.35, 0.45, 0.55, 0.95
_TABLE_2 = (
    (68.71, 53.55, 59.34, 24.58, 31.04, 64.17, 38.91, 52.46, 44.13, 93.48),
    (69.32, 54.28, 60.12, 24.59, 31.39, 64.49, 38.92, 52.99, 44.32, 93.67),
    (69.38, 54.83, 60.42, 24.67, 31.76, 64.71, 38.17, 53.73, 44.77, 93.86),
    (68.90, 56.20, 61.23, 24.91, 32.56, 65.15, 38.60, 54.58, 45.89, 93.96),
    (83.29, 64.39, 68.84, 22.57, 38.01, 68.11, 36.23, 64.15, 54.77, 91.94),
)
_ORACLE = "true clusters (an oracle)"
_TABLE_3 = {
    "One λ, predicted clusters": (57.2, 79.4, 88.2, 32.1, 17.0, 37.4, 53.7, 50.0, 65.3, 53.3, 95.8),
    f"Three λ, {_ORACLE}": (64.9, 72.0, 90.5, 62.2, 66.9, 43.7, 47.0, 62.6, 62.3, 47.2, 94.6),
}


def uncertainty(lab: Lab) -> Findings:
    detector = lab.trained({}, ["foreground"])
    points = JudgedPoints.of(detector.foreground, detector.scans(lab.scenes()))
    variance, rows, curves = detector.config.foreground.variance, [], []
    for threshold in _THRESHOLDS:
        counts = points.confusion(variance, threshold)
        kept, own = counts.sum() / max(1, len(points.truth)), recalls(counts)
        rival = balanced_accuracy(points.softmax_confusion(counts.sum()))
        values = dict(zip(_ACCURACIES, (kept, *own, balanced_accuracy(counts), rival), strict=True))
        rows.append(lab.row(f"Variance ≤ {threshold}", values))
        curves.append((*precisions(counts), *own))
    table_1 = _PAPER.format(1)
    theirs = published(table_1, _ACCURACIES[:4], {"Variance ≤ 0.5": (100, 75.8, 75.9, 75.8)}, 100)
    theirs += published(table_1, ["mean"], {"Variance ≤ 0.2": [79.1]}, 100)
    note = (
        "No variance exceeds 0.5, so that row is the plain accuracy; the others have Bayesian "
        "means. The last column keeps as many points, by softmax confidence without dropout."
    )
    note += f" The variance is {_VARIANCES[variance]}."
    aurocs = {f"{name} variance": points.variance_auroc(name) for name in _VARIANCES}
    aurocs["softmax"] = points.softmax_auroc()
    names = "foreground precision", "background precision", "foreground recall", "background recall"
    means = {name: [row.values[name] for row in rows] for name in _ACCURACIES[3:]}
    kept_points = {"points kept": [row.values["points kept"] for row in rows]}
    by_class = dict(zip(names, zip(*curves, strict=True), strict=True))
    titled: dict[str, Series] = {
        "Bayesian mean": means,
        "Points kept": kept_points,
        "Precision and recall (Figure 4)": by_class,
    }
    panels = [
        Lines(title, "share", "variance threshold", _THRESHOLDS, each, True)
        for title, each in titled.items()
    ]
    sheets = [
        Sheet("Accuracy over the variance threshold", _ACCURACIES, rows + theirs, note),
        Sheet("Finding wrong labels", list(aurocs), [lab.row("AUROC", aurocs)]),
    ]
    return Findings(sheets, [*panels, *_maps(lab, detector)])


def merge_radius(lab: Lab) -> Findings:
    detector = lab.trained({}, ["foreground", "instances"])
    names = [f"ε = {each} m" for each in _RADII]
    adjusted = (lab.adjusted(detector, {"model.instances.merge_radius": each}) for each in _RADII)
    rows = [
        _by_class(lab, name, each.instance_scores(lab.scenes()))
        for name, each in zip(names, adjusted, strict=True)
    ]
    table = {name: (float(np.mean(own)), *own) for name, own in zip(names, _TABLE_2, strict=True)}
    theirs, columns = published(_PAPER.format(2), _SUN, table, 100), ["mean", *lab.classes]
    curves = {name: [row.values[name] for row in rows] for name in columns}
    note = "The paper gives no mean. Its rows show the mean of its ten classes."
    return Findings(
        [Sheet("Instance AP at IoU 0.25 over the merge radius", columns, rows + theirs, note)],
        [Lines("Instance AP over ε", "AP at IoU 0.25", "merge radius, m", _RADII, curves)],
    )


def epn(lab: Lab) -> Findings:
    largest = max(lab.config().settings.model.epn.branches.edges.multipliers)
    multipliers = "model.epn.branches.edges.multipliers"
    variants: dict[str, Changes] = {
        "One λ": {multipliers: [largest]},
        "Three λ": {multipliers: [round(largest * share, 6) for share in (0.5, 0.8, 1)]},
        "No edges": {"model.epn.branches.use_edges": False},
    }
    predicted, oracle = [], []
    for name, changes in variants.items():
        detector = lab.retrained({}, "epn", changes)
        outcomes = detect_split(detector, lab.split, lab.seed)
        predicted.append(_box_aps(lab, f"{name}, predicted clusters", outcomes))
        outcomes = (
            Outcome(each, detector.detect_in_true_clusters(each), 0) for each in lab.scenes()
        )
        oracle.append(_box_aps(lab, f"{name}, {_ORACLE}", outcomes))
    theirs, columns = published(_PAPER.format(3), _SUN, _TABLE_3, 100), ["mean", *lab.classes]
    panels = []
    for title, rows in ("On predicted clusters", predicted), (f"On {_ORACLE}", oracle):
        aps = dict(zip(variants, series(rows, columns).values(), strict=True))
        panels.append(Bars(title, "box AP at IoU 0.25", columns, aps, top=1))
    return Findings([Sheet("Box AP at IoU 0.25", columns, predicted + oracle + theirs)], panels)


def _box_aps(lab: Lab, variant: str, outcomes: Iterable[Outcome]) -> Row:
    truths, found = list(lab.split.truths().values()), [each.in_source for each in outcomes]
    return _by_class(lab, variant, box_scores(lab.classes, truths, found))


def _by_class(lab: Lab, variant: str, scores: Scores) -> Row:
    return lab.row(variant, {"mean": scores["mAP25"], **scores["AP25"]})


def _maps(lab: Lab, detector: Cascade) -> list[Cloud]:
    """Draws the maps of the paper's Figure 5 for the first scene that has points."""
    for scan in filter(len, detector.scans(lab.scenes())):
        found = detector.foreground.sampled(scan)
        maps = {
            f"True foreground of {scan.scenes[0].id}": scan.instance_ids[found.rows] != NONE,
            "Predicted foreground": found.probability > 0.5,
            "Variance (Figure 5)": found.variances[detector.config.foreground.variance],
        }
        points = scan.points[found.rows].numpy(force=True)
        return [Cloud(title, points, values.numpy(force=True)) for title, values in maps.items()]
    return []
