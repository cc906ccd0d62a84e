"""Files of boxes by scene: `gt.json` and `pred.json`, or a table with one box a row."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bench.digests import digest
from bench.errors import UserError
from bench.files import read_json, reading, write_json
from bench.geometry.coordinates import Coordinates, parse_rotation
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.formats.box_tables import read_table, write_table
from bench.metrics.formats.named_boxes import CENTRE_AND_SIZES, BoxFile, NamedBoxes

_TABLES = ".csv", ".tsv"
_FILE_LAYOUT = 'It needs "scenes", with an entry for each scene id, and may list its "classes".'
_BOX_LAYOUT = " A box is [cx, cy, cz, dx, dy, dz, yaw], with yaw 0 if axis-aligned."
# Unlike a tuple, a struct can be hidden from the garbage collector, which slows large files.
_JsonBox: Any = msgspec.defstruct(
    "Box",
    [(name, float) for name in "xyzlwhr"],
    array_like=True,
    forbid_unknown_fields=True,
    gc=False,
)


class _JsonScene(msgspec.Struct):
    boxes: list[_JsonBox]
    labels: list[Any]
    scores: list[float] | None = None
    uncertainty: dict[str, list[float]] = {}
    units: str | float | None = None
    up: str | None = None
    rotation: list[list[float]] | None = None


class _JsonFile(msgspec.Struct):
    scenes: dict[str, Any]
    """Converted one by one, because msgspec's messages leave out a dictionary's keys."""
    classes: list[str] | None = None
    units: str | float | None = None
    up: str | None = None
    thresholds: dict[str, float] | None = None


def read_boxes(path: Path) -> BoxFile:
    return read_table(path) if path.suffix.lower() in _TABLES else _read_json(path)


def write_boxes(file: BoxFile) -> None:
    if file.path.suffix.lower() in _TABLES:
        write_table(file)
        return
    head = {"classes": file.classes, "units": file.units, "up": file.up, **file.about}
    head["thresholds"] = file.thresholds
    if any(len(_like_degrees(scene)) for scene in file.scenes.values()):
        head["angles"] = "radians"
    scenes = {id: _as_json(scene, file.coordinates) for id, scene in file.scenes.items()}
    stated = {key: value for key, value in head.items() if value is not None}
    write_json(file.path, stated | {"scenes": scenes})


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
    scenes = {id: _as_json(scene, file.coordinates) for id, scene in file.scenes.items()}
    return digest(json.dumps([about, file.classes, file.units, file.up, scenes]))


def write_detections(path: Path, classes: Sequence[str], found: Mapping[str, Detections]) -> None:
    scenes = {id: NamedBoxes.of(each, classes) for id, each in found.items()}
    write_boxes(BoxFile(path, scenes, None, "m", "z"))


def _as_json(scene: NamedBoxes, usual: Coordinates) -> dict[str, Any]:
    content: dict[str, Any] = {"boxes": scene.boxes.tolist(), "labels": list(scene.names)}
    if scene.scores is not None:
        content["scores"] = scene.scores.tolist()
    if scene.uncertainty:
        content["uncertainty"] = {name: each.tolist() for name, each in scene.uncertainty.items()}
    if scene.storeys is not None:
        content["storeys"] = scene.storeys.tolist()
    own = scene.coordinates or usual
    if own.units != usual.units:
        content["units"] = own.units
    if own.rotation:
        content["rotation"] = own.rotation
    elif own.up != usual.up:
        content["up"] = own.up
    return content


def _read_json(path: Path) -> BoxFile:
    content = read_json(path)
    try:
        head = msgspec.convert(content, _JsonFile, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: {error}. {_FILE_LAYOUT}") from error
    if head.classes and len(set(head.classes)) < len(head.classes):
        raise UserError(f'{path} lists a name twice in "classes". Keep one.')
    scenes = {}
    for id, scene in head.scenes.items():
        try:
            scenes[id] = _from_json(msgspec.convert(scene, _JsonScene, strict=False), head)
        except (msgspec.ValidationError, ValueError) as error:
            hint = _BOX_LAYOUT if "$.boxes" in str(error) else ""
            raise UserError(f"{path}, scene {id!r}: {str(error).rstrip('.')}.{hint}") from error
    file = BoxFile(path, scenes, head.classes, head.units, head.up, thresholds=head.thresholds)
    with reading(path):
        _ = file.coordinates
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
    """The yaws that look like degrees. A detector's radians may run somewhat over a full turn."""
    yaws = scene.boxes[:, 6]
    beyond = yaws[np.abs(yaws) > 2 * np.pi]
    return beyond[(np.abs(beyond) > 4 * np.pi) | (beyond % 0.5 == 0)]


def _from_json(scene: _JsonScene, head: _JsonFile) -> NamedBoxes:
    numbers = chain.from_iterable(map(msgspec.structs.astuple, scene.boxes))
    boxes = np.fromiter(numbers, np.float64).reshape(-1, 7)
    if (negative := (boxes[:, 3:6] < 0).any(1)).any():
        raise ValueError(f"boxes[{negative.argmax()}] has a negative size. {CENTRE_AND_SIZES}")
    scores = None if scene.scores is None else np.array(scene.scores)
    uncertainty = {name: np.array(values) for name, values in scene.uncertainty.items()}
    own = None
    if scene.units is not None or scene.up or scene.rotation is not None:
        rotation = None if scene.rotation is None else parse_rotation(scene.rotation)
        units = next(each for each in (scene.units, head.units, "m") if each is not None)
        own = Coordinates(units, scene.up or head.up or "z", rotation)
    return NamedBoxes(boxes, scene.labels, scores, uncertainty, own)
