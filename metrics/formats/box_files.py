"""Files of boxes by scene: `gt.json` and `pred.json`, or a table with one box a row."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.digests import digest
from bench.errors import UserError
from bench.files import read_json, reading, write_json
from bench.geometry.scene import Detections, GroundTruth, shaped
from bench.metrics.formats.box_tables import read_table, write_table
from bench.metrics.formats.named_boxes import CENTRE_AND_SIZES, BoxFile, NamedBoxes

_TABLES = ".csv", ".tsv"


def read_boxes(path: Path) -> BoxFile:
    file = read_table(path) if path.suffix.lower() in _TABLES else _read_json(path)
    with reading(path):
        _ = file.coordinates
    return file


def write_boxes(file: BoxFile) -> None:
    if file.path.suffix.lower() in _TABLES:
        write_table(file)
        return
    head = {"classes": file.classes, "units": file.units, "up": file.up, **file.about}
    if any(len(_like_degrees(scene)) for scene in file.scenes.values()):
        head["angles"] = "radians"
    scenes = {id: _as_json(scene) for id, scene in file.scenes.items()}
    write_json(
        file.path,
        {key: value for key, value in head.items() if value is not None} | {"scenes": scenes},
    )


def write_truths(
    path: Path,
    classes: Sequence[str],
    truths: Mapping[str, GroundTruth],
    about: Mapping[str, Any] | None = None,
) -> None:
    scenes = {id: NamedBoxes.of(truth, classes) for id, truth in truths.items()}
    file = BoxFile(path, scenes, list(classes), "m", "z", about or {})
    write_boxes(replace(file, about={**about, "digest": _seal(file)}) if about else file)


def _seal(file: BoxFile) -> str:
    """Changes with any edit, after which the file no longer has the protocol that it states."""
    about = [file.about.get(key) for key in ("protocol", "subsets")]
    scenes = {id: _as_json(scene) for id, scene in file.scenes.items()}
    return digest(json.dumps([about, file.classes, file.units, file.up, scenes]))


def write_detections(path: Path, classes: Sequence[str], found: Mapping[str, Detections]) -> None:
    scenes = {id: NamedBoxes.of(each, classes) for id, each in found.items()}
    write_boxes(BoxFile(path, scenes, None, "m", "z"))


def _as_json(scene: NamedBoxes) -> dict[str, Any]:
    content: dict[str, Any] = {"boxes": scene.boxes.tolist(), "labels": list(scene.names)}
    if scene.scores is not None:
        content["scores"] = scene.scores.tolist()
    if scene.uncertainty:
        content["uncertainty"] = {name: each.tolist() for name, each in scene.uncertainty.items()}
    return content


def _read_json(path: Path) -> BoxFile:
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("scenes"), dict):
        raise UserError(f'{path} needs "scenes", an object with one entry for each scene id.')
    if (classes := content.get("classes")) is not None:
        if not isinstance(classes, list) or not all(isinstance(name, str) for name in classes):
            raise UserError(f'{path} needs "classes" to be a list of names.')
        if len(set(classes)) < len(classes):
            raise UserError(f'{path} lists a name twice in "classes". Keep one.')
    scenes = {}
    for id, scene in content["scenes"].items():
        try:
            scenes[id] = _from_json(scene)
        except ValueError as error:
            raise UserError(f"{path}, scene {id!r}: {str(error).rstrip('.')}.") from error
    file = BoxFile(path, scenes, classes, content.get("units"), content.get("up"))
    sealed = replace(file, about={key: content.get(key) for key in ("protocol", "subsets")})
    if "digest" in content and content["digest"] == _seal(sealed):
        return sealed
    return replace(file, scenes=_in_radians(file, content.get("angles")))


def _in_radians(file: BoxFile, angles: object) -> Mapping[str, NamedBoxes]:
    if angles == "degrees":
        factors = np.array([1] * 6 + [np.pi / 180])
        return {id: replace(each, boxes=each.boxes * factors) for id, each in file.scenes.items()}
    if angles not in (None, "radians"):
        raise UserError(f'{file.path} needs "angles" to be "radians" or "degrees".')
    # A run's own files are in radians, whatever its method predicted.
    if not (angles or file.path.with_name("matches.npz").exists()):
        for id, scene in file.scenes.items():
            if len(yaws := _like_degrees(scene)):
                raise UserError(
                    f"{file.path}, scene {id!r}: a yaw of {yaws[0]:g} is not in radians. For "
                    'degrees, add "angles": "degrees" beside "scenes", and otherwise "angles": '
                    '"radians".'
                )
    return file.scenes


def _like_degrees(scene: NamedBoxes) -> np.ndarray:
    """Those of its yaws. A detector's radians often run somewhat over a full turn."""
    yaws = scene.boxes[:, 6]
    beyond = yaws[np.abs(yaws) > 2 * np.pi]
    return beyond[(np.abs(beyond) > 4 * np.pi) | (beyond % 0.5 == 0)]


def _from_json(scene: Any) -> NamedBoxes:
    for k, box in enumerate(_list(scene, "boxes")):
        if type(box) is not list or len(box) != 7:
            raise ValueError(
                f"boxes[{k}] must be [cx, cy, cz, dx, dy, dz, yaw], with yaw 0 if axis-aligned"
            )
    if not isinstance(kinds := scene.get("uncertainty", {}), dict):
        raise ValueError('"uncertainty" must be an object of named lists')
    scores = _numbers(scene, "scores") if "scores" in scene else None
    uncertainty = {name: _numbers(kinds, name) for name in kinds}
    boxes = shaped(_numbers(scene, "boxes"), (None, 7), "boxes")
    if boxes[:, 3:6].min(initial=0) < 0:
        row = boxes[:, 3:6].min(1).argmin()
        raise ValueError(f"boxes[{row}] has a negative size. {CENTRE_AND_SIZES}")
    return NamedBoxes(boxes, _list(scene, "labels"), scores, uncertainty)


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
