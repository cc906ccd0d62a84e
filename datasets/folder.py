"""The user's own scans and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bench.datasets.dataset import Dataset
from bench.datasets.formats.by_suffix import READERS, read_raw
from bench.datasets.formats.folder_files import find_files
from bench.datasets.formats.labels import read_labels
from bench.datasets.formats.plausibility import check_units, check_up
from bench.datasets.formats.raw import RawScan
from bench.datasets.formats.reader import scene_of
from bench.datasets.label_fit import likelier_reading
from bench.datasets.splits import split_files
from bench.digests import derived_seed
from bench.errors import UserError
from bench.files.names import Names, folded
from bench.geometry.boxes import moved, points_in_boxes
from bench.geometry.coordinates import Coordinates, Units, Up
from bench.geometry.scene import GroundTruth, Scene
from bench.geometry.storeys import levels
from bench.metrics.formats.named_boxes import BoxFile
from bench.metrics.intervals import room_of
from bench.settings import setting

_ONE_IN = 5


@dataclass(frozen=True)
class FolderSettings:
    units: Units | None = setting(None, "Of scans and labels. By default metres, which is checked.")
    up: Up | None = setting(None, "The up axis. By default z (y for GLB), which is checked.")
    floor: Literal["lowest", "found"] = setting(
        "lowest", "With found, points that lie under a scan's floor are dropped.", since=3
    )


class Folder(Dataset):
    """Your own scans, labelled by a gt.json, a labels.csv or an annotation tool's files."""

    defaults = FolderSettings(floor="found")
    how_to_get = (
        "It needs scan files, there or in scans/ or pointclouds/, and their labels in gt.json, "
        "labels.csv or labels/<scan>.json. Or it is a project of labelCloud, SUSTechPOINTS "
        "(lidar/, label/) or Supervisely (<dataset>/pointcloud/, <dataset>/ann/)."
    )

    def __init__(self, root: Path, settings: FolderSettings) -> None:
        super().__init__(root, settings)
        files = find_files(root)
        labels, self._label_files = read_labels(root, files)
        self._scans = _scans_of(labels, files.scans, self._label_files)
        self._names = {path.stem: name for name, path in self._scans.items()}
        self._unlabelled = sorted(p.name for p in set(files.scans) - set(self._scans.values()))
        stated = labels.units, labels.up
        for name, own, given in zip(
            ("units", "up"), stated, (settings.units, settings.up), strict=True
        ):
            if own and given and own != given:
                raise UserError(f"dataset.{name} is {given}, but the labels in {root} say {own}.")
        self._units, self._up = settings.units or stated[0], settings.up or stated[1]
        self._frames = {name: each.coordinates for name, each in labels.scenes.items()}
        self.classes = labels.class_names()
        self._truths = labels.truths(self.classes, as_stored=True)
        self.oriented = any(truth.boxes[:, 6].any() for truth in self._truths.values())
        if self._truths and not self.classes:
            raise UserError(f"The labels in {root} have no boxes.")

    def splits(self) -> Mapping[str, Sequence[str]]:
        """With a list for one of the two splits, the other has the rest."""
        ids = sorted(self._names)
        if self._has_list("val"):
            return {"train": ids, "val": []}
        if self._has_list("train"):
            return {"train": [], "val": ids}
        # By the room's name alone, so that adding scans moves no other.
        draws = {room: derived_seed(folded(room)) / 2**56 for room in map(room_of, ids)}
        rooms = {room for room, draw in draws.items() if draw < 1 / _ONE_IN}
        if len(rooms) in (0, len(draws)):
            rooms = set(sorted(draws, key=draws.__getitem__)[: len(draws) > 1])
        val = [id for id in ids if room_of(id) in rooms]
        return {"train": sorted(set(ids) - set(val)), "val": val}

    def remarks(self, ids: Sequence[str]) -> Sequence[str]:
        remarks = []
        if not (self._has_list("train") or self._has_list("val")):
            val = self.splits()["val"]
            remarks.append(
                f"{self.root} has no splits/val.txt, so about a fifth of the rooms, chosen by "
                f"name, are for validation: {_some(val)}."
                if val
                else f"All scans in {self.root} are of one room, so none is left for validation."
            )
        if self._unlabelled:
            remarks.append(f"Files without labels are left out: {_some(self._unlabelled)}.")
        return remarks

    def variant(self) -> Mapping[str, Any]:
        return {name: own for name, own in (("units", self._units), ("up", self._up)) if own}

    def sources(self, scene_id: str) -> Sequence[Path]:
        name = self._names[scene_id]
        return self._scans[name], *self._label_files[name]

    def coordinates(self, scene_id: str, raw: RawScan | None = None) -> Coordinates:
        """The units and up axis in which the scan's file and its labels are stored."""
        name = self._names[scene_id]
        if stated := self._frames[name]:
            return stated
        units = self._units or (raw or read_raw(self._scans[name])).units or "m"
        return replace(self.orientation(scene_id), units=units)

    def orientation(self, scene_id: str) -> Coordinates:
        """Like `coordinates`, but for the units, and so without reading the scan."""
        name = self._names[scene_id]
        usual = "y" if self._scans[name].suffix.lower() in (".glb", ".gltf") else "z"
        return self._frames[name] or Coordinates(up=self._up or usual)

    def read(self, scene_id: str) -> Scene:
        name = self._names[scene_id]
        path, truth = self._scans[name], self._truths[name]
        raw, stated = read_raw(path), self._frames[name]
        coordinates = self.coordinates(scene_id, raw)
        scene = scene_of(raw, coordinates, str(path), scene_id)
        boxes = moved(coordinates.standard_boxes(truth.boxes), -scene.origin)
        if not (stated or self._units or raw.units):
            check_units(path, scene.points)
        if not (stated or self._up):
            check_up(path, scene, boxes, coordinates.up)
        astray = len(boxes) > 0 and not points_in_boxes(scene.points, boxes)[1].any()
        reading = likelier_reading(scene, truth.boxes, coordinates, other_frames=astray)
        hint = f"They would hold far more points if read as having {reading}." if reading else ""
        if astray:
            raise UserError(
                f"None of the boxes of {path} holds a point. Labels must have the scan's own "
                f"coordinates and units. {hint}".strip()
            )
        notes = [f"Check the labels of {path}. {hint}"] if hint else []
        scene = replace(scene, truth=GroundTruth(boxes, truth.labels), notes=(*scene.notes, *notes))
        return _above_floor(scene, path) if self.settings.floor == "found" else scene

    def _has_list(self, split: str) -> bool:
        return split in split_files(self.root)


def _above_floor(scene: Scene, path: Path) -> Scene:
    """Methods take the lowest points for the floor. A labelled object keeps all of its own."""
    found, kept = levels(scene.points), np.zeros(len(scene.points), bool)
    for rows in (
        *(level.rows for level in found),
        points_in_boxes(scene.points, scene.labelled.boxes)[0],
    ):
        kept[rows] = True
    notes = []
    if dropped := np.count_nonzero(~kept):
        notes.append(f"{path}: {dropped:,} points under the floor were dropped.")
    if len(found) > 1:
        notes.append(
            f"{path} has floors at {len(found)} heights, and training measures from the lowest. "
            "Save each as a scan of its own."
        )
    return replace(scene.subset(np.flatnonzero(kept)), notes=(*scene.notes, *notes))


def _scans_of(
    labels: BoxFile, scans: Sequence[Path], sources: Mapping[str, Sequence[Path]]
) -> dict[str, Path]:
    """The scan that each name in the labels means, with or without its suffix."""
    by_stem: dict[str, list[Path]] = {}
    for path in scans:
        by_stem.setdefault(path.stem, []).append(path)
    stems, found = Names("scan", by_stem), {}
    spellings: dict[str, str] = {}
    for name in labels.scenes:
        typed, source = Path(name.replace("\\", "/")), sources[name][0]
        suffix = typed.suffix.lower() if typed.suffix.lower() in READERS else None
        try:
            stem = stems[typed.stem if suffix else typed.name]
        except ValueError as error:
            raise UserError(f"{source} labels a scan that is not there. {error}") from None
        fitting = [path for path in by_stem[stem] if suffix in (None, path.suffix.lower())]
        if len(fitting) != 1:
            raise UserError(f"{source} labels {name!r}, but {len(fitting)} files fit. Keep one.")
        if (first := spellings.setdefault(stem, name)) != name:
            raise UserError(f"{source} calls one scan {first!r} and {name!r}. Use one name.")
        found[name] = fitting[0]
    return found


def _some(names: Sequence[str]) -> str:
    return (
        ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "") or "none"
    )
