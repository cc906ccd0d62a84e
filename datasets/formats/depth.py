"""Depth images, and the pinhole camera that turns one into points."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isclose
from pathlib import Path

import numpy as np

from bench import limits
from bench.datasets.formats.colors import unit_colors
from bench.datasets.formats.images import PICTURE, read_color, read_depth
from bench.datasets.formats.raw import RawScan
from bench.errors import InvalidData

IMAGE_SUFFIXES = ".png", ".pgm", ".tif", ".tiff", ".jpg", ".jpeg"
"""A JPEG holds no depth, but whoever gives one should be told of `--color`."""

Intrinsics = tuple[float, float, float, float]

_NAMES = "fx", "fy", "cx", "cy"
_SATURATED = 65535
_FARTHEST_METRES = 100
_LEAST_FOCAL_LENGTH = 0.05
"""In image widths: a field of view of 169°."""
_ASPECT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Camera:
    intrinsics: Intrinsics
    """fx, fy, cx and cy, in pixels of the depth image. The first pixel's centre is (0, 0)."""
    color: Path | None = None
    """An image that is registered to the depth image, of any size with the same aspect."""
    unit: float | None = None
    """Metres for each stored value. By default, integers are millimetres and floats metres."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "intrinsics", parse_intrinsics(self.intrinsics))
        if self.unit is not None and not 0 < self.unit < inf:
            raise InvalidData(f"The unit of depth must be a positive length, not {self.unit}.")


def parse_intrinsics(text: str | Sequence[float]) -> Intrinsics:
    """fx, fy, cx and cy from those four numbers, or from a 3 × 3 or 4 × 4 camera matrix."""
    try:
        values = np.array(_numbers(text) if isinstance(text, str) else text, float).ravel()
    except TypeError, ValueError:
        values = np.zeros(0)
    if side := {9: 3, 16: 4}.get(len(values)):
        matrix = values.reshape(side, side)[:3, :3]
        # Open3D, ARKit and MATLAB list it by columns.
        matrix = matrix.T if matrix[2, :2].any() else matrix
        if not matrix[[0, 1, 2, 2], [1, 0, 0, 1]].any() and matrix[2, 2] == 1:
            values = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    if len(values) != 4 or not np.isfinite(values).all() or values[:2].min() <= 0:
        raise InvalidData(
            "The intrinsics must be FX,FY,CX,CY in pixels with FX and FY above 0, as in "
            f"525,525,319.5,239.5, or a 3 × 3 camera matrix without skew, not {text!r}."
        )
    fx, fy, cx, cy = values.tolist()
    return fx, fy, cx, cy


def _numbers(text: str) -> list[float]:
    text = re.sub(r"\s*[=:]\s*", "=", re.sub(r"[][(){}\"']|^\s*k\s*=", " ", text.lower()))
    words = [word.strip(",") for word in re.findall(r"[^\s;]+", text)]
    if len(words) in (4, 9, 16) and all(word.count(",") <= 1 for word in words):
        # Spaces or semicolons already part the numbers, so a comma within one is a decimal mark.
        words = [word.replace(",", ".") for word in words]
    else:
        words = re.findall(r"[^\s;,]+", text)
    if "=" in text:
        named = dict(word.split("=") for word in words)
        words = [named.get(name, "") for name in _NAMES]
    return list(map(float, words))


def read_depth_image(path: Path, camera: Camera | None) -> RawScan:
    return from_depth(read_depth(path), camera)


def from_depth(depth: np.ndarray, camera: Camera | None) -> RawScan:
    """A point for each pixel with a reading, in metres: x right, y down and z forward."""
    if depth.itemsize == 1:
        raise ValueError(PICTURE)
    if camera is None:
        raise ValueError(
            "it is a depth image, which needs its camera. Give `--intrinsics FX,FY,CX,CY` in pixels"
        )
    limits.check(depth.size, limits.POINTS, "points")
    notes = _check_fit(camera.intrinsics, *depth.shape)
    rows, columns = np.nonzero((depth > 0) & (depth != np.float32(_SATURATED)) & np.isfinite(depth))
    if not len(rows):
        raise ValueError("none of its pixels has a depth")
    unit = camera.unit or (1 if depth.dtype.kind == "f" else 0.001)
    z = depth[rows, columns].astype(np.float64) * unit
    if camera.unit is None and (typical := np.median(z)) > _FARTHEST_METRES:
        raise ValueError(
            f"its depths would be about {typical:.0f} m. Give their unit, as in `--units mm`"
        )
    fx, fy, cx, cy = camera.intrinsics
    points = np.column_stack([(columns - cx) / fx * z, (rows - cy) / fy * z, z])
    colors = _colors(Path(camera.color), *depth.shape)[rows, columns] if camera.color else None
    return RawScan(points, colors, notes=notes, units="m", up="-y")


def _check_fit(intrinsics: Intrinsics, height: int, width: int) -> tuple[str, ...]:
    """Intrinsics are often copied from a colour camera of another resolution. Returns any doubt."""
    fx, fy, cx, cy = intrinsics
    doubt = f"the intrinsics {fx:g},{fy:g},{cx:g},{cy:g} do not suit its {width} × {height} pixels"
    off_centre = max(abs((cx + 0.5) / width - 0.5), abs((cy + 0.5) / height - 0.5))
    if off_centre > 0.5 or min(fx, fy) < _LEAST_FOCAL_LENGTH * width:
        raise ValueError(f"{doubt}. Give `--intrinsics FX,FY,CX,CY` in pixels of the depth image")
    return (f"{doubt}, unless it was cropped",) if off_centre > 0.2 else ()


def _colors(path: Path, height: int, width: int) -> np.ndarray:
    """The colour at the centre of each pixel of the depth image."""
    pixels = read_color(path)
    own_height, own_width = pixels.shape[:2]
    if not isclose(own_width / own_height, width / height, rel_tol=_ASPECT_TOLERANCE):
        raise ValueError(
            f"it has {width} × {height} pixels, but {path} has {own_width} × {own_height}. Give "
            "`--color` an image that is registered to the depth image"
        )
    rows = ((np.arange(height) + 0.5) * own_height / height).astype(np.int64)
    columns = ((np.arange(width) + 0.5) * own_width / width).astype(np.int64)
    return unit_colors(pixels[np.ix_(rows, columns)])
