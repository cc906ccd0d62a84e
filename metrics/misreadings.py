"""Whether a low box AP comes from how a file writes its boxes, and not from the detector."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from bench.geometry.boxes import Boxes
from bench.geometry.coordinates import Coordinates
from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.box_ap import box_scores
from bench.metrics.conventions import Convention, conventions

_SCENES_SEARCHED, _BOXES_SEARCHED, _SCENES_SCORED = 16, 32, 300
_COST_OF_A_DEPARTURE = 0.02
"""The mean IoU that each departure from our convention costs, so the simplest fit is named."""
# Among hundreds of conventions, one fits a few boxes by chance, but not exactly.
_FEWEST_GAINED, _EXACT = 5, 0.98
_OVERFLOWING = 1e50


@dataclass(frozen=True)
class Source:
    """Where boxes came from, and in which coordinates they were read."""

    name: str
    coordinates: Coordinates
    frame_is_certain: bool = False


@dataclass(frozen=True)
class _Rereading:
    source: Source
    of_truth: bool
    convention: Convention
    fit: float = 0
    """The sample's mean IoU, less the cost of the departures."""

    @property
    def departures(self) -> list[str]:
        return self.convention.departures(self.source.coordinates)

    def boxes(self, read: Boxes) -> Boxes:
        return self.convention.standard(self.source.coordinates.own_boxes(read))

    def applied[T: (GroundTruth, Detections)](self, scenes: Sequence[T]) -> list[T]:
        return [replace(scene, boxes=self.boxes(scene.boxes)) for scene in scenes]


def misreading(
    classes: Sequence[str],
    truths: Sequence[GroundTruth],
    found: Sequence[Detections],
    map50: float,
    predictions: Source,
    labels: Source | None,
) -> str | None:
    """A notice that names a convention which would score far better than `map50`, if one does.

    Without `labels`, the ground truth is beyond doubt.
    """
    if not _far_better(1, map50) or not (sample := _sample(truths, found)):
        return None
    truths, found = _spread(truths, _SCENES_SCORED), _spread(found, _SCENES_SCORED)
    compared: Iterator[GroundTruth | Detections] = chain(truths, found, *sample)
    if any(np.abs(each.boxes).max(initial=0) > _OVERFLOWING for each in compared):
        return None
    suspects = [(predictions, False), *([(labels, True)] if labels else [])]
    candidates = [each for suspect in suspects for each in _best_rereading(sample, *suspect)]
    if not candidates:
        return None
    # Some mistakes, such as a negated yaw, look the same whichever file makes them.
    top = max(each.fit for each in candidates)
    best, *alike = (each for each in candidates if each.fit > top - _COST_OF_A_DEPARTURE / 2)
    before = box_scores(classes, truths, found)["mAP50"] or 0
    pair = (best.applied(truths), found) if best.of_truth else (truths, best.applied(found))
    after = box_scores(classes, *pair)["mAP50"] or 0
    if not _far_better(after, before):
        return None
    causes = ", or ".join(
        f"{each.source.name} seems to have {' and '.join(each.departures)}"
        for each in (best, *alike)
    )
    return (
        f"{causes}: read so, mAP@0.5 would be about {after:.2f}, not {before:.2f}. Write each box "
        "as its centre, its full sizes along x, y and z, and a counter-clockwise yaw in radians. "
        'If it is not in metres with z up, give the file "units" and "up".'
    )


def overlap(truths: Mapping[str, GroundTruth], found: Mapping[str, Detections]) -> float:
    """The mean IoU of a sample of the objects with their best detections."""
    sample = _sample([truths[id] for id in found], list(found.values()))
    overlaps = [_best_overlaps(truth, own, truth.boxes, own.boxes) for truth, own in sample]
    return float(np.concatenate(overlaps, 1).mean()) if sample else 0


def _far_better(after: float, before: float) -> bool:
    return after >= 1.15 * before + 0.1


def _spread[T: (GroundTruth, Detections)](items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: len(items) // most + 1]


def _sample(
    truths: Sequence[GroundTruth], found: Sequence[Detections]
) -> list[tuple[GroundTruth, Detections]]:
    """A few scenes' first objects, and the most confident detections of their classes."""
    both = [(a, b) for a, b in zip(truths, found, strict=True) if len(a) and len(b)]
    sample = []
    for truth, own in both[:: len(both) // _SCENES_SEARCHED + 1]:
        few = GroundTruth(truth.boxes[:_BOXES_SEARCHED], truth.labels[:_BOXES_SEARCHED])
        rows = np.argsort(-own.scores, kind="stable")
        if len(rows := rows[np.isin(own.labels[rows], few.labels)]):
            sample.append((few, own[rows[: 2 * _BOXES_SEARCHED]]))
    return sample


def _best_rereading(
    sample: Sequence[tuple[GroundTruth, Detections]], source: Source, of_truth: bool
) -> Iterator[_Rereading]:
    """The one under which the sample overlaps most, unless chance explains that."""
    known = conventions(source.coordinates, not source.frame_is_certain)
    tried = [_Rereading(source, of_truth, each) for each in known]
    doubted = [truth.boxes if of_truth else found.boxes for truth, found in sample]
    read = np.concatenate(doubted)
    stacked = np.stack([each.boxes(read) for each in tried])
    parts = np.split(stacked, np.cumsum(list(map(len, doubted)))[:-1], 1)
    by_scene = []
    for (truth, found), part in zip(sample, parts, strict=True):
        boxes = (part, found.boxes) if of_truth else (truth.boxes, part)
        by_scene.append(_best_overlaps(truth, found, *boxes))
    overlaps = np.hstack(by_scene)
    fits = overlaps.mean(1) - [_COST_OF_A_DEPARTURE * len(each.departures) for each in tried]
    best, matched = fits.argmax(), (overlaps > 0.5).sum(1)
    gained = (overlaps[best] > 0.5) & (overlaps[0] <= 0.5)
    if matched[best] - matched[0] >= _FEWEST_GAINED or (overlaps[best, gained] > _EXACT).any():
        yield replace(tried[best], fit=fits[best])


def _best_overlaps(
    truth: GroundTruth, found: Detections, objects: np.ndarray, detections: np.ndarray
) -> np.ndarray:
    """(readings, objects) IoU with the best detection of the same class.

    Either `objects` or `detections` may have a first axis of readings.
    """
    iou = box_iou(objects.reshape(-1, 7), detections.reshape(-1, 7))
    iou = iou.reshape(-1, len(truth), iou.shape[1] // len(found), len(found))
    same_class = truth.labels[:, None, None] == found.labels
    return (iou * same_class).max(3).transpose(0, 2, 1).reshape(-1, len(truth))
