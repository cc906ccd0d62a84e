"""Any scan file as a scene in metres with z up."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.datasets.formats.by_suffix import read_raw
from bench.datasets.formats.plausibility import check_precision, check_units, check_up, strays
from bench.datasets.formats.surface import sampled_if_sparse
from bench.errors import UserError
from bench.files import reading
from bench.geometry.coordinates import METRES, Coordinates
from bench.geometry.scene import Scene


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
