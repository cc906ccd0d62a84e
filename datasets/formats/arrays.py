"""NumPy files from other toolkits."""

from pathlib import Path

import numpy as np

from bench.files import reading
from bench.files.archives import NUMPY_FAULTS, opened_archive
from bench.geometry.scene import Shape, shaped
from bench.metrics.integers import whole_numbers


def read_array(path: Path, *shape: int | None) -> np.ndarray:
    """The numbers in a `.npy` file, which must have any `shape` given; None is any length."""
    with reading(path, *NUMPY_FAULTS):
        # Mapping checks the header against the file's length before anything is allocated.
        return _numbers(np.array(np.lib.format.open_memmap(path, "r")), shape)


def read_integers(path: Path, *shape: int | None) -> np.ndarray:
    """Like `read_array`, as int64, for whole numbers that are stored in any type."""
    with reading(path):
        return whole_numbers(np.atleast_1d(read_array(path, *shape)), "value")


def read_archived(path: Path, key: str, *shape: int | None) -> np.ndarray:
    """Like `read_array`, for one array of a `.npz` file."""
    with opened_archive(path) as archive:
        return _numbers(archive[key], shape)


def _numbers(array: np.ndarray, shape: Shape) -> np.ndarray:
    if array.dtype.kind not in "fiu":
        raise ValueError(f"it holds {array.dtype}, not numbers")
    return shaped(array, shape, "its array") if shape else array
