"""The solids that generated rooms are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import lru_cache

import numpy as np

from bench.geometry.boxes import Boxes, turned_axes


class Shape(IntEnum):
    BLOCK = 0
    CYLINDER = 1
    BALL = 2
    ROUNDED = 3


@dataclass(frozen=True, eq=False)
class Part:
    """A shape that fills a box of `size`, which leans back by `tilt` about its own x axis."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]
    shape: Shape = Shape.BLOCK
    tone: int = 0
    """Which of its item's three colours it has."""
    tilt: float = 0.0


def edges(parts: Sequence[Part]) -> np.ndarray:
    """(P, 3, 3) with each part's edges, in its item's frame, as rows."""
    tilts, turns = np.array([part.tilt for part in parts]), np.zeros((len(parts), 3, 3))
    turns[:, 0, 0], turns[:, 1, 2], turns[:, 2, 1] = 1, -np.sin(tilts), np.sin(tilts)
    turns[:, 1, 1] = turns[:, 2, 2] = np.cos(tilts)
    return turns * np.array([part.size for part in parts])[..., None]


@lru_cache(maxsize=256)
def _bounds(parts: tuple[Part, ...]) -> tuple[np.ndarray, np.ndarray]:
    centres, reach = np.array([part.centre for part in parts]), np.abs(edges(parts)).sum(1) / 2
    return (centres - reach).min(0), (centres + reach).max(0)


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
        return turned_axes(self.yaw)

    @property
    def box(self) -> Boxes:
        """The (7,) oriented box around all of it."""
        low, high = _bounds(tuple(self.parts))
        return np.array([*self.in_room((low + high) / 2), *(high - low), self.yaw])

    def in_room(self, point: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.asarray(point) @ self.axes + self.position

    def at(self, position: Sequence[float] | np.ndarray, yaw: float) -> Item:
        return replace(self, position=np.asarray(position, float), yaw=yaw)


def pick[T](rng: np.random.Generator, options: Sequence[T], p: Sequence[float] | None = None) -> T:
    """Draws as `rng.choice` does, but the option keeps its type."""
    return options[rng.choice(len(options), p=p)]
