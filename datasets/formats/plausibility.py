"""Stops at a scan that cannot be in metres with the assumed axis up."""

from pathlib import Path

import numpy as np

from bench.errors import UserError

_SMALLEST, _TALLEST, _LARGEST = 0.5, 60, 2000
_COARSEST = 0.01
_CELL = 0.06
_MOST_CELLS = 2**16
_MOST_POINTS = 300_000
_LOW_ROOM = 2.5
_DOUBT = 1.5
_STRAY_METRES, _STRAY_SHARE = 10_000, 0.01


def check_precision(path: Path, point: np.ndarray, metres_per_unit: float) -> None:
    if (
        point.dtype == np.float32
        and (step := np.spacing(np.abs(point).max()) * metres_per_unit) > _COARSEST
    ):
        raise UserError(
            f"{path} stores coordinates of {np.abs(point).max():.0f} as float32, which rounds them "
            f"to {step:.2g} m. Export it again in double precision, or with an offset taken off."
        )


def check_units(path: Path, points: np.ndarray, how_to_give: str) -> None:
    """A room in feet looks like a hall in metres, so only the user can tell of feet."""
    extents = np.ptp(np.quantile(_sample(points), [0.005, 0.995], axis=0), axis=0)
    if extents.min() > _TALLEST or not _SMALLEST <= extents.max() <= _LARGEST:
        raise UserError(
            f"{path} spans {' × '.join(f'{each:.4g}' for each in extents)}, which is no room or "
            f"building in metres. Give its units, as in `{how_to_give.format('units', 'mm')}`: "
            "one of m, cm, mm, in and ft."
        )


def strays(points: np.ndarray) -> np.ndarray:
    """The indices of a few points so far from the rest that no grid could hold both."""
    middle = np.median(_sample(points), axis=0)
    if max(points.max() - middle.min(), middle.max() - points.min()) <= _STRAY_METRES:
        return np.zeros(0, np.int64)
    beyond = (np.abs(axis - at) > _STRAY_METRES for axis, at in zip(points.T, middle, strict=True))
    far = np.flatnonzero(np.any(list(beyond), axis=0))
    return far if len(far) <= _STRAY_SHARE * len(points) else far[:0]


def check_up(path: Path, points: np.ndarray, assumed: str, how_to_give: str) -> None:
    """`points` are in metres, and already turned so that the `assumed` axis of the file is z."""
    cells = (_sample(points) / _CELL).clip(-_MOST_CELLS, _MOST_CELLS).astype(np.float64)
    cells = np.floor(cells).astype(np.int64)
    # One point a cell, so that counts are areas whatever the scanner's density.
    _, y, z = cells[np.unique(cells @ [2**36, 2**18, 1], return_index=True)[1]].T
    other, along_other = ("y", y) if assumed == "z" else ("z", -y)
    if _floor_evidence(along_other) > _DOUBT * _floor_evidence(z):
        raise UserError(
            f"The floor of {path} seems to lie across {other}, not {assumed}. Give "
            f"`{how_to_give.format('up', other)}`, or `{how_to_give.format('up', assumed)}` if "
            f"{assumed} is up after all."
        )


def _floor_evidence(heights: np.ndarray) -> float:
    """High where a flat surface bounds the low end of a short extent. Walls bound long ones."""
    low, high = np.quantile(heights, [0.005, 0.995]).astype(int)
    layers = np.bincount((heights - low + 2).clip(0, high - low + 4), minlength=high - low + 5)
    slabs = layers[:-1] + layers[1:]
    floor = max(slabs[:6].max() - np.median(slabs), 0) / len(heights)
    return (floor + 0.02) / max((high - low + 1) * _CELL, _LOW_ROOM) ** 2


def _sample(points: np.ndarray) -> np.ndarray:
    return points[:: len(points) // _MOST_POINTS + 1]
