"""A raw scan as a scene in metres with z up."""

import numpy as np

from bench.datasets.formats.plausibility import check_precision, strays
from bench.datasets.formats.raw import RawScan
from bench.datasets.formats.surface import sampled_if_sparse
from bench.errors import InvalidData, UserError
from bench.geometry.coordinates import Coordinates
from bench.geometry.scene import Scene


def scene_of(raw: RawScan, coordinates: Coordinates, source: str, id: str = "scan") -> Scene:
    """Non-finite and stray points are dropped, and a sparse mesh is sampled. The notes say so."""
    points, colors, notes = coordinates.standard_points(raw.points), raw.colors, list(raw.notes)
    finite = np.isfinite(points).all(1)
    if not finite.any():
        raise UserError(f"{source} has no points{' that are finite' if len(finite) else ''}.")
    if not finite.all():
        notes.append(f"{np.count_nonzero(~finite):,} points that are not finite were dropped")
    if len(far := strays(points if finite.all() else points[finite])):
        finite[np.flatnonzero(finite)[far]] = False
        notes.append(f"{len(far):,} points over 10 km from the rest were dropped")
    check_precision(source, raw.points[finite.argmax()], coordinates.metres)
    faces = None if raw.faces is None else raw.faces[finite[raw.faces].all(1)]
    if faces is not None and (sampled := sampled_if_sparse(points, colors, faces)):
        points, colors = sampled
        notes.append(f"its mesh is sparse, so {len(points):,} points were sampled on the surface")
    elif not finite.all():
        points, colors = points[finite], None if colors is None else colors[finite]
    try:
        return Scene.from_source(
            id, points, colors, notes=tuple(f"{source}: {note}." for note in notes)
        )
    except InvalidData as error:
        raise UserError(f"Cannot read {source}: {error}.") from error
