"""One reader for each binary or structured scan format. Each raises whatever its library does."""

from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.colors import any_colors, unit_colors
from bench.datasets.scans.raw import RawScan, extra, from_named, joined, unnamed_color_columns


def read_ply(path: Path) -> RawScan:
    from trimesh.exchange.ply import load_ply
    from trimesh.geometry import triangulate_quads

    with path.open("rb") as file:
        loaded = load_ply(file, fix_texture=False, skip_materials=True)
    elements = loaded["metadata"]["_ply_raw"]
    if not elements["vertex"]["length"]:
        return RawScan(np.zeros((0, 3)))
    scan = from_named(elements["vertex"]["data"], list(elements["vertex"]["properties"]))
    faces = loaded.get("faces")
    for name, found in ("vertex", scan.points), ("face", () if faces is None else faces):
        if len(found) < (announced := elements.get(name, {}).get("length", 0)):
            raise ValueError(f"it announces {announced} {name} rows but has {len(found)}")
    return RawScan(scan.points, scan.colors, None if faces is None else triangulate_quads(faces))


def read_model(path: Path) -> RawScan:
    """OBJ or GLB, with every part in its place. A texture gives the colours of its vertices."""
    import trimesh

    parts = []
    model: Any = trimesh.load_scene(path, process=False)
    for node in model.graph.nodes_geometry:
        matrix, name = model.graph[node]
        part = model.geometry[name]
        points = trimesh.transform_points(part.vertices, matrix)
        parts.append(RawScan(points, _vertex_colors(part), getattr(part, "faces", None)))
    return joined(parts)


def _vertex_colors(part: Any) -> np.ndarray | None:
    visual = getattr(part, "visual", None)
    if visual is None or visual.kind is None:
        return None
    colors = np.asarray((visual.to_color() if visual.kind == "texture" else visual).vertex_colors)
    if not colors.size:
        return None
    return unit_colors(np.broadcast_to(colors[..., :3], part.vertices.shape))


def read_npy(path: Path) -> RawScan:
    array = np.lib.format.open_memmap(path, "r")
    if array.dtype.names:
        return from_named(array.ravel(), array.dtype.names)
    if (
        array.ndim != 2
        or array.shape[1] < 3
        or array.shape[1] > 64
        or array.dtype.kind not in "fiu"
    ):
        raise ValueError(
            f"it must hold a row of numbers for each point, not {array.dtype} {array.shape}"
        )
    color = unnamed_color_columns(array, "Save x, y, z and the colour alone")
    return RawScan(np.array(array[:, :3]), any_colors(array[:, color]) if color else None)


def read_las(path: Path) -> RawScan:
    laspy = extra("laspy", "las", path)
    if path.suffix.lower() == ".laz":
        extra("lazrs", "las", path)
    cloud = laspy.read(path)
    if len(cloud.points) != (announced := laspy.open(path).header.point_count):
        raise ValueError(f"it announces {announced} points but has {len(cloud.points)}")
    has_color = "red" in cloud.point_format.dimension_names
    colors = np.column_stack([cloud.red, cloud.green, cloud.blue]) if has_color else None
    # Many formats have colour fields whether or not anything fills them.
    return RawScan(cloud.xyz, any_colors(colors) if colors is not None and colors.any() else None)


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
        for k in range(file.scan_count):
            fields = file.read_scan(k, colors=True, ignore_missing_fields=True)
            colors = None
            if "colorRed" in fields:
                colors = np.column_stack([fields[f"color{c}"] for c in ("Red", "Green", "Blue")])
                colors = any_colors(colors.astype(np.int64) if (colors % 1 == 0).all() else colors)
            parts.append(RawScan(np.column_stack([fields[f"cartesian{a}"] for a in "XYZ"]), colors))
    return joined(parts)


def read_pcd(path: Path) -> RawScan:
    open3d = extra("open3d", "open3d", path)
    with path.open("rb") as file:
        header = {}
        for line in file:
            key, *values = line.split() or [b""]
            header[key] = values
            if key == b"DATA":
                break
        # Open3D fills the missing rows of a short text file with whatever was in memory.
        if header[b"DATA"] == [b"ascii"]:
            width = sum(map(int, header.get(b"COUNT", [1] * len(header[b"FIELDS"]))))
            rows = sum(len(line.split()) == width for line in file)
            if rows != (announced := int(header[b"POINTS"][0])):
                raise ValueError(f"it announces {announced} points but has {rows}")
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        cloud = open3d.t.io.read_point_cloud(str(path), format="pcd").point
    if "positions" not in cloud:
        raise ValueError("its points are missing or cut short")
    colors = any_colors(cloud.colors.numpy()) if "colors" in cloud else None
    return RawScan(cloud.positions.numpy().copy(), colors)
