"""Writes scans and their detections as a labelCloud project, in which to correct them."""

import colorsys
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, ValidationError, convert

from bench.datasets.formats.by_suffix import READERS
from bench.datasets.formats.folder_files import find_files
from bench.datasets.formats.labelcloud import (
    CLASSES_FILE,
    KITTI_FORMATS,
    VERTEX_ORDER,
    centroid_format,
    is_labelcloud,
    stated_format,
)
from bench.errors import UserError
from bench.files import read_json, reading, replacing, write_json, writing
from bench.files.names import folded, places
from bench.geometry.boxes import corners
from bench.geometry.scene import Scene
from bench.metrics.formats.named_boxes import NamedBoxes

# labelCloud takes a size of 0 for one that is missing, and puts its default there.
_THINNEST = 1e-3
_LONGEST_STEM_BYTES = 240


class _Class(Struct):
    name: str
    id: int


def check_project(folder: Path, names: Iterable[str]) -> None:
    """Refuses a folder to which scans of these names cannot be added without loss."""
    with writing(folder):
        for each in folder, folder / "labels", folder / "pointclouds":
            if each.exists() and not each.is_dir():
                raise UserError(f"{each} is a file, where labelCloud needs a folder.")
        _settings(folder)
        _require_free(folder, names)


def write_project(
    folder: Path, classes: Sequence[str], scans: Iterable[tuple[str, Scene, NamedBoxes]]
) -> None:
    """Adds scans by name, each level and in metres, with boxes in the frame of its `points`.

    An existing project keeps its classes and its format, and none of its scans is replaced.
    """
    check_project(folder, ())
    settings = _settings(folder)
    spelling = _add_classes(settings, classes)
    for count, (name, scene, boxes) in enumerate(scans):
        _require_free(folder, [name])
        if not count:
            write_json(folder / "labels" / CLASSES_FILE, settings, indent=4)
        cloud = Path("pointclouds", f"{_stem(name)}.ply")
        objects = [
            {"name": spelling[label], **_geometry(box, settings["format"])}
            for label, box in zip(boxes.names, boxes.boxes, strict=True)
        ]
        head = {"folder": cloud.parent.name, "filename": cloud.name, "path": cloud.as_posix()}
        # The scan appears only once its labels have.
        with replacing(folder / cloud) as draft:
            _write_cloud(draft, scene)
            labels = folder / "labels" / f"{cloud.stem}.json"
            write_json(labels, head | {"objects": objects}, indent=4)


def _stem(name: str) -> str:
    """A stem that no system takes for a path, a hidden file, `_classes` or a scan's full name."""
    stem = re.sub(r'[\x00-\x1f/\\:*?"<>|]+', "_", name).lstrip("._") or "scan"
    if (suffix := Path(stem).suffix).lower() in READERS:
        stem = f"{stem.removesuffix(suffix)}_{suffix[1:]}"
    return stem.encode(errors="replace")[-_LONGEST_STEM_BYTES:].decode(errors="ignore")


def _require_free(folder: Path, names: Iterable[str]) -> None:
    files = *find_files(folder).scans, *folder.glob("pointclouds/*"), *folder.glob("labels/*")
    taken = {folded(path.stem): path for path in files}
    given: dict[str, str] = {}
    for name in names:
        if (stem := folded(_stem(name))) in taken:
            raise UserError(
                f"{taken[stem]} exists, and nothing in a labelCloud project is replaced. Leave "
                f"out or rename the scan {name}, or choose another folder."
            )
        if (first := given.setdefault(stem, name)) != name:
            raise UserError(f"{first} and {name} would have one name in {folder}. Rename one.")


def _settings(folder: Path) -> dict[str, Any]:
    """The content of the project's `_classes.json`, with whatever it lacks filled in."""
    files, labels = find_files(folder), folder / "labels"
    contents = {path: read_json(path) for path in files.labels if path.suffix == ".json"}
    stated, others = stated_format(labels), [*files.tables]
    others += [p for p in files.labels if p.parent != labels or not is_labelcloud(contents.get(p))]
    if others or stated in KITTI_FORMATS:
        sign = others[0] if others else labels / CLASSES_FILE
        raise UserError(
            f"{sign} shows that {folder} keeps its labels in another form than labelCloud's JSON "
            "files in labels/. Choose another folder."
        )
    path, settings = labels / CLASSES_FILE, {"classes": [], "type": "object_detection"}
    settings |= read_json(path) if path.exists() else {}
    with reading(path, ValidationError):
        convert(settings["classes"], list[_Class])
    return settings | {"format": stated or centroid_format(labels, contents)}


def _add_classes(settings: dict[str, Any], classes: Sequence[str]) -> dict[str, str]:
    """Lists the classes that `settings` lacks, and returns the project's spelling of each."""
    listed, spelling = settings["classes"], {}
    found = places(classes, [each["name"] for each in listed])
    for name, place in zip(classes, found, strict=True):
        if place < 0:
            id = max((each["id"] for each in listed), default=-1) + 1
            listed.append({"name": name, "id": id, "color": _color(id)})
        spelling[name] = listed[place]["name"]
    settings.setdefault("default", listed[0]["id"])
    return spelling


def _color(id: int) -> str:
    """Steps of the golden ratio keep hues apart, however many classes there are."""
    channels = colorsys.hsv_to_rgb(id * 0.618 % 1, 0.8, 1)
    return "#" + bytes(round(255 * each) for each in channels).hex()


def _geometry(box: np.ndarray, format: str) -> dict[str, Any]:
    box = np.concatenate([box[:3], box[3:6].clip(_THINNEST), box[6:]])
    if format == "vertices":
        return {"vertices": corners(box[None])[0, VERTEX_ORDER].tolist()}
    degrees, radians = np.degrees(box[6]) % 360, (box[6] + np.pi) % (2 * np.pi) - np.pi
    return {
        "centroid": dict(zip("xyz", box[:3].tolist(), strict=True)),
        "dimensions": dict(zip(("length", "width", "height"), box[3:6].tolist(), strict=True)),
        "rotations": {"x": 0.0, "y": 0.0, "z": radians if format == "centroid_rel" else degrees},
    }


def _write_cloud(path: Path, scene: Scene) -> None:
    from trimesh import PointCloud

    colors = None if scene.colors is None else (scene.colors * 255).round().astype(np.uint8)
    PointCloud(scene.points, colors).export(path, "ply")
