from functools import cached_property

import numpy as np

from bench.datasets.cache import cached
from bench.datasets.dataset import Dataset
from bench.geometry.scene import Scene


class Remembering(Dataset):
    classes = ("box",)

    @cached_property
    def points(self):
        return np.load(self.root / "points.npy")

    def splits(self):
        return {"train": ["room"]}

    def sources(self, scene_id):
        return [self.root / "points.npy"]

    def read(self, scene_id):
        return Scene(scene_id, self.points)


def test_what_a_dataset_remembers_does_not_outlive_a_changed_source(tmp_path):
    for count in 3, 5:
        np.save(tmp_path / "points.npy", np.zeros((count, 3)))
        dataset = Remembering(tmp_path, Remembering.defaults)
        [entry] = cached("remembering", dataset, ["room"], "Preparing")
        assert entry.point_count == count
