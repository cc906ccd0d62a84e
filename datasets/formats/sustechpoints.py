"""The JSON files of the annotation tool SUSTechPOINTS."""

from msgspec import Struct, convert

from bench.datasets.formats.cuboids import Cuboid, Vector, upright_boxes
from bench.metrics.formats.named_boxes import NamedBoxes


class _Psr(Struct):
    position: Vector
    scale: Vector
    rotation: Vector


class _Object(Struct):
    obj_type: str
    psr: _Psr


def is_sustechpoints(content: object) -> bool:
    if not isinstance(content, list):
        return False
    return not content or any(isinstance(each, dict) and "psr" in each for each in content)


def sustechpoints_boxes(content: object) -> NamedBoxes:
    objects = convert(content, list[_Object], strict=False)
    return upright_boxes(
        [Cuboid(o.obj_type, o.psr.position, o.psr.scale, o.psr.rotation) for o in objects]
    )
