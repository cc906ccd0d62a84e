"""ScanNet as Pointcept prepares it: points as scanned, with no alignment stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.instances import masked_instances
from bench.datasets.layouts import Layout, pointcept
from bench.datasets.scannet.scans import SCAN_ID, aligned, read_alignment
from bench.errors import UserError
from bench.geometry.scene import Scene

_FIRST_OBJECT_CLASS = 2


class Pointcept(Layout):
    def __init__(self, root: Path, settings: Any) -> None:
        super().__init__(root, settings)
        self._splits = {
            folder.name: split
            for split in ("train", "val", "test")
            for folder in root.glob(f"{split}/{SCAN_ID}/")
        }

    def ids(self) -> Sequence[str]:
        return list(self._splits)

    def variant(self) -> Mapping[str, Any]:
        return {"aligned": self.settings.aligned, "points": "full"}

    def sources(self, scene_id: str) -> Sequence[Path]:
        """The scene's arrays, and last, if it is to be aligned, its description."""
        folder = self.root / self._splits[scene_id] / scene_id
        files = pointcept.scene_files(folder, "segment20")
        if len(files) == 2 or not self.settings.aligned:
            return files
        if not (description := folder / f"{scene_id}.txt").exists():
            raise UserError(
                f"{self.root} is in Pointcept's layout, which stores no alignment. Give `--set "
                "dataset.aligned=false`, or copy each scan's <id>.txt from the download into its "
                f"folder, as {description}."
            )
        return [*files, description]

    def read(self, scene_id: str) -> Scene:
        files = self.sources(scene_id)
        points, colors = pointcept.read_cloud(files[0], files[1])
        if len(files) == 2:
            return Scene(scene_id, points, colors)
        if self.settings.aligned:
            points = aligned(points, read_alignment(files[4]))
        instances, classes = (pointcept.read_column(path, len(points)) for path in files[2:4])
        labels = np.maximum(classes - _FIRST_OBJECT_CLASS, -1)
        return Scene(scene_id, points, colors, masked_instances(points, instances, labels))
