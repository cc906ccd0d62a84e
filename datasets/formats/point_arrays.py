"""A scan in an array: a row for each point, an organised cloud, named fields or a depth map."""

from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bench import limits
from bench.datasets.formats.colors import any_colors
from bench.datasets.formats.depth import Camera, from_depth
from bench.datasets.formats.images import PICTURE
from bench.datasets.formats.raw import (
    RawScan,
    check_first_column,
    from_named,
    unnamed_color_columns,
    without_blank_pixels,
)

_COLUMNS = range(3, 65)
_LEAST_IMAGE_ROWS = 16
_TALLEST_ASPECT = 4
_REMEDY = "Save x, y, z and the colour alone"


def read_npy(path: Path, camera: Camera | None = None) -> RawScan:
    return from_array(np.lib.format.open_memmap(path, "r"), camera)


def from_array(array: ArrayLike, camera: Camera | None = None) -> RawScan:
    """The scan in `array`, with which it shares no memory. Raises `ValueError` if there is none.

    It may be (N, C) or (H, W, C) with x, y and z first, or structured, or an (H, W) depth map.
    Only a depth map uses the `camera`.
    """
    array = np.asarray(array)
    if array.dtype.names:
        limits.check(array.size, limits.POINTS, "points")
        scan = from_named(array.ravel(), array.dtype.names)
        return without_blank_pixels(scan) if array.ndim == 2 and 1 not in array.shape else scan
    are_numbers = array.dtype.kind in "fiu"
    image = array[..., 0] if array.shape[2:] == (1,) else array
    if are_numbers and _is_depth_map(image, camera):
        return from_depth(image, camera)
    if not are_numbers or array.ndim not in (2, 3) or array.shape[-1] not in _COLUMNS:
        raise ValueError(
            f"it must hold a row of numbers for each point, not {array.dtype} {array.shape}"
        )
    limits.check(prod(array.shape[:-1]), limits.POINTS, "points")
    if array.ndim == 2:
        check_first_column(array, _REMEDY)
        return _from_rows(array)
    if array.itemsize == 1:
        raise ValueError(PICTURE)
    return without_blank_pixels(_from_rows(array.reshape(-1, array.shape[-1])))


def _from_rows(rows: np.ndarray) -> RawScan:
    color = unnamed_color_columns(rows, _REMEDY)
    return RawScan(np.array(rows[:, :3]), any_colors(rows[:, color]) if color else None)


def _is_depth_map(array: np.ndarray, camera: Camera | None) -> bool:
    """A batch may have a camera for its depth maps, and hold lists of points as well."""
    if array.ndim != 2:
        return False
    height, width = array.shape
    if width > _COLUMNS[-1]:
        return height >= _LEAST_IMAGE_ROWS
    return camera is not None and height <= _TALLEST_ASPECT * width
