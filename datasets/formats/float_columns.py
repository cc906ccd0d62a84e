"""`.bin` files as MMDetection3D and KITTI have them: rows of float32, with no header."""

import os
from pathlib import Path

import numpy as np

from bench.datasets.formats.point_arrays import from_array
from bench.datasets.formats.raw import RawScan

_WIDTHS = range(1, 13)
_SAMPLE, _BINS = 50_000, 8
_SMALLEST, _LARGEST, _ODD_SHARE = 1e-18, 1e9, 0.05
_NEARLY = 0.95
_REMEDY = "Save the points as .npy, which records their shape"


def read_bin(path: Path) -> RawScan:
    with path.open("rb") as file:
        if file.read(3) == b"CCB":
            raise ValueError("it is CloudCompare's own format. Export it as PLY, E57 or LAS")
    scene = path.with_suffix(".gltf")
    if scene.is_file() and os.fsencode(path.name) in scene.read_bytes():
        raise ValueError(f"it is the buffer of {scene.name}. Give that file")
    if path.stat().st_size % 4:
        raise ValueError("it is cut short, or not rows of float32")
    values = np.memmap(path, "<f4", "r")
    width = _width(values)
    if len(values) % width:
        raise ValueError(f"it has rows of {width} numbers, but the last is cut short")
    return from_array(values.reshape(-1, width))


def _width(values: np.ndarray) -> int:
    """The number of columns: the shortest period at which a value's place tells its size.

    The size of the file cannot tell, as rows of six are also rows of three.
    """
    places = np.random.default_rng(0).choice(len(values), min(len(values), _SAMPLE), replace=False)
    places = places[np.isfinite(values[places])]
    sample = values[places]
    # Other types, read as float32, scatter over its whole range.
    odd = (sample != 0) & ((np.abs(sample) < _SMALLEST) | (np.abs(sample) > _LARGEST))
    if not len(sample) or odd.mean() > _ODD_SHARE:
        raise ValueError(f"it is not rows of float32, as MMDetection3D's points are. {_REMEDY}")
    bins = np.searchsorted(np.quantile(sample, np.arange(1, _BINS) / _BINS), sample)
    evidence = {width: _evidence(places % width, bins, width) for width in _WIDTHS}
    best = max(evidence.values())
    width = next(width for width in _WIDTHS if evidence[width] >= _NEARLY * best)
    if width < 3:
        raise ValueError(f"its numbers do not show how many columns it has. {_REMEDY}")
    return width


def _evidence(columns: np.ndarray, bins: np.ndarray, width: int) -> float:
    """The log-likelihood gained by a histogram for each column, less twice AIC's penalty."""
    counts = np.bincount(columns * _BINS + bins, minlength=width * _BINS).reshape(width, _BINS)
    expected = np.outer(counts.sum(1), counts.sum(0)) / len(bins)
    filled = counts > 0
    gain = counts[filled] @ np.log(counts[filled] / expected[filled])
    return float(gain) - 2 * (width - 1) * (_BINS - 1) if width > 1 else 0
