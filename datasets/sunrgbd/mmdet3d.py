"""SUN RGB-D as MMDetection3D prepares it. Its infos record neither label version nor yaw sign."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.label_fit import lead
from bench.datasets.layouts import NotStoredError
from bench.datasets.layouts.mmdet3d import MMDetection3DLayout
from bench.datasets.sunrgbd.metadata import CLASSES
from bench.errors import UserError
from bench.files import read_text, reading
from bench.geometry.scene import GroundTruth, Scene

_LAST_VALIDATION_FRAME = "005050"
_LABEL_FOLDERS = {"v2": "sunrgbd_trainval/label", "v1": "sunrgbd_trainval/label_v1"}
_SIGNS = {"counterclockwise": 1, "clockwise": -1}
_FRAMES_COMPARED = 200
_CLEAR_LEAD = 15
_MIRRORED = np.array([1] * 6 + [-1])


@dataclass(frozen=True)
class _Conventions:
    labels: str
    yaw: str
    found: Mapping[str, str]
    """For the protocol, a yaw that only the points show to differ from MMDetection3D's own."""


class MMDetection3D(MMDetection3DLayout):
    prefix = "sunrgbd"
    stored_classes = CLASSES

    def stored_split(self, scene_id: str) -> str:
        name = self.infos[scene_id].file.stem
        if name.endswith(("_train", "_val")):
            return name.rpartition("_")[2]
        return "val" if scene_id <= _LAST_VALIDATION_FRAME else "train"

    def variant(self) -> Mapping[str, Any]:
        return {"labels": self._conventions.labels, **super().variant(), **self._conventions.found}

    def sources(self, scene_id: str) -> Sequence[Path]:
        texts = (self.root / folder / f"{scene_id}.txt" for folder in _LABEL_FOLDERS.values())
        return *super().sources(scene_id), *(path for path in texts if path.exists())

    def read(self, scene_id: str) -> Scene:
        cloud, stored = self.read_cloud(scene_id), self.infos[scene_id].truth
        boxes = stored.boxes * np.array([1] * 6 + [_SIGNS[self._conventions.yaw]])
        return Scene(scene_id, cloud[:, :3], cloud[:, 3:], GroundTruth(boxes, stored.labels))

    @cached_property
    def _conventions(self) -> _Conventions:
        """The label version and yaw direction: from settings, else text labels, else the points."""
        if self.settings.labels == "v2_complete":
            raise UserError("dataset.labels=v2_complete needs SUN RGB-D as downloaded.")
        fitting = [each for each in product(_LABEL_FOLDERS, _SIGNS) if self._fits(*each)]
        versions, signs = ({each[k] for each in fitting} for k in (0, 1))
        stated = self.settings.labels, self.settings.stored_yaw
        if self.settings.or_stored and stated[0] == "v1" and "v1" not in versions:
            raise NotStoredError(
                f"{self.root} does not show that it holds the v1 labels. If it does, give `--set "
                "dataset.labels=v1`; otherwise they need SUN RGB-D as downloaded."
            )
        for name, given, shown in zip(
            ("labels", "stored_yaw"), stated, (versions, signs), strict=True
        ):
            if given and shown and given not in shown:
                raise UserError(
                    f"dataset.{name}={given} contradicts {self.root / 'sunrgbd_trainval'}, whose "
                    f"labels show {' or '.join(sorted(shown))}. Leave that setting out."
                )
        yaw = stated[1] or (signs.pop() if len(signs) == 1 else None)
        found = {}
        if yaw is None and (yaw := self._yaw_by_points()) == "clockwise":
            found["stored_yaw"] = yaw
        if yaw is None and any(info.list_form for info in self.infos.values()):
            raise UserError(
                f"The infos in {self.root} do not say which way their yaw turns. Give `--set "
                "dataset.stored_yaw=clockwise` if MMDetection3D 0.18 or earlier wrote them, and "
                "`--set dataset.stored_yaw=counterclockwise` if 1.0.0rc0 or later did."
            )
        labels = stated[0] or (versions.pop() if len(versions) == 1 else "not recorded")
        return _Conventions(labels, yaw or "counterclockwise", found)

    def _yaw_by_points(self) -> str | None:
        """The way that leaves clearly more boxes fuller than their mirror images, if one does."""
        votes = 0
        for id in self.ids()[:_FRAMES_COMPARED]:
            boxes = self.infos[id].truth.boxes
            votes += lead(self.read_cloud(id)[:, :3], boxes, boxes * _MIRRORED, 1.2)
            if abs(votes) >= _CLEAR_LEAD:
                return "counterclockwise" if votes > 0 else "clockwise"
        return None

    def _fits(self, version: str, yaw: str) -> bool:
        folder = self.root / _LABEL_FOLDERS[version]
        ids = [id for id in list(self.infos)[:_FRAMES_COMPARED] if (folder / f"{id}.txt").is_file()]
        for id in ids:
            stored, listed = self.infos[id].truth.boxes, _centres_and_headings(folder / f"{id}.txt")
            turns = _SIGNS[yaw] * stored[:, 6]
            expected = np.column_stack([stored[:, :3], np.cos(turns), np.sin(turns)])
            if listed.shape != expected.shape or not np.allclose(listed, expected, atol=1e-3):
                return False
        return bool(ids)


def _centres_and_headings(path: Path) -> np.ndarray:
    rows = [line.split() for line in read_text(path).splitlines()]
    with reading(path):
        numbers = np.array([row[1:] for row in rows if row and row[0] in CLASSES], float).reshape(
            -1, 12
        )
    turns = np.arctan2(numbers[:, 11], numbers[:, 10])
    return np.column_stack([numbers[:, 4:7], np.cos(turns), np.sin(turns)])
