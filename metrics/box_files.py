"""`gt.json` and `pred.json`: boxes by scene, with class names as labels."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bench.errors import UserError, unknown
from bench.files import read_json, write_json
from bench.geometry.scene import Detections, GroundTruth

T = TypeVar("T")


def write_truths(path: Path, classes: Sequence[str], truths: Mapping[str, GroundTruth]) -> None:
    scenes = {id: _labelled_boxes(truth, classes) for id, truth in truths.items()}
    write_json(path, {"classes": list(classes), "scenes": scenes})


def write_detections(path: Path, classes: Sequence[str], found: Mapping[str, Detections]) -> None:
    scenes = {}
    for id, each in found.items():
        scenes[id] = _labelled_boxes(each, classes) | {"scores": each.scores.tolist()}
        if each.uncertainty:
            scenes[id]["uncertainty"] = {name: v.tolist() for name, v in each.uncertainty.items()}
    write_json(path, {"scenes": scenes})


def read_truths(path: Path) -> tuple[list[str], dict[str, GroundTruth]]:
    content = read_json(path)
    classes = content.get("classes") if isinstance(content, dict) else None
    if not isinstance(classes, list) or not all(isinstance(name, str) for name in classes):
        raise UserError(f'{path} is not ground truth: it needs "classes", a list of names.')
    if len(set(classes)) < len(classes):
        raise UserError(f'{path} lists a name twice in "classes". Keep one.')
    return classes, _read_scenes(
        path, content, lambda scene: GroundTruth(_boxes(scene), _labels(scene, classes))
    )


def read_detections(path: Path, classes: Sequence[str]) -> dict[str, Detections]:
    return _read_scenes(
        path,
        read_json(path),
        lambda scene: Detections(_boxes(scene), _labels(scene, classes), _numbers(scene, "scores")),
    )


def _labelled_boxes(objects: GroundTruth | Detections, classes: Sequence[str]) -> dict[str, Any]:
    return {
        "boxes": objects.boxes.tolist(),
        "labels": [classes[k] for k in objects.labels.tolist()],
    }


def _read_scenes(path: Path, content: Any, parse: Callable[[Any], T]) -> dict[str, T]:
    if not isinstance(content, dict) or not isinstance(content.get("scenes"), dict):
        raise UserError(f'{path} needs "scenes", an object with one entry for each scene id.')
    scenes = {}
    for id, scene in content["scenes"].items():
        try:
            scenes[id] = parse(scene)
        except ValueError as error:
            raise UserError(f"{path}, scene {id!r}: {str(error).rstrip('.')}.") from error
    return scenes


def _list(scene: Any, key: str) -> list[Any]:
    if not isinstance(scene, dict) or not isinstance(scene.get(key), list):
        raise ValueError(f'it needs "{key}", a list with one entry for each box')
    return scene[key]


def _numbers(scene: Any, key: str) -> np.ndarray:
    values = _list(scene, key)
    try:
        return np.array(values, np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f'"{key}" must hold only numbers ({error})') from error


def _boxes(scene: Any) -> np.ndarray:
    for k, box in enumerate(_list(scene, "boxes")):
        if type(box) is not list or len(box) != 7:
            raise ValueError(
                f"boxes[{k}] must be [cx, cy, cz, dx, dy, dz, yaw], with yaw 0 if axis-aligned"
            )
    return _numbers(scene, "boxes")


def _labels(scene: Any, classes: Sequence[str]) -> np.ndarray:
    indices, names = {name: k for k, name in enumerate(classes)}, _list(scene, "labels")
    try:
        return np.array([indices[name] for name in names], np.int64)
    except (KeyError, TypeError):
        stranger = next(name for name in names if name not in classes)
        raise ValueError(unknown("class name", stranger, classes)) from None
