"""An endless supply of generated rooms with ScanNet's classes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bench.datasets.augmentation import Augmentation
from bench.datasets.demo import Demo, DemoSettings
from bench.datasets.interiors.capture import capture
from bench.datasets.interiors.plans import lived_in_room
from bench.geometry.scene import Scene
from bench.metrics.mask_files import NYU40_IDS
from bench.settings import setting

_EPOCH = 256


@dataclass(frozen=True)
class SyntheticSettings(DemoSettings):
    repeats: int = setting(4, "Training rooms are replaced by new ones after so many epochs.", 1)


class Synthetic(Demo):
    """Generated homes and offices with ScanNet's 18 classes. Training keeps getting new rooms."""

    classes = tuple(NYU40_IDS)
    official_sizes = {"train": _EPOCH, "val": 100, "test": 100}
    defaults = SyntheticSettings()
    augmentation = Augmentation(scale=0.12, brightness=0.15)

    def read(self, scene_id: str) -> Scene:
        rng = np.random.default_rng(list(f"interior {scene_id}".encode()))
        return capture(scene_id, lived_in_room(rng), self.classes, rng)

    def renewed(self, scene_id: str, epoch: int) -> Scene | None:
        generation = epoch // self.settings.repeats
        return _remembered(self, f"{scene_id}_{generation}") if generation else None


@lru_cache(maxsize=_EPOCH)
def _remembered(dataset: Synthetic, scene_id: str) -> Scene:
    return dataset.read(scene_id)
