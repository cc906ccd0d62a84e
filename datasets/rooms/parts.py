"""The solids that generated rooms are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import product

import numpy as np

from bench.geometry.boxes import Boxes

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


class Shape(IntEnum):
    BLOCK = 0
    CYLINDER = 1
    BALL = 2


@dataclass(frozen=True, eq=False)
class Part:
    """A shape that fills a box of `size`, which leans back by `tilt` about its own x axis."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]
    shape: Shape = Shape.BLOCK
    tone: int = 0
    """Which of its item's three colours it has."""
    tilt: float = 0.0

    @property
    def axes(self) -> np.ndarray:
        """Rows: the part's edges in its item's frame."""
        cos, sin = np.cos(self.tilt), np.sin(self.tilt)
        return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) * np.array(self.size)[:, None]


def slab(
    width: float,
    depth: float,
    bottom: float,
    top: float,
    x: float = 0,
    y: float = 0,
    shape: Shape = Shape.BLOCK,
    tone: int = 0,
    tilt: float = 0,
) -> Part:
    """A part given by its footprint and the heights of its faces."""
    return Part((x, y, (bottom + top) / 2), (width, depth, top - bottom), shape, tone, tilt)


@dataclass(frozen=True, eq=False)
class Item:
    """An object. In its own frame it stands on the origin with its back towards +y."""

    name: str
    parts: Sequence[Part]
    colors: np.ndarray
    position: np.ndarray = field(default_factory=lambda: np.zeros(3))
    yaw: float = 0.0

    @property
    def axes(self) -> np.ndarray:
        """Rows: the item's axes in the room."""
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])

    @property
    def box(self) -> Boxes:
        """The (7,) oriented box around all of it."""
        corners = np.concatenate([_CORNERS @ part.axes + part.centre for part in self.parts])
        low, high = corners.min(0), corners.max(0)
        return np.array([*self.in_room((low + high) / 2), *(high - low), self.yaw])

    def in_room(self, point: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.asarray(point) @ self.axes + self.position

    def at(self, position: Sequence[float] | np.ndarray, yaw: float) -> "Item":
        return replace(self, position=np.asarray(position, float), yaw=yaw)
