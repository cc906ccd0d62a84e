"""Which reading of a scan's labels fits its points."""

import numpy as np

from bench.geometry.boxes import Boxes, moved, points_in_boxes
from bench.geometry.coordinates import Coordinates
from bench.geometry.scene import Scene
from bench.metrics.conventions import conventions

_POINTS, _BOXES = 10_000, 32
_FEW_POINTS = 5
_FEWEST_BOXES = 3


def lead(points: np.ndarray, boxes: Boxes, others: Boxes, factor: float) -> int:
    """How many more of `boxes` are fuller than their `others`, by `factor`, than the reverse."""
    fuller = _fullness(points, boxes) > factor * _fullness(points, others, _FEW_POINTS)
    emptier = _fullness(points, others) > factor * _fullness(points, boxes, _FEW_POINTS)
    return int(fuller.sum() - emptier.sum())


def likelier_reading(
    scene: Scene, stored: Boxes, assumed: Coordinates, other_frames: bool
) -> str | None:
    """The departures from our convention under which most boxes would hold far more points."""
    ours, *others = conventions(assumed, other_frames)
    stored = stored[:_BOXES]
    if len(stored) < _FEWEST_BOXES:
        return None
    read = moved(ours.standard(stored), -scene.origin)
    readings = {
        each: moved(each.standard(stored), -scene.origin)
        for each in others
        if len(each.habits) <= (1 if each.coordinates == assumed else 0)
    }
    needed = max(_FEWEST_BOXES, len(stored) / 2)
    better = {
        " and ".join(each.departures(assumed)): np.log1p(_fullness(scene.points, boxes)).sum()
        for each, boxes in readings.items()
        if lead(scene.points, boxes, read, 1.5) >= needed
    }
    return max(better, key=better.__getitem__, default=None)


def _fullness(points: np.ndarray, boxes: Boxes, added: int = 0) -> np.ndarray:
    """Each box's points, and so many more, against its area, since a scan samples surfaces."""
    counts = points_in_boxes(points[:: len(points) // _POINTS + 1], boxes)[1]
    return (counts + added) / np.maximum((boxes[:, 3:6] * boxes[:, [4, 5, 3]]).sum(1), 1e-12)
