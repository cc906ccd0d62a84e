"""OBJ meshes, with the colours of their materials."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.formats.colors import any_colors, unit_colors
from bench.datasets.formats.raw import RawScan, joined


def read_obj(path: Path) -> RawScan:
    from trimesh.exchange.obj import load_obj
    from trimesh.geometry import triangulate_quads
    from trimesh.resolvers import FilePathResolver

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            loaded = load_obj(file, FilePathResolver(str(path)))
        except ValueError as error:
            raise ValueError(
                f"each `v` line needs numbers, and each `f` line whole numbers ({error})"
            ) from error
    parts = []
    for part in loaded["geometry"].values() if "geometry" in loaded else [loaded]:
        points, faces, own = part["vertices"], part.get("faces"), part.get("vertex_colors")
        colors = (
            _material_colors(part.get("visual"), len(points)) if own is None else any_colors(own)
        )
        parts.append(RawScan(points, colors, None if faces is None else triangulate_quads(faces)))
    return joined(parts)


def _material_colors(visual: Any, count: int) -> np.ndarray | None:
    """The texture at each vertex, else the material's own colour."""
    material = getattr(visual, "material", None)
    # trimesh stands in a nameless grey material where a file has none.
    if material is None or getattr(material, "kwargs", None) == {}:
        return None
    image = getattr(material, "image", None)
    if image is not None and visual.uv is not None:
        from trimesh.visual.color import uv_to_color

        return unit_colors(uv_to_color(visual.uv, image)[:, :3])
    plain = getattr(material, "diffuse", None)
    return None if plain is None else unit_colors(np.tile(plain[:3], (count, 1)))
