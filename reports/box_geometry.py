"""Boxes as geometry for other programs: frames of thin bars, in a GLB, OBJ or PLY file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from bench.reports.pages import PALETTE

# Of the median box's diagonal, since the scan's unit may be any.
_THICKNESS = 0.012
_LONGEST_NAME = 48

_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_EDGES = np.array([each for each in product((-1, 0, 1), repeat=3) if each.count(0) == 1])
"""The middle of each edge of the cube of `_CORNERS`."""
_QUADS = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)
_BAR_FACES = np.vstack([_QUADS[:, [0, 1, 2]], _QUADS[:, [0, 2, 3]]])
_FACES = np.vstack([_BAR_FACES + len(_CORNERS) * k for k in range(len(_EDGES))])
_VERTICES = len(_EDGES) * len(_CORNERS)


@dataclass(frozen=True, eq=False)
class _Frame:
    name: str
    vertices: np.ndarray
    """(96, 3), of which `_FACES` makes twelve bars."""
    color: np.ndarray
    """(3,) 8-bit sRGB."""


def write_geometry(
    path: Path, corners: np.ndarray, names: Sequence[str], classes: Sequence[str]
) -> None:
    """Writes a frame for each box, in the format of the suffix, which is one of `WRITERS`.

    `corners` is (K, 8, 3) in the order of `geometry.boxes.corners`, and is written with no change
    of axes or unit. A box has the colour of its name's place in `classes`.
    """
    diagonals = np.linalg.norm(corners[:, 7] - corners[:, 0], axis=1)
    thickness = _THICKNESS * float(np.median(diagonals)) if len(corners) else 0
    frames, counts = [], Counter[str]()
    for own, name in zip(corners, names, strict=True):
        # Anything else could end a line of an OBJ file, or begin a comment.
        plain = re.sub(r"[^\w-]+", "_", name)[:_LONGEST_NAME]
        counts[plain] += 1
        color = list(bytes.fromhex(PALETTE[classes.index(name) % len(PALETTE)][1:]))
        frames.append(_Frame(f"{plain}_{counts[plain]}", _bars(own, thickness), np.array(color)))
    path.write_bytes(WRITERS[path.suffix.lower()](frames))


def _bars(corners: np.ndarray, thickness: float) -> np.ndarray:
    edges = corners[[4, 2, 1]] - corners[0]
    # The nearest orthogonal matrix gives a flat box its third axis too.
    left, _, right = np.linalg.svd(edges)
    axes = left @ right
    # In a mirrored box, the faces would point inwards.
    axes[2] *= np.sign(np.linalg.det(axes))
    along = _EDGES[:, None] + (_EDGES[:, None] == 0) * _CORNERS
    offsets = along * np.linalg.norm(edges, axis=1) / 2 + _CORNERS * thickness / 2
    return corners.mean(0) + offsets.reshape(-1, 3) @ axes


def _glb(frames: Sequence[_Frame]) -> bytes:
    import trimesh
    from trimesh.exchange.gltf import export_glb
    from trimesh.visual import TextureVisuals
    from trimesh.visual.color import srgb_to_linear
    from trimesh.visual.material import PBRMaterial

    scene = trimesh.Scene()
    for frame in frames:
        # glTF's vertices are float32, but a node's place is text, which keeps map coordinates.
        centre, color = frame.vertices.mean(0), srgb_to_linear(frame.color / 255)
        material = PBRMaterial(baseColorFactor=[*color, 1.0], metallicFactor=0.0)
        visual = TextureVisuals(material=material)
        mesh = trimesh.Trimesh(frame.vertices - centre, _FACES, visual=visual, process=False)
        place = trimesh.transformations.translation_matrix(centre)
        scene.add_geometry(mesh, frame.name, frame.name, transform=place)
    return export_glb(scene)


def _obj(frames: Sequence[_Frame]) -> bytes:
    """Colours are the vertices', since materials would need a second file."""
    lines = []
    for k, frame in enumerate(frames):
        color = " ".join(f"{each:.4f}" for each in frame.color / 255)
        lines.append(f"o {frame.name}\n")
        lines += [f"v {x:.6f} {y:.6f} {z:.6f} {color}\n" for x, y, z in frame.vertices]
        lines += [f"f {a} {b} {c}\n" for a, b, c in _FACES + k * _VERTICES + 1]
    return "".join(lines).encode()


def _ply(frames: Sequence[_Frame]) -> bytes:
    """One mesh, in doubles. trimesh would write float32."""
    vertices = np.zeros((len(frames), _VERTICES), [("point", "<f8", 3), ("color", "u1", 3)])
    faces = np.zeros((len(frames), len(_FACES)), [("count", "u1"), ("indices", "<i4", 3)])
    for k, frame in enumerate(frames):
        vertices[k]["point"], vertices[k]["color"] = frame.vertices, frame.color
        faces[k]["count"], faces[k]["indices"] = 3, _FACES + k * _VERTICES
    header = (
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {vertices.size}",
        *(f"property double {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        f"element face {faces.size}",
        "property list uchar int vertex_indices",
        "end_header\n",
    )
    return "\n".join(header).encode() + vertices.tobytes() + faces.tobytes()


WRITERS = {".glb": _glb, ".obj": _obj, ".ply": _ply}
