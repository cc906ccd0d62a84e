"""The JSON files of the annotation tool labelCloud, which hold centroids or vertices."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, ValidationError, convert
from msgspec.structs import astuple

from bench.datasets.formats.cuboids import Cuboid, Vector, upright_boxes
from bench.errors import UserError, unknown
from bench.files import read_json, reading
from bench.geometry.boxes import corners
from bench.metrics.formats.named_boxes import NamedBoxes

CLASSES_FILE = "_classes.json"
RADIANS_PER_UNIT = {"centroid_abs": np.pi / 180, "centroid_rel": 1.0}
KITTI_FORMATS = "kitti", "kitti_untransformed"
VERTEX_ORDER = [0, 2, 6, 4, 1, 3, 7, 5]
"""labelCloud's vertices as indices into `corners`."""

_FORMATS = *RADIANS_PER_UNIT, "vertices", *KITTI_FORMATS
# labelCloud rounds its angles, to as few as two decimals.
_HALF_TURN = 3.1421
# Of a box's diagonal. A tilt of one degree moves a vertex by less.
_VERTEX_TOLERANCE = 0.01

type _Point = tuple[float, float, float]


class _Dimensions(Struct):
    length: float
    width: float
    height: float


class _Centroid(Struct):
    name: str
    centroid: Vector
    dimensions: _Dimensions
    rotations: Vector


class _Vertices(Struct):
    name: str
    vertices: list[_Point]


class _File[T](Struct):
    objects: list[T]


def is_labelcloud(content: Any) -> bool:
    if not isinstance(content, dict) or "figures" in content:
        return False
    return content.get("objects") == [] or _has(content, "centroid") or _has(content, "vertices")


def stated_format(folder: Path) -> str | None:
    """The `format` in the `_classes.json` of a folder of labels, if there is one."""
    if not (path := folder / CLASSES_FILE).exists():
        return None
    with reading(path, ValidationError):
        stated = convert(read_json(path), dict[str, Any]).get("format")
    if stated not in (None, *_FORMATS):
        raise UserError(f"{path}: {unknown('format', stated, _FORMATS)}")
    return stated


def read_labelcloud(contents: Mapping[Path, Any]) -> dict[Path, NamedBoxes]:
    """The boxes of parsed files. Those of one folder share the unit of their angles."""
    boxes = {}
    for folder in dict.fromkeys(path.parent for path in contents):
        own = {path: content for path, content in contents.items() if path.parent == folder}
        unit = RADIANS_PER_UNIT[centroid_format(folder, own)]
        for path, content in own.items():
            with reading(path, ValidationError):
                if _has(content, "centroid"):
                    boxes[path] = upright_boxes(_cuboids(content), unit)
                else:
                    boxes[path] = _from_vertices(content)
    return boxes


def centroid_format(folder: Path, contents: Mapping[Path, Any]) -> str:
    """Whether the angles in these files of `folder` are degrees or radians, as a format's name.

    Where `_classes.json` does not say, the values may: labelCloud writes degrees from 0 to 360,
    and radians from −π to π.
    """
    angles = [0.0]
    for path, content in contents.items():
        with reading(path, ValidationError):
            cuboids = _cuboids(content) if _has(content, "centroid") else ()
        angles += [angle for each in cuboids for angle in astuple(each.rotation)]
    stated, largest = stated_format(folder), max(map(abs, angles))
    if stated == "centroid_rel" and largest > 2 * _HALF_TURN:
        raise UserError(
            f"{folder / CLASSES_FILE} says centroid_rel, which is radians, but its labels have an "
            f'angle of {largest:g}. If they are in degrees, change its "format" to "centroid_abs".'
        )
    if stated in RADIANS_PER_UNIT:
        return stated
    if largest == 0 or largest > _HALF_TURN:
        return "centroid_abs"
    if min(angles) < 0:
        return "centroid_rel"
    raise UserError(
        f"The angles of labelCloud's files in {folder} are from 0 to {largest:g}, which may be "
        f'radians or degrees. Say which in {folder / CLASSES_FILE}: {{"format": "centroid_rel"}} '
        'for radians, as in a new project, or {"format": "centroid_abs"} for degrees.'
    )


def _has(content: dict[str, Any], key: str) -> bool:
    objects = content.get("objects")
    return isinstance(objects, list) and any(isinstance(o, dict) and key in o for o in objects)


def _cuboids(content: object) -> list[Cuboid]:
    return [
        Cuboid(each.name, each.centroid, Vector(*astuple(each.dimensions)), each.rotations)
        for each in convert(content, _File[_Centroid], strict=False).objects
    ]


def _from_vertices(content: object) -> NamedBoxes:
    objects = convert(content, _File[_Vertices], strict=False).objects
    for number, each in enumerate(objects, 1):
        if len(each.vertices) != 8 or not np.isfinite(each.vertices).all():
            raise ValueError(f"object {number} needs eight vertices of finite numbers")
    vertices = np.reshape([each.vertices for each in objects], (-1, 8, 3))
    edges = vertices[:, [3, 1, 4]] - vertices[:, :1]
    sizes, yaws = np.linalg.norm(edges, axis=2), np.arctan2(edges[:, 0, 1], edges[:, 0, 0])
    boxes = np.column_stack([vertices.mean(1), sizes, yaws])
    errors = np.abs(corners(boxes)[:, VERTEX_ORDER] - vertices).max((1, 2))
    if (wrong := errors > _VERTEX_TOLERANCE * np.linalg.norm(sizes, axis=1)).any():
        raise ValueError(
            f"object {wrong.argmax() + 1} is tilted, or its vertices are not a box's in "
            "labelCloud's order. Boxes can only turn about z"
        )
    return NamedBoxes(boxes, [each.name for each in objects])
