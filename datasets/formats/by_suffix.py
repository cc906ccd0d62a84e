"""The scan formats that libraries read. Each reader raises whatever its library does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench import limits
from bench.datasets.formats.colors import any_colors, unit_colors
from bench.datasets.formats.las import read_las
from bench.datasets.formats.ply import read_ply
from bench.datasets.formats.raw import (
    RawScan,
    as_integers_if_whole,
    check_first_column,
    extra,
    from_named,
    joined,
    unnamed_color_columns,
)
from bench.datasets.formats.text import read_text_scan
from bench.errors import UserError, unknown
from bench.files import reading
from bench.files.tables import read_numbers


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


def read_glb(path: Path) -> RawScan:
    """All meshes and clouds of the file as one scan, each moved by its node's transform."""
    import trimesh

    parts = []
    model: Any = trimesh.load_scene(path, process=False)
    for node in model.graph.nodes_geometry:
        matrix, name = model.graph[node]
        part = model.geometry[name]
        visual, count = part.visual, len(part.vertices)
        if visual.kind == "texture":
            own = visual.vertex_attributes.get("color")
        else:
            own = visual.vertex_colors if visual.kind and len(visual.vertex_colors) else None
        colors = (
            _material_colors(visual, count) if own is None else any_colors(np.asarray(own)[:, :3])
        )
        points = trimesh.transform_points(part.vertices, matrix)
        parts.append(RawScan(points, colors, getattr(part, "faces", None)))
    return joined(parts)


def _material_colors(visual: Any, count: int) -> np.ndarray | None:
    """The texture at each vertex, else the material's own colour."""
    material = getattr(visual, "material", None)
    # trimesh stands in a nameless grey material where a file has none.
    if material is None or getattr(material, "kwargs", None) == {}:
        return None
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is not None and visual.uv is not None:
        from trimesh.visual.color import uv_to_color

        return unit_colors(uv_to_color(visual.uv, image)[:, :3])
    plain = getattr(material, "diffuse", getattr(material, "baseColorFactor", None))
    return None if plain is None else unit_colors(np.tile(plain[:3], (count, 1)))


def read_npy(path: Path) -> RawScan:
    array = np.lib.format.open_memmap(path, "r")
    limits.check(array.size if array.dtype.names else len(array), limits.POINTS, "points")
    if array.dtype.names:
        return from_named(array.ravel(), array.dtype.names)
    if array.ndim != 2 or not 3 <= array.shape[1] <= 64 or array.dtype.kind not in "fiu":
        raise ValueError(
            f"it must hold a row of numbers for each point, not {array.dtype} {array.shape}"
        )
    remedy = "Save x, y, z and the colour alone"
    check_first_column(array, remedy)
    color = unnamed_color_columns(array, remedy)
    return RawScan(np.array(array[:, :3]), any_colors(array[:, color]) if color else None)


def read_e57(path: Path) -> RawScan:
    """All of its scans, each moved by its pose."""
    pye57 = extra("pye57", "e57", path)

    class Wide(pye57.E57):  # type: ignore[name-defined]
        def make_buffer(self, field: str, capacity: int, *_: Any, **__: Any) -> Any:
            """pye57's own buffers hold only eight bits of colour."""
            array = np.empty(capacity, np.float64)
            return array, pye57.libe57.SourceDestBuffer(
                self.image_file, field, array, capacity, True, True
            )

    parts = []
    with Wide(str(path)) as file:
        counts = (file.get_header(k).point_count for k in range(file.scan_count))
        limits.check(sum(counts), limits.POINTS, "points")
        for k in range(file.scan_count):
            fields = file.read_scan(k, colors=True, ignore_missing_fields=True)
            colors = None
            if "colorRed" in fields:
                colors = np.column_stack([fields[f"color{c}"] for c in ("Red", "Green", "Blue")])
                colors = any_colors(as_integers_if_whole(colors))
            parts.append(RawScan(np.column_stack([fields[f"cartesian{a}"] for a in "XYZ"]), colors))
    return joined(parts)


def read_pcd(path: Path) -> RawScan:
    open3d = extra("open3d", "open3d", path)
    exact = _pcd_text_positions(path)
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        cloud = open3d.t.io.read_point_cloud(str(path), format="pcd").point
    if "positions" not in cloud:
        raise ValueError("its points are missing or cut short")
    colors = any_colors(cloud.colors.numpy()) if "colors" in cloud else None
    return RawScan(cloud.positions.numpy().copy() if exact is None else exact, colors)


def _pcd_text_positions(path: Path) -> np.ndarray | None:
    """Open3D rounds text to its declared type, and fills missing rows with what is in memory."""
    header = {}
    # What follows the header may be binary.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):  # noqa: B007
            key, *values = line.split() or [""]
            header[key] = values
            if key == "DATA":
                break
        limits.check(announced := int(header["POINTS"][0]), limits.POINTS, "points")
        if header["DATA"] != ["ascii"]:
            return None
        ends = np.cumsum(list(map(int, header.get("COUNT", [1] * len(header["FIELDS"])))))
        rows = read_numbers(file, int(ends[-1]), first_line=number + 1)
    if len(rows) != announced:
        raise ValueError(f"it announces {announced} points but has {len(rows)}")
    return rows[:, [ends[header["FIELDS"].index(axis)] - 1 for axis in "xyz"]]


READERS: dict[str, Callable[[Path], RawScan]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".las": read_las,
    ".laz": read_las,
    ".e57": read_e57,
    ".obj": read_obj,
    ".glb": read_glb,
    ".npy": read_npy,
    **dict.fromkeys((".xyz", ".pts", ".txt", ".csv", ".asc"), read_text_scan),
}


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
