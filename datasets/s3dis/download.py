"""S3DIS as its archives unpack: one text file for each object."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.colors import unit_colors
from bench.datasets.instances import bounded_instances
from bench.datasets.layout import Layout
from bench.datasets.s3dis.rows import read_rows
from bench.errors import UserError
from bench.geometry.scene import Scene

CLASSES = ("window", "door", "table", "chair", "sofa", "bookcase", "board")

_ALIGNED, _UNALIGNED = "Stanford3dDataset_v1.2_Aligned_Version", "Stanford3dDataset_v1.2"


class Download(Layout):
    def __init__(self, root: Path, settings: Any) -> None:
        unpacked = (root / name for name in (_ALIGNED, _UNALIGNED) if (root / name).is_dir())
        super().__init__(next(unpacked, root), settings)

    def ids(self) -> Sequence[str]:
        rooms = self.root.glob("Area_[1-6]/[!.]*/")
        return [
            f"{room.parent.name}_{room.name}"
            for room in rooms
            if (room / "Annotations").is_dir() or (room / f"{room.name}.txt").exists()
        ]

    def variant(self) -> Mapping[str, Any]:
        angles = any(self.root.glob("Area_[1-6]/Area_[1-6]_alignmentAngle.txt"))
        unaligned = self.root.name == _UNALIGNED or (angles and self.root.name != _ALIGNED)
        return {"release": "v1.2" if unaligned else "v1.2 aligned", "points": "full"}

    def sources(self, scene_id: str) -> Sequence[Path]:
        folder = self.root / scene_id[:6] / scene_id[7:] / "Annotations"
        if not (files := sorted(folder.glob("[!.]*.[tT][xX][tT]"))):
            raise UserError(f"{folder} has no <class>_<number>.txt files. Unzip the room again.")
        return files

    def read(self, scene_id: str) -> Scene:
        objects, labels, notes = [np.zeros((0, 6))], [-1], []
        for path in self.sources(scene_id):
            if not (named := re.fullmatch(r"([^_]+)_(.*_)?\d+", path.stem.lower())):
                notes.append(f"{path} is left out: its name is not <class>_<number>.txt.")
                continue
            rows, repairs = read_rows(path)
            objects.append(rows)
            labels.append(CLASSES.index(named[1]) if named[1] in CLASSES else -1)
            notes += repairs if len(rows) else [*repairs, f"{path} is left out: it has no points."]
        points = np.concatenate([rows[:, :3] for rows in objects])
        colors = np.concatenate([unit_colors(rows[:, 3:]) for rows in objects])
        instances = np.repeat(np.arange(len(objects), dtype=np.int32), list(map(len, objects)))
        # The published protocol puts each room's lowest corner at the origin.
        points -= [axis.min(initial=np.inf) for axis in points.T]
        truth = bounded_instances(points, instances, np.array(labels))
        return Scene(scene_id, points, colors, truth, tuple(notes))
