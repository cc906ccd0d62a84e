"""Generated rooms that need no download."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.datasets.augmentation import CAMERA_FRAMES, SINGLE_OBJECTS
from bench.datasets.dataset import Dataset
from bench.datasets.generator.demo.frames import photograph
from bench.datasets.generator.demo.layout import furnished_room
from bench.datasets.generator.demo.objects import whole_object
from bench.datasets.generator.demo.scanning import scan
from bench.datasets.instances import single_object
from bench.geometry.scene import Scene
from bench.settings import setting


@dataclass(frozen=True)
class DemoSettings:
    rooms: int | None = setting(None, "Use only the first so many rooms of each split.", 1)


class Demo(Dataset):
    """Generated rooms with six furniture classes. Nothing to download."""

    classes: Sequence[str] = ("bed", "bookshelf", "cabinet", "chair", "sofa", "table")
    official_sizes = {"train": 300, "val": 50, "test": 50}
    defaults = DemoSettings()
    generated = True

    def splits(self) -> Mapping[str, Sequence[str]]:
        return {
            split: [f"{split}_{k:04}" for k in range(size)][: self.settings.rooms]
            for split, size in self.official_sizes.items()
        }

    def sources(self, scene_id: str) -> Sequence[Path]:
        return ()

    def read(self, scene_id: str) -> Scene:
        # Seeding by the id, which names the split, keeps the splits apart.
        rng = np.random.default_rng(list(scene_id.encode()))
        return scan(scene_id, furnished_room(rng), self.classes, rng)


class DemoFrames(Demo):
    """Single depth views of generated rooms, with oriented amodal boxes. Nothing to download."""

    oriented = True
    official_sizes = {"train": 1000, "val": 200, "test": 200}
    augmentation = CAMERA_FRAMES

    def read(self, scene_id: str) -> Scene:
        rng = np.random.default_rng(list(f"frame {scene_id}".encode()))
        return photograph(scene_id, furnished_room(rng), self.classes, rng)


class DemoObjects(Demo):
    """Single generated objects of a normalised size, in place of ShapeNet. Nothing to download."""

    official_sizes = {"train": 1800, "val": 300, "test": 300}
    augmentation = SINGLE_OBJECTS

    def read(self, scene_id: str) -> Scene:
        rng = np.random.default_rng(list(f"object {scene_id}".encode()))
        label = int(scene_id.rpartition("_")[2]) % len(self.classes)
        return single_object(scene_id, whole_object(self.classes[label], rng), label)
