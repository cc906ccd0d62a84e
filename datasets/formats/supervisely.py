"""Supervisely's point cloud annotations: objects have a class, and their figures a geometry."""

import logging
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from bench.datasets.formats.cuboids import Cuboid, Vector, upright_boxes
from bench.metrics.formats.named_boxes import NamedBoxes

log = logging.getLogger(__name__)

_CUBOID = "cuboid_3d"


class _Object(Struct, rename="camel"):
    key: str
    class_title: str


class _Figure(Struct, rename="camel"):
    object_key: str
    geometry_type: str
    geometry: dict[str, Any]


class _Annotation(Struct):
    objects: list[_Object]
    figures: list[_Figure]


class _Geometry(Struct):
    position: Vector
    dimensions: Vector
    rotation: Vector


def is_supervisely(content: object) -> bool:
    return isinstance(content, dict) and "figures" in content


def supervisely_boxes(content: object, path: Path) -> NamedBoxes:
    """The cuboids. They face along their own y axis, which makes no difference to their shape."""
    annotation, cuboids = convert(content, _Annotation), []
    classes = {each.key: each.class_title for each in annotation.objects}
    for number, figure in enumerate(annotation.figures, 1):
        if figure.object_key not in classes:
            raise ValueError(f"the objectKey of figure {number} is not the key of any object")
        if figure.geometry_type == _CUBOID:
            box = convert(figure.geometry, _Geometry, strict=False)
            name = classes[figure.object_key]
            cuboids.append(Cuboid(name, box.position, box.dimensions, box.rotation))
    boxes = upright_boxes(cuboids)
    if others := sorted({each.geometry_type for each in annotation.figures} - {_CUBOID}):
        log.warning(f"{path}: figures that are not {_CUBOID} are left out: {', '.join(others)}.")
    return boxes
