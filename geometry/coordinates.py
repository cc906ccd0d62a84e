"""The units and the up axis of a user's file, and the way to and from metres with z up."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench.errors import InvalidData, unknown
from bench.geometry.boxes import Boxes

type Units = Literal["m", "cm", "mm", "in", "ft"]
type Up = Literal["z", "y"]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


@dataclass(frozen=True)
class Coordinates:
    """A file's units and up axis. With y up, sizes still follow x, y and z, and yaw is about y."""

    units: str = "m"
    up: str = "z"

    def __post_init__(self) -> None:
        for kind, value, choices in ("units", self.units, METRES), ("up axis", self.up, "zy"):
            if value not in list(choices):
                raise InvalidData(unknown(kind, value, choices))

    def standard_points(self, points: np.ndarray) -> np.ndarray:
        turned = points if self.up == "z" else points[:, [0, 2, 1]] * [1, -1, 1]
        return turned if self.units == "m" else turned * np.float64(METRES[self.units])

    def standard_boxes(self, boxes: Boxes) -> Boxes:
        turned = boxes if self.up == "z" else boxes[:, _SWAPPED] * [1, -1, 1, 1, 1, 1, 1]
        return turned * np.append(np.full(6, METRES[self.units]), 1)

    def own_boxes(self, standard: Boxes) -> Boxes:
        boxes = standard / np.append(np.full(6, METRES[self.units]), 1)
        return boxes if self.up == "z" else boxes[:, _SWAPPED] * [1, 1, -1, 1, 1, 1, 1]


_SWAPPED = [0, 2, 1, 3, 5, 4, 6]
