"""Boxes as annotation tools store them: a centre, full sizes and three Euler angles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from bench.metrics.formats.named_boxes import NamedBoxes

_LEVEL = np.radians(1)


class Vector(Struct):
    x: float
    y: float
    z: float


class Cuboid(NamedTuple):
    name: str
    centre: Vector
    size: Vector
    """Along the box's own axes."""
    rotation: Vector
    """Counter-clockwise about each axis."""


def upright_boxes(cuboids: Sequence[Cuboid], radians_per_unit: float = 1.0) -> NamedBoxes:
    """Raises `ValueError` for a cuboid that is tilted by more than a degree."""
    numbers = np.reshape([list(map(astuple, each[1:])) for each in cuboids], (-1, 9))
    if not (finite := np.isfinite(numbers).all(1)).all():
        raise ValueError(f"object {finite.argmin() + 1} has a number that is not finite")
    turns = (numbers[:, 6:] * radians_per_unit + np.pi) % (2 * np.pi) - np.pi
    if (tilted := (np.abs(turns[:, :2]) > _LEVEL).any(1)).any():
        raise ValueError(f"object {tilted.argmax() + 1} is tilted, and boxes can only turn about z")
    boxes = np.column_stack([numbers[:, :6], turns[:, 2]])
    return NamedBoxes(boxes, [each.name for each in cuboids])
