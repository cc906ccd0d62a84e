"""SUN RGB-D as VoteNet's scripts export it: 50,000 points, half sizes and the opposite yaw."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bench.datasets.formats.arrays import read_archived, read_array
from bench.datasets.layouts import Layout, NotStoredError
from bench.datasets.stored_classes import check_class_ids
from bench.datasets.sunrgbd.metadata import CLASSES
from bench.files import reading
from bench.geometry.scene import GroundTruth, Scene

_PREFIX = "sunrgbd_pc_bbox_votes_50k_"


class VoteNetLayout(Layout):
    def __init__(self, root: Path, settings: Any) -> None:
        super().__init__(root, settings)
        held = [each for each in ("v2", "v1") if any(root.glob(f"{_PREFIX}{each}_*/"))]
        self.labels = settings.labels or next(iter(held), "v2")
        if held and self.labels not in held:
            raise NotStoredError(
                f"{root} is in VoteNet's layout and holds only the {' and '.join(held)} labels. "
                f"dataset.labels={self.labels} needs SUN RGB-D as downloaded."
            )
        self._splits = {
            path.name[:6]: split
            for split in ("train", "val")
            for ending in ("pc.npz", "bbox.npy")
            for path in self._folder(split).glob(f"{'[0-9]' * 6}_{ending}")
        }

    def ids(self) -> Sequence[str]:
        return list(self._splits)

    def stored_split(self, scene_id: str) -> str:
        return self._splits[scene_id]

    def variant(self) -> Mapping[str, Any]:
        return {"labels": self.labels, "points": "subsampled"}

    def sources(self, scene_id: str) -> Sequence[Path]:
        folder = self._folder(self._splits[scene_id])
        return folder / f"{scene_id}_pc.npz", folder / f"{scene_id}_bbox.npy"

    def read(self, scene_id: str) -> Scene:
        cloud_file, box_file = self.sources(scene_id)
        cloud, rows = read_archived(cloud_file, "pc", None, 6), read_array(box_file, None, 8)
        with reading(box_file):
            check_class_ids(rows[:, 7], range(len(CLASSES)))
        truth = GroundTruth(rows[:, :7] * [1, 1, 1, 2, 2, 2, -1], rows[:, 7])
        return Scene(scene_id, cloud[:, :3], cloud[:, 3:], truth)

    def _folder(self, split: str) -> Path:
        return self.root / f"{_PREFIX}{self.labels}_{split}"
