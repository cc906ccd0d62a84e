"""Other toolkits' ways to write a box, and the search for one that a file seems to follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from bench.geometry.boxes import Boxes
from bench.geometry.coordinates import METRES, Coordinates

Step = Callable[[Boxes], Boxes]


def _from_corners(boxes: Boxes) -> Boxes:
    first, second = boxes[:, :3], boxes[:, 3:6]
    return np.column_stack([(first + second) / 2, np.abs(second - first), boxes[:, 6]])


def _shifted(*shares: float) -> Step:
    return lambda boxes: np.column_stack([boxes[:, :3] + boxes[:, 3:6] * shares, boxes[:, 3:]])


def _scaled(size: float = 1, yaw: float = 1) -> Step:
    return lambda boxes: boxes * np.array([1, 1, 1, size, size, size, yaw])


def _sizes(*order: int) -> Step:
    return lambda boxes: boxes[:, [0, 1, 2, *order, 6]]


_CORNERS: Mapping[str, Step] = {
    "two opposite corners for the centre and sizes": _from_corners,
    "the lowest corner for the centre": _shifted(0.5, 0.5, 0.5),
}
"""These steps apply along the file's own axes, and those below after turning z up."""
_CENTRES: Mapping[str, Step] = {
    "the bottom centre for the centre": _shifted(0, 0, 0.5),
    "the top centre for the centre": _shifted(0, 0, -0.5),
}
_SIZES: Mapping[str, Step] = {
    "half sizes": _scaled(size=2),
    "dx and dy swapped (or yaw a quarter turn off)": _sizes(4, 3, 5),
    "dy and dz swapped": _sizes(3, 5, 4),
    "dx and dz swapped": _sizes(5, 4, 3),
    "sizes in the order dz, dx, dy": _sizes(4, 5, 3),
    "sizes in the order dy, dz, dx": _sizes(5, 3, 4),
}
_YAWS: Mapping[str, Step] = {
    "a clockwise (negated) yaw": _scaled(yaw=-1),
    "yaw in degrees": _scaled(yaw=np.pi / 180),
    "a clockwise (negated) yaw in degrees": _scaled(yaw=-np.pi / 180),
}
_STEPS = {**_CORNERS, **_CENTRES, **_SIZES, **_YAWS}


@dataclass(frozen=True)
class Convention:
    """What the seven numbers of a box mean."""

    coordinates: Coordinates
    habits: tuple[str, ...]
    """Where it departs from a centre, full sizes and counter-clockwise radians."""

    def standard(self, boxes: Boxes) -> Boxes:
        """`boxes` converted from this convention to ours, in metres with z up."""
        for habit in self.habits:
            boxes = _CORNERS[habit](boxes) if habit in _CORNERS else boxes
        boxes = self.coordinates.standard_boxes(boxes)
        for habit in self.habits:
            boxes = boxes if habit in _CORNERS else _STEPS[habit](boxes)
        return boxes

    def departures(self, assumed: Coordinates) -> list[str]:
        units, up = self.coordinates.units, self.coordinates.up
        lengths = [f"lengths in {units}"] if units != assumed.units else []
        axis = [f"{up} up"] if up != assumed.up else []
        return [*lengths, *axis, *self.habits]


def conventions(assumed: Coordinates, other_frames: bool) -> Sequence[Convention]:
    """Ours in `assumed` first, then others by how far they depart from it."""
    frames = [Coordinates(*each) for each in product(METRES, "zy")] if other_frames else [assumed]
    choices = product(["", *_SIZES], ["", *_CORNERS, *_CENTRES], ["", *_YAWS])
    habits = [tuple(filter(None, each)) for each in choices]
    counts = {
        each: len(each.departures(assumed))
        for each in (Convention(*pair) for pair in product(frames, habits))
        if each.coordinates == assumed or len(each.habits) < 2
    }
    return sorted(counts, key=counts.__getitem__)
