"""glTF and GLB scenes.

trimesh's loader is not used: it ignores `normalized`, sparse accessors and texture transforms,
which quantised files rely on, and gives zeros for what it cannot decode.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import limits
from bench.datasets.formats import gltf_schema as schema
from bench.datasets.formats.draco import decode_draco, draco_faces
from bench.datasets.formats.gltf_colors import BaseColors
from bench.datasets.formats.gltf_file import GltfFile
from bench.datasets.formats.raw import RawScan, joined

_MODES = schema.POINTS, schema.TRIANGLES, schema.TRIANGLE_STRIP, schema.TRIANGLE_FAN


def read_gltf(path: Path) -> RawScan:
    """All meshes and clouds of its scene as one scan, each moved by its node's transform."""
    file = GltfFile(path)
    document, colors = file.document, BaseColors(file)
    placed = list(_placed_meshes(document))
    drawn = {mesh: _drawn(document.meshes[mesh]) for mesh, _ in placed}
    positions = (each.attributes["POSITION"] for mesh, _ in placed for each in drawn[mesh])
    limits.check(sum(document.accessors[k].count for k in positions), limits.POINTS, "points")
    meshes = {mesh: [_read(file, each, colors) for each in own] for mesh, own in drawn.items()}
    parts = [
        replace(part, points=part.points @ matrix[:3, :3].T + matrix[:3, 3])
        for mesh, matrix in placed
        for part in meshes[mesh]
    ]
    # The format says metres, too, but many exporters write whatever unit they were given.
    return replace(joined(parts), notes=tuple(dict.fromkeys(colors.notes))[:3], up="y")


def _drawn(mesh: schema.Mesh) -> list[schema.Primitive]:
    """Its surfaces and clouds. Lines are annotations, such as the edges of boxes."""
    return [
        each for each in mesh.primitives if each.mode in _MODES and "POSITION" in each.attributes
    ]


def _placed_meshes(document: schema.Document) -> Iterator[tuple[int, np.ndarray]]:
    """Each use of a mesh in the default scene, with its 4 × 4 transform into the scene."""
    if document.scenes:
        roots = document.scenes[document.scene].nodes
    else:
        children = {child for node in document.nodes for child in node.children}
        roots = [k for k in range(len(document.nodes)) if k not in children]
    waiting, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
    while waiting:
        index, parent = waiting.pop()
        if index in seen:
            raise ValueError(f"its node {index} has two parents, or is its own ancestor")
        seen.add(index)
        node = document.nodes[index]
        matrix = parent @ _transform(node)
        waiting += [(child, matrix) for child in reversed(node.children)]
        if node.mesh is not None:
            yield node.mesh, matrix


def _transform(node: schema.Node) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    if node.matrix:
        return np.reshape(node.matrix, (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.rotation).as_matrix() * node.scale
    matrix[:3, 3] = node.translation
    return matrix


def _read(file: GltfFile, primitive: schema.Primitive, colors: BaseColors) -> RawScan:
    draco = primitive.extensions.draco
    decoded = decode_draco(bytes(file.view(draco.buffer_view))) if draco else None
    compressed = {each["unique_id"]: each["data"] for each in decoded.attributes} if decoded else {}

    def attribute(name: str) -> np.ndarray:
        index = primitive.attributes[name]
        if draco and name in draco.attributes:
            values = compressed[draco.attributes[name]]
        else:
            values = file.array(index)
        if values.dtype.kind == "f" or not file.document.accessors[index].normalized:
            return values
        return np.maximum(values / np.iinfo(values.dtype).max, -1)

    points = attribute("POSITION")
    color = colors.of(primitive, attribute, len(points))
    if points.shape[1] != 3 or (color is not None and color.shape != points.shape):
        raise ValueError("a primitive needs three coordinates, and any colour, for each vertex")
    if decoded:
        return RawScan(points, color, draco_faces(decoded))
    if primitive.indices is None:
        return RawScan(points, color, _triangles(np.arange(len(points)), primitive.mode))
    indices = file.array(primitive.indices).ravel()
    if indices.dtype.kind != "u" or (indices >= len(points)).any():
        raise ValueError("a face names a vertex that is not there")
    # Primitives may share one list of vertices, of which each colours only its own.
    used = np.zeros(len(points), bool)
    used[indices] = True
    faces = _triangles((np.cumsum(used) - 1)[indices], primitive.mode)
    return RawScan(points[used], None if color is None else color[used], faces)


def _triangles(indices: np.ndarray, mode: int) -> np.ndarray | None:
    if mode == schema.POINTS or len(indices) < 3:
        return None
    if mode == schema.TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    first = indices[:-2] if mode == schema.TRIANGLE_STRIP else np.full(len(indices) - 2, indices[0])
    return np.column_stack([first, indices[1:-1], indices[2:]])
