"""Instance-mask average precision, by the ScanNet benchmark's protocol."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from bench.geometry.scene import Detections, Scene
from bench.metrics.scores import ByClass, Scores, Subsets, summarise

OVERLAPS = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.25)
FEWEST_POINTS = 100


class MaskAP:
    """Takes scenes one at a time and keeps only what the ranking needs, never a mask."""

    def __init__(self, classes: Sequence[str], subsets: Subsets | None = None) -> None:
        self._classes, self._subsets = classes, subsets
        self._totals = np.zeros(len(classes), np.int64)
        # For each overlap, blocks of rows (label, confidence, is right).
        self._entries = [[np.zeros((0, 3))] for _ in OVERLAPS]

    def add(
        self,
        instances: np.ndarray,
        instance_labels: np.ndarray,
        masks: Iterable[np.ndarray],
        labels: np.ndarray,
        scores: np.ndarray,
    ) -> None:
        """`instances` gives each point's object, or −1. Each mask lists distinct point indices."""
        bins, slots = len(instance_labels) + 1, instances + 1
        sizes = np.bincount(slots, minlength=bins)[1:]
        eligible = sizes >= FEWEST_POINTS
        self._totals += np.bincount(instance_labels[eligible], minlength=len(self._classes))

        counts = np.array([np.bincount(slots[mask], minlength=bins) for mask in masks])
        counts = counts.reshape(len(labels), bins)
        kept = counts.sum(1) >= FEWEST_POINTS
        counts, labels, scores = counts[kept], labels[kept], scores[kept]
        areas, shared = counts.sum(1), counts[:, 1:] * (labels[:, None] == instance_labels)
        iou = shared / (areas[:, None] + sizes - shared)
        ignored = (counts[:, 0] + shared[:, ~eligible].sum(1)) / areas
        for entries, overlap in zip(self._entries, OVERLAPS, strict=True):
            close = iou > overlap
            rows, right = _match(close[:, eligible], scores)
            strays = np.flatnonzero(~close.any(1) & (ignored <= overlap)).tolist()
            rows, right = rows + strays, right + [False] * len(strays)
            entries.append(np.column_stack([labels[rows], scores[rows], right]))

    def add_scene(self, scene: Scene, found: Detections) -> None:
        """A scene without instance labels adds nothing."""
        if (truth := scene.labelled).instances is not None:
            masks = found.masks_in(scene)
            self.add(truth.instances, truth.labels, masks, found.labels, found.scores)

    def absorb(self, other: MaskAP) -> None:
        """Adds the scenes of `other`. Their order does not change the scores."""
        self._totals += other._totals
        for own, theirs in zip(self._entries, other._entries, strict=True):
            own += theirs

    def scores(self) -> Scores:
        """`AP`, `AP50` and `AP25` by class, their means, `overlaps` and `AP_by_overlap`."""
        tables = [np.concatenate(entries) for entries in self._entries]
        measures: dict[str, ByClass] = {
            name: dict.fromkeys(self._classes) for name in ("AP", "AP50", "AP25")
        }
        by_overlap: dict[str, list[float] | None] = dict.fromkeys(self._classes)
        for label in np.flatnonzero(self._totals).tolist():
            name, total = self._classes[label], self._totals[label]
            by_overlap[name] = aps = [_area(rows[rows[:, 0] == label], total) for rows in tables]
            measures["AP"][name] = fmean(aps[:-1])
            measures["AP50"][name], measures["AP25"][name] = aps[0], aps[-1]
        details = {"overlaps": list(OVERLAPS), "AP_by_overlap": by_overlap}
        return summarise(measures, self._subsets) | details


def _match(close: np.ndarray, scores: np.ndarray) -> tuple[list[int], list[bool]]:
    """Each object's unclaimed candidates, of which the most confident is right."""
    rows: list[int] = []
    right: list[bool] = []
    claimed = np.zeros(len(scores), bool)
    for column in close.T[close.any(0)]:
        if candidates := np.flatnonzero(column & ~claimed).tolist():
            # The official script claims the first listed, even when another is more confident.
            claimed[candidates[0]] = True
            best = max(candidates, key=lambda row: scores[row])
            rows += candidates
            right += [row == best for row in candidates]
    return rows, right


def _area(entries: np.ndarray, total: int) -> float:
    """The trapezoids under the precision–recall curve, on which equal confidences are one point."""
    _, steps = np.unique(-entries[:, 1], return_inverse=True)
    right, listed = np.bincount(steps, entries[:, 2]).cumsum(), np.bincount(steps).cumsum()
    return float(np.trapezoid([1, *(right / listed)], [0, *(right / total)]))
