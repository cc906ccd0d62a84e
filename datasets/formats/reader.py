"""Any scan file as a scene in metres with z up."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.datasets.formats import by_suffix as formats
from bench.datasets.formats.las import read_las
from bench.datasets.formats.plausibility import check_precision, check_units, check_up, strays
from bench.datasets.formats.ply import read_ply
from bench.datasets.formats.raw import RawScan
from bench.datasets.formats.surface import sampled_if_sparse
from bench.datasets.formats.text import read_text_scan
from bench.errors import UserError, unknown
from bench.files import reading
from bench.geometry.coordinates import METRES, Coordinates
from bench.geometry.scene import Scene

READERS: dict[str, Callable[[Path], RawScan]] = {
    ".ply": read_ply,
    ".pcd": formats.read_pcd,
    ".las": read_las,
    ".laz": read_las,
    ".e57": formats.read_e57,
    ".obj": formats.read_obj,
    ".glb": formats.read_glb,
    ".npy": formats.read_npy,
    **dict.fromkeys((".xyz", ".pts", ".txt", ".csv", ".asc"), read_text_scan),
}


@dataclass(frozen=True)
class ScanOptions:
    """What the user says of their files. What they leave unsaid is assumed, and then checked."""

    units: str | None = None
    up: str | None = None
    how_to_give: str = "--{} {}"
    """How the user would type an option's name and value."""

    def coordinates(self, path: Path) -> Coordinates:
        # glTF defines y as up.
        usual = "y" if path.suffix.lower() == ".glb" else "z"
        return Coordinates(self.units or "m", self.up or usual)


def read_scan(path: Path, options: ScanOptions = ScanOptions(), id: str | None = None) -> Scene:
    """Non-finite and stray points are dropped, and a sparse mesh is sampled. The notes say so."""
    coordinates, raw = options.coordinates(path), read_raw(path)
    points, colors, notes = coordinates.standard_points(raw.points), raw.colors, list(raw.notes)
    finite = np.isfinite(points).all(1)
    if not finite.any():
        raise UserError(f"{path} has no points{' that are finite' if len(finite) else ''}.")
    if not finite.all():
        notes.append(f"{np.count_nonzero(~finite):,} points that are not finite were dropped")
    if len(far := strays(points if finite.all() else points[finite])):
        finite[np.flatnonzero(finite)[far]] = False
        notes.append(f"{len(far):,} points over 10 km from the rest were dropped")
    check_precision(path, raw.points[finite.argmax()], METRES[coordinates.units])
    if options.units is None and raw.units not in (None, "m"):
        option = options.how_to_give.format("units", raw.units)
        raise UserError(f"The header of {path} says {raw.units}. Give `{option}`.")
    if options.units is None:
        check_units(path, points if finite.all() else points[finite], options.how_to_give)
    faces = None if raw.faces is None else raw.faces[finite[raw.faces].all(1)]
    if faces is not None and (sampled := sampled_if_sparse(points, colors, faces)):
        points, colors = sampled
        notes.append(f"its mesh is sparse, so {len(points):,} points were sampled on the surface")
    elif not finite.all():
        points, colors = points[finite], None if colors is None else colors[finite]
    with reading(path):
        scene = Scene.from_source(
            id or path.stem, points, colors, notes=tuple(f"{path}: {note}." for note in notes)
        )
    if options.up is None:
        check_up(path, scene.points, coordinates.up, options.how_to_give)
    return scene


def check_format(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the scan files, as in {path / '*.ply'}.")
    if path.suffix.lower() not in READERS:
        raise UserError(f"{path}: {unknown('scan format', path.suffix, READERS)}")
    with reading(path):
        if not path.stat().st_size:
            raise ValueError("it is empty")


def read_raw(path: Path) -> RawScan:
    check_format(path)
    with reading(path):
        try:
            raw = READERS[path.suffix.lower()](path)
        except UserError, OSError, ValueError, MemoryError:
            raise
        except Exception as error:
            # Several libraries, each with exceptions of its own for a damaged file.
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise ValueError(
                f"it is damaged, or not {path.suffix[1:].upper()} ({cause})"
            ) from error
        faces, count = raw.faces, len(raw.points)
        if raw.points.shape[1:] != (3,) or (faces is not None and faces.shape[1:] != (3,)):
            raise ValueError("a vertex or a face is cut short")
        if faces is not None and (faces.min(initial=0) < 0 or faces.max(initial=0) >= count):
            raise ValueError("a face names a vertex that is not there")
    return raw
