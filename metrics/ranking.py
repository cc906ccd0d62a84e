"""A split's detections in the order that average precision needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Matches:
    """One scene's objects, and for each detection the object of its class that it overlaps most."""

    true_labels: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    objects: np.ndarray
    overlaps: np.ndarray


@dataclass(frozen=True, eq=False)
class Ranking:
    """The detections of all scenes, best first. Equal scores rank by scene, then as listed."""

    object_scenes: np.ndarray
    object_labels: np.ndarray
    rows: np.ndarray
    """Each detection's place among those of all scenes in turn."""
    scenes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    objects: np.ndarray
    """An index among the objects of all scenes. It means nothing where the overlap is 0."""
    overlaps: np.ndarray

    @classmethod
    def of(cls, scenes: Sequence[Matches]) -> Ranking:
        def joined(name: str, dtype: type) -> np.ndarray:
            parts = [getattr(scene, name) for scene in scenes]
            return np.concatenate([np.zeros(0, dtype), *parts]).astype(dtype, copy=False)

        numbers = np.arange(len(scenes), dtype=np.int32)
        counts = np.array([len(scene.true_labels) for scene in scenes], np.int32)
        scores = joined("scores", np.float64)
        rows = np.argsort(-scores, kind="stable").astype(np.int32)
        scene_indices = numbers.repeat([len(scene.labels) for scene in scenes])[rows]
        first_objects = counts.cumsum(dtype=np.int32) - counts
        return cls(
            numbers.repeat(counts),
            joined("true_labels", np.int16),
            rows,
            scene_indices,
            joined("labels", np.int16)[rows],
            scores[rows],
            joined("objects", np.int32)[rows] + first_objects[scene_indices],
            joined("overlaps", np.float64)[rows],
        )

    def hits(self, threshold: float) -> np.ndarray:
        """Which detections are right: the first to overlap their object by more than this."""
        return first_of_each(self.objects, self.overlaps > threshold)

    def totals(self, classes: int) -> np.ndarray:
        return np.bincount(self.object_labels, minlength=classes)


def first_of_each(objects: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    rows, first = np.flatnonzero(eligible), np.zeros(len(objects), bool)
    first[rows[np.unique(objects[rows], return_index=True)[1]]] = True
    return first


def by_class(labels: np.ndarray, classes: int) -> list[np.ndarray]:
    """For each class, the ascending indices at which `labels` has it."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.bincount(labels, minlength=classes).cumsum()[:-1])


def envelope(right: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """At each hit, the best precision from there on, given the running counts along axis 0."""
    return np.maximum.accumulate((right / np.maximum(listed, 1))[::-1])[::-1]


def precisions(labels: np.ndarray, hits: np.ndarray, classes: int) -> list[np.ndarray]:
    """For each class of ranked detections, the `envelope` at its hits."""
    ranks = (np.flatnonzero(hits[rows]) + 1 for rows in by_class(labels, classes))
    return [envelope(np.arange(1, len(own) + 1), own) for own in ranks]


def average_precisions(labels: np.ndarray, hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each class's AP, given its number of objects in `totals`. NaN for a class with none."""
    areas = [own.sum() for own in precisions(labels, hits, len(totals))][: len(totals)]
    return areas / np.where(totals > 0, totals, np.nan)


def class_mean(values: np.ndarray) -> np.ndarray:
    """The mean along axis 0 of what is not NaN, and NaN where all is."""
    known = np.isfinite(values).sum(0)
    return np.nansum(values, 0) / np.where(known > 0, known, np.nan)
