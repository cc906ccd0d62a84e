"""What the datasets share in Pointcept's layout: a folder of `.npy` files for each scene."""

from pathlib import Path

import numpy as np

from bench.datasets.formats.arrays import read_array, read_integers
from bench.datasets.formats.colors import unit_colors
from bench.errors import UserError


def scene_files(folder: Path, semantic: str) -> list[Path]:
    """Coordinates and colours, then for a labelled scene its instances and classes."""
    files = [folder / f"{name}.npy" for name in ("coord", "color", "instance", semantic)]
    return files if any(path.exists() for path in files[2:]) else files[:2]


def read_cloud(coordinates: Path, colors: Path) -> tuple[np.ndarray, np.ndarray]:
    points = read_array(coordinates, None, 3).astype(np.float64)
    return points, unit_colors(read_array(colors, len(points), 3))


def read_column(path: Path, count: int) -> np.ndarray:
    """One number for each point, stored as (N,) or as (N, 1)."""
    column = read_integers(path).ravel()
    if len(column) != count:
        raise UserError(f"{path} has {len(column)} values for {count} points. Export it again.")
    return column
