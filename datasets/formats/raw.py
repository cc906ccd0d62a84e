"""A scan as its file has it, and how a table's columns become one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from bench.datasets.formats.colors import any_colors, unpacked_colors
from bench.errors import UserError
from bench.metrics.integers import whole_numbers

_POSITIONS = (
    ("x", "y", "z"),
    ("easting", "northing", "height"),
    ("easting", "northing", "elevation"),
    ("east", "north", "elev"),
    ("pos_x", "pos_y", "pos_z"),
)
_COLORS = (
    ("r", "g", "b"),
    ("red", "green", "blue"),
    ("rf", "gf", "bf"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
)
PACKED_COLORS = "rgb", "rgba"
_TELLING_ROWS = 20


@dataclass(frozen=True, eq=False)
class RawScan:
    points: np.ndarray
    """(N, 3) in the file's units and precision. Some may not be finite."""
    colors: np.ndarray | None = None
    """(N, 3) red, green and blue from 0 to 1."""
    faces: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    units: str | float | None = None
    """The unit of length, such as `mm`, if the file's header states one."""
    up: str | None = None
    """The axis that the format has pointing up, such as `y` or `-y`. Not every file obeys."""

    @property
    def is_depth_image(self) -> bool:
        return self.up == "-y"


def joined(parts: Sequence[RawScan]) -> RawScan:
    """`parts` as one scan. Those without colour become grey if others have it."""
    if len(parts) == 1:
        return parts[0]
    firsts = np.cumsum([0, *(len(part.points) for part in parts)])
    faces = [
        part.faces + first
        for part, first in zip(parts, firsts, strict=False)
        if part.faces is not None
    ]
    colors = [
        np.full(part.points.shape, 0.5, np.float32) if part.colors is None else part.colors
        for part in parts
    ]
    return RawScan(
        np.concatenate([np.zeros((0, 3)), *(part.points for part in parts)]),
        np.concatenate(colors) if any(part.colors is not None for part in parts) else None,
        np.concatenate(faces) if faces else None,
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def without_blank_pixels(organised: RawScan) -> RawScan:
    """Some depth cameras put each pixel that has no reading at the origin."""
    if (kept := organised.points.any(1)).all():
        return organised
    colors = None if organised.colors is None else organised.colors[kept]
    return replace(organised, points=organised.points[kept], colors=colors)


def position_columns(names: Sequence[str]) -> list[int] | None:
    return _find(_POSITIONS, names)


def color_columns(names: Sequence[str]) -> list[int] | None:
    return _find(_COLORS, names)


def from_named(columns: Any, names: Sequence[str]) -> RawScan:
    """The scan in a table whose columns have `names` and are looked up as `columns[name]`."""
    if not (position := position_columns(names)):
        raise ValueError(f"it has no x, y and z, only {', '.join(names)}")
    points, colors = (
        np.column_stack([columns[names[k]] for k in chosen]) if chosen else None
        for chosen in (position, color_columns(names))
    )
    if colors is not None:
        return RawScan(np.asarray(points), any_colors(colors))
    packed = (columns[name] for name in names if name.lower() in PACKED_COLORS)
    fitting = (unpacked_colors(each) for each in packed if (each.itemsize, each.ndim) == (4, 1))
    return RawScan(np.asarray(points), next(fitting, None))


def as_integers_if_whole(colors: np.ndarray) -> np.ndarray:
    if not (np.isfinite(colors) & (colors == np.round(colors))).all():
        return colors
    return whole_numbers(colors, "the colour of point")


def check_first_column(rows: np.ndarray, remedy: str) -> None:
    """Without names, a point's number or its row in the scanner's grid would pass for x."""
    if rows.shape[1] > 3 and len(rows) >= _TELLING_ROWS:
        whole = (np.nan_to_num(rows[:10_000, :4], posinf=0, neginf=0) % 1 == 0).all(0)
        if whole[0] and (not whole.all() or (np.diff(rows[:10_000, 0]) == 1).all()):
            raise ValueError(f"its first column looks like a counter, not x. {remedy}")


def unnamed_color_columns(rows: np.ndarray, remedy: str) -> list[int] | None:
    """The only three adjacent columns after x, y and z that can be a colour."""
    sample = rows[:: len(rows) // 10_000 + 1]
    sample = sample[np.isfinite(sample).all(1)].astype(np.float64)
    triples = [list(range(first, first + 3)) for first in range(3, rows.shape[1] - 2)]
    normals = [own for own in triples if _are_normals(sample[:, own])]
    taken = {column for own in normals[:1] + normals[-1:] for column in own}
    fitting = [
        own
        for own in triples
        if not taken & set(own) and _are_colors(sample[:, own], len(triples) == 1)
    ]
    if len(fitting) > 1:
        choices = " or ".join(f"{own[0] + 1}–{own[2] + 1}" for own in fitting)
        raise ValueError(f"its colour could be in columns {choices}. {remedy}")
    return fitting[0] if fitting else None


def extra(module: str, name: str, purpose: object) -> Any:
    """Imports an optional `module`, or says that `purpose` needs the extra called `name`."""
    try:
        return import_module(module)
    except ImportError as error:
        system = " It also needs libusb-1.0, libGL and libEGL." if name == "open3d" else ""
        raise UserError(
            f"{purpose} needs the {name} extra ({error}). In scanbench's folder, run "
            f"`pip install '.[{name}]'`.{system}"
        ) from error


def _find(choices: Sequence[Sequence[str]], names: Sequence[str]) -> list[int] | None:
    plain = [name.lower() for name in names]
    for choice in choices:
        if set(choice) <= set(plain):
            return [plain.index(name) for name in choice]
    return None


def _are_normals(values: np.ndarray) -> bool:
    lengths = np.linalg.norm(values, axis=1)
    return lengths.any() and bool(((np.abs(lengths - 1) < 0.01) | (lengths == 0)).all())


def _are_colors(values: np.ndarray, alone: bool) -> bool:
    top, whole = values.max(initial=0), (values % 1 == 0).all()
    # An intensity and two return numbers are not.
    if len(values) >= _TELLING_ROWS and top > 16 * max(np.median(values.max(0)), 1):
        return False
    fractions = top <= 1.01 and ((values % 1 != 0).any(0).all() or alone)
    return bool(values.min(initial=0) >= 0 and (fractions or (top <= 65535 and (whole or alone))))
