"""An endless supply of generated rooms with ScanNet's classes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.datasets.augmentation import Augmentation
from bench.datasets.demo import Demo, DemoSettings
from bench.datasets.generator.synthetic.capture import capture
from bench.datasets.generator.synthetic.plans import lived_in_room
from bench.geometry.scene import Scene
from bench.metrics.formats.mask_files import NYU40_IDS
from bench.settings import setting


@dataclass(frozen=True)
class SyntheticSettings(DemoSettings):
    repeats: int = setting(4, "Training rooms are replaced by new ones after so many epochs.", 1)


class Synthetic(Demo):
    """Generated homes and offices with ScanNet's 18 classes. Training keeps getting new rooms."""

    classes = tuple(NYU40_IDS)
    official_sizes = {"train": 256, "val": 100, "test": 100}
    defaults = SyntheticSettings()
    augmentation = Augmentation(scale=0.12, brightness=0.15)

    def __init__(self, root: Path, settings: SyntheticSettings) -> None:
        super().__init__(root, settings)
        self.renewal_epochs = settings.repeats

    def read(self, scene_id: str) -> Scene:
        rng = np.random.default_rng(list(f"interior {scene_id}".encode()))
        return capture(scene_id, lived_in_room(rng), self.classes, rng)

    def renewed(self, scene_id: str, epoch: int) -> Scene | None:
        generation = epoch // self.settings.repeats
        return self.read(f"{scene_id}_{generation}") if generation else None
