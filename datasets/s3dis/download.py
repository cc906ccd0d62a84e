"""S3DIS as its archives unpack: one text file for each object."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.formats.colors import unit_colors
from bench.datasets.instances import bounded_instances
from bench.datasets.layouts import Layout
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
        release = self.settings.release or ("v1.2" if unaligned else "v1.2_aligned")
        return {"release": release, "points": "full"}

    def sources(self, scene_id: str) -> Sequence[Path]:
        folder = self.root / scene_id[:6] / scene_id[7:] / "Annotations"
        if not (files := sorted(folder.glob("[!.]*.[tT][xX][tT]"))):
            raise UserError(f"{folder} has no <class>_<number>.txt files. Unzip the room again.")
        return files

    def read(self, scene_id: str) -> Scene:
        objects, colors = [np.zeros((0, 3))], [np.zeros((0, 3), np.float32)]
        labels, notes = [-1], []
        for path in self.sources(scene_id):
            if not (named := re.fullmatch(r"([^_]+)_(.*_)?\d+", path.stem.lower())):
                notes.append(f"{path} is left out: its name is not <class>_<number>.txt.")
                continue
            rows, repairs = read_rows(path)
            colors.append(unit_colors(rows[:, 3:]))
            if not 0 <= colors[-1].min(initial=0) <= colors[-1].max(initial=0) <= 1:
                row = ((colors[-1] < 0) | (colors[-1] > 1)).any(1).argmax() + 1
                raise UserError(f"{path}, row {row}: colour must be from 0 to 255.")
            objects.append(rows[:, :3].copy())
            labels.append(CLASSES.index(named[1]) if named[1] in CLASSES else -1)
            notes += repairs if len(rows) else [*repairs, f"{path} is left out: it has no points."]
        points = at_origin(np.concatenate(objects))
        instances = np.repeat(np.arange(len(objects), dtype=np.int32), list(map(len, objects)))
        truth = bounded_instances(points, instances, np.array(labels))
        return Scene(scene_id, points, np.concatenate(colors), truth, tuple(notes))


def at_origin(points: np.ndarray) -> np.ndarray:
    """The published protocol puts each room's lowest corner at the origin."""
    return points - np.array([axis.min(initial=np.inf) for axis in points.T], np.float64)
