"""Run with `bench run --method ... --data examples/npz_dataset.py:NpzRooms --root DIR`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bench.datasets.dataset import Dataset
from bench.files import reading
from bench.geometry.scene import GroundTruth, Scene


class NpzRooms(Dataset):
    """One `.npz` file for each room, in `train/` and `val/`."""

    classes = ("chair", "table")
    oriented = True
    how_to_get = (
        "Save each room as train/<name>.npz or val/<name>.npz, with points (N, 3) in metres, "
        "colors (N, 3) from 0 to 255, boxes (K, 7) and labels (K,)."
    )

    def splits(self) -> Mapping[str, Sequence[str]]:
        return {
            split: [f"{split}/{path.stem}" for path in sorted(self.root.glob(f"{split}/*.npz"))]
            for split in ("train", "val")
        }

    def sources(self, scene_id: str) -> Sequence[Path]:
        return [self.root / f"{scene_id}.npz"]

    def read(self, scene_id: str) -> Scene:
        [path] = self.sources(scene_id)
        # Inside `reading`, a missing array or a wrong shape becomes a message that names the file.
        with reading(path), np.load(path) as room:
            truth = GroundTruth(room["boxes"], room["labels"])
            return Scene.from_source(scene_id, room["points"], room["colors"] / 255, truth)
