"""The frame of a user's file, and the way to and from metres with z up."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bench.errors import InvalidData, unknown
from bench.geometry.boxes import Boxes, corners

type Units = Literal["m", "cm", "mm", "in", "ft"]
type Up = Literal["z", "y"]
type Rotation = tuple[tuple[float, ...], ...]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
AXES = {
    sign + name: axis * (-1 if sign else 1) + 0
    for sign in ("", "-")
    for name, axis in zip("xyz", np.eye(3), strict=True)
}

_SWAPPED = [0, 1, 2, 3, 5, 4, 6]


@dataclass(frozen=True)
class Coordinates:
    """A file's units and up axis. With y up, sizes still follow x, y and z, and yaw is about y."""

    units: str | float = "m"
    """A name in `METRES`, or the metres in one unit."""
    up: str = "z"
    rotation: Rotation | None = None
    """Replaces `up`. It turns the axes of a level frame, which sizes and yaw follow, into the
    file's, so its last column points up."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", parse_units(self.units))
        if self.up not in ("z", "y"):
            raise InvalidData(unknown("up axis", self.up, "zy"))
        if self.rotation is not None:
            object.__setattr__(self, "rotation", parse_rotation(self.rotation))
            object.__setattr__(self, "up", "z")

    @classmethod
    def along(cls, axis: str, units: str | float = "m") -> Coordinates:
        """The frame in which the axis of this name in `AXES` is up."""
        return (
            cls(units, axis) if axis in ("z", "y") else cls(units, rotation=levelling(AXES[axis]))
        )

    @property
    def metres(self) -> float:
        return METRES[self.units] if isinstance(self.units, str) else self.units

    @property
    def axes(self) -> np.ndarray:
        """The (3, 3) matrix whose columns are the level frame's axes in the file."""
        return np.array(self.rotation or levelling(AXES[self.up]))

    def standard_points(self, points: np.ndarray) -> np.ndarray:
        if self == Coordinates():
            return points
        return np.einsum("ni,ij->nj", points, self.axes * self.metres)

    def own_points(self, standard: np.ndarray) -> np.ndarray:
        return standard @ self.axes.T / self.metres

    def standard_boxes(self, boxes: Boxes) -> Boxes:
        own = boxes[:, _SWAPPED] if self.up == "y" else boxes
        centres = self.standard_points(own[:, :3])
        return np.column_stack([centres, own[:, 3:6] * self.metres, own[:, 6]])

    def own_boxes(self, standard: Boxes) -> Boxes:
        centres = self.own_points(standard[:, :3])
        boxes = np.column_stack([centres, standard[:, 3:6] / self.metres, standard[:, 6]])
        return boxes[:, _SWAPPED] if self.up == "y" else boxes

    def own_corners(self, boxes: Boxes) -> np.ndarray:
        """The (K, 8, 3) corners, in the file's coordinates, of boxes in its convention."""
        return self.own_points(corners(self.standard_boxes(boxes)))

    def relevelled(self, standard: Boxes, other: Coordinates) -> Boxes:
        """Boxes of this level frame in another of the same scan, whose up should be near."""
        turn = other.axes.T @ self.axes
        yaw = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
        return np.column_stack([standard[:, :3] @ turn.T, standard[:, 3:6], standard[:, 6] + yaw])


def levelling(up: np.ndarray) -> Rotation:
    """The least rotation that takes z to the unit vector `up`."""
    x, y, z = up
    if z < -1 + 1e-9:
        return (1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, -1.0)
    cross = np.array([[0, 0, x], [0, 0, y], [-x, -y, 0]])
    return tuple(map(tuple, (np.eye(3) + cross + cross @ cross / (1 + z)).tolist()))


def degrees_between(a: np.ndarray, b: np.ndarray) -> float:
    return math.degrees(math.acos(np.clip(a @ b, -1, 1)))


def nearest_axis_name(direction: np.ndarray) -> str:
    return max(AXES, key=lambda name: AXES[name] @ direction)


def parse_units(units: str | float) -> str | float:
    """A name in `METRES`, or a positive number of metres, which may be given as text."""
    if (name := str(units).strip().lower()) in METRES:
        return name
    try:
        metres = float(name)
    except ValueError:
        message = unknown("units", units, METRES)
        raise InvalidData(f"{message} Or give the metres in one unit, such as 0.25.") from None
    if not 1e-9 <= metres <= 1e9:
        raise InvalidData(f"The metres in one unit must be from 1e-9 to 1e9, not {units}.")
    return next((name for name, each in METRES.items() if each == metres), metres)


def parse_rotation(numbers: ArrayLike) -> Rotation:
    """Nine numbers, row by row, that may have been rounded to three decimals."""
    try:
        matrix = np.array(numbers, float).reshape(3, 3)
    except ValueError:
        matrix = np.zeros((3, 3))
    fits = np.abs(matrix).max() < 2 and np.allclose(matrix.T @ matrix, np.eye(3), atol=0.005)
    if not fits or np.linalg.det(matrix) < 0:
        raise InvalidData(
            "its rotation must be a 3 × 3 rotation matrix. An angle about the up axis is a yaw"
        )
    if not np.allclose(matrix.T @ matrix, np.eye(3), 0, 1e-12):
        left, _, right = np.linalg.svd(matrix)
        matrix = left @ right
    return tuple(map(tuple, matrix.tolist()))
