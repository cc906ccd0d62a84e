"""Why detections are wrong, at IoU 0.25. The kinds of error are TIDE's (Bolya et al. 2020)."""

from collections.abc import Sequence

import numpy as np

from bench.metrics.ranking import average_precisions, class_mean, first_of_each, precisions
from bench.metrics.record import Record

THRESHOLD = 0.25
NEARBY = 0.1
LEAST_SCORE = 0.1
"""Calibration and uncertainty leave out weaker detections, which would swamp them."""
SIZES = {"under 0.2 m³": (0, 0.2), "0.2 to 1 m³": (0.2, 1), "over 1 m³": (1, np.inf)}
RECALLS = np.linspace(0, 1, 101)


def error_kinds(record: Record, threshold: float = THRESHOLD) -> dict[str, np.ndarray]:
    """For each kind of error, which of the ranked detections make it. A wrong one makes one."""
    hits = record.ranking.hits(threshold)
    own, other = record.ranking.overlaps, record.other_overlaps
    misplaced = (own >= NEARBY) & (own <= threshold)
    misnamed = ~hits & ~misplaced & (other > threshold)
    repeated = ~hits & ~misnamed & (own > threshold)
    background = np.maximum(own, other) < NEARBY
    return {
        "wrong class": misnamed,
        "poor localisation": misplaced,
        "both": ~(hits | misplaced | misnamed | repeated | background),
        "duplicate": repeated,
        "background": background,
    }


def error_costs(record: Record) -> dict[str, float]:
    """The mAP that mending each kind of error alone would gain."""
    ranking, classes = record.ranking, len(record.classes)
    hits, totals = ranking.hits(THRESHOLD), ranking.totals(classes)
    kinds = error_kinds(record)
    misnamed, misplaced = kinds["wrong class"], kinds["poor localisation"]

    # Of the near misses on an object that nothing found, the best would become a hit.
    targets = np.where(misnamed, record.other_objects, ranking.objects)
    found = np.zeros(len(ranking.object_labels), bool)
    found[ranking.objects[hits]] = True
    near = misplaced | misnamed
    mendable = first_of_each(targets, near & ~np.isin(targets, np.flatnonzero(found)))
    found[targets[mendable]] = True

    def mean_ap(labels: np.ndarray, right: np.ndarray, counts: np.ndarray) -> float:
        # In a class with no object left to find, nothing is amiss.
        aps = np.nan_to_num(average_precisions(labels, right, counts), nan=1)
        return float(aps[totals > 0].mean()) if totals.any() else 0.0

    def mended(errors: np.ndarray) -> float:
        gained, labels = errors & mendable, ranking.labels.copy()
        labels[gained] = ranking.object_labels[targets[gained]]
        kept = ~errors | gained
        return mean_ap(labels[kept], (hits | gained)[kept], totals)

    findable = np.bincount(ranking.object_labels[found], minlength=classes)
    gains = {kind: mended(errors) for kind, errors in kinds.items()}
    gains["missed"] = mean_ap(ranking.labels, hits, findable)
    present = mean_ap(ranking.labels, hits, totals)
    return {kind: max(value - present, 0) for kind, value in gains.items()}


def ap_by_size(record: Record) -> dict[str, float]:
    """mAP over the objects of each volume, or NaN. A wrong detection counts for its own volume."""
    ranking, hits = record.ranking, record.ranking.hits(THRESHOLD)
    true_volumes, volumes = record.object_boxes[:, 3:6].prod(1), record.volumes.astype(float)
    volumes[hits] = true_volumes[ranking.objects[hits]]
    aps = {}
    for name, (low, high) in SIZES.items():
        kept, objects = ((each >= low) & (each < high) for each in (volumes, true_volumes))
        totals = np.bincount(ranking.object_labels[objects], minlength=len(record.classes))
        aps[name] = float(class_mean(average_precisions(ranking.labels[kept], hits[kept], totals)))
    return aps


def confusion(record: Record) -> np.ndarray:
    """Objects by their class and that of the best detection on them. The last column is none."""
    ranking, classes = record.ranking, len(record.classes)
    elsewhere = record.other_overlaps > ranking.overlaps
    nearest = np.where(elsewhere, record.other_objects, ranking.objects)
    best = first_of_each(nearest, np.maximum(ranking.overlaps, record.other_overlaps) > THRESHOLD)
    taken_for = np.full(len(ranking.object_labels), classes)
    taken_for[nearest[best]] = ranking.labels[best]
    cells = ranking.object_labels.astype(int) * (classes + 1) + taken_for
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def calibration(records: Sequence[Record]) -> np.ndarray:
    """Rows of mean score, share right and count, by tenths. Empty unless scores lie in 0–1."""
    sums = np.zeros((3, 10))
    for record in records:
        scores, hits = record.ranking.scores, record.ranking.hits(THRESHOLD)
        if scores.min(initial=0) < 0 or scores.max(initial=0) > 1:
            return np.zeros((0, 3))
        kept = scores >= LEAST_SCORE
        bins = np.minimum(scores[kept] * 10, 9).astype(int)
        sums += [np.bincount(bins, weights, 10) for weights in (scores[kept], hits[kept], None)]
    scores, right, counts = sums[:, sums[2] > 0]
    return np.column_stack([scores / counts, right / counts, counts])


def doubt_aurocs(record: Record) -> dict[str, float | None]:
    """How well each uncertainty, and a low score, tells wrong detections from right ones."""
    kept = record.ranking.scores >= LEAST_SCORE
    wrong = ~record.ranking.hits(THRESHOLD)[kept]
    doubts = {f"{name} uncertainty": values for name, values in record.uncertainty.items()}
    doubts["low score"] = -record.ranking.scores
    return {name: auroc(wrong, values[kept]) for name, values in doubts.items()}


def auroc(wrong: np.ndarray, doubt: np.ndarray) -> float | None:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(wrong, doubt)) if 0 < wrong.sum() < len(wrong) else None


def precision_curves(record: Record, threshold: float) -> np.ndarray:
    """(classes, recalls) the envelope of each class's precision at `RECALLS`, or NaN."""
    ranking, classes = record.ranking, len(record.classes)
    envelopes = precisions(ranking.labels, ranking.hits(threshold), classes)
    curves = np.full((classes, len(RECALLS)), np.nan)
    for label, total in enumerate(ranking.totals(classes)):
        if total:
            needed = np.ceil(RECALLS * total - 1e-9).astype(int).clip(1, len(envelopes[label]) + 1)
            curves[label] = np.append(envelopes[label], 0)[needed - 1]
    return curves


def telling_scenes(record: Record) -> dict[str, str]:
    """The ids of the best, median and worst scene by their own AP, with fewer if they coincide."""
    ranking, count = record.ranking, len(record.ids)
    totals = np.bincount(ranking.object_scenes, minlength=count)
    # Both thresholds, since many scenes are perfect at the lower one.
    quality = sum(
        average_precisions(ranking.scenes, ranking.hits(each), totals) for each in (0.25, 0.5)
    )
    order = np.lexsort((totals, np.nan_to_num(quality, nan=-1)))
    order = order[totals[order] > 0] if totals.any() else order
    roles = {"worst": order[0], "median": order[len(order) // 2], "best": order[-1]}
    return dict(reversed({str(record.ids[k]): role for role, k in roles.items()}.items()))
