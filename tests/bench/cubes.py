"""A dataset as a user would write it in a file."""

from pathlib import Path

DATASET = """
import numpy as np
from bench.datasets.dataset import Dataset
from bench.geometry.scene import GroundTruth, Scene

class Cubes(Dataset):
    classes = ["a", "b", "c", "cube"]

    def splits(self):
        return {{"train": ["t"], "val": [str(k) for k in range({count})]}}

    def sources(self, scene_id):
        return []

    def read(self, scene_id):
        centre = np.array([{offset}, {offset}, 0.5])
        truth = GroundTruth([[*centre, {side}, {side}, {side}, 0]], [3])
        return Scene.from_source(scene_id, centre + np.eye(3) / 100, truth=truth)
"""


def cubes(name="cubes.py", count=1, side=1, offset=0):
    Path(name).write_text(DATASET.format(count=count, side=side, offset=offset))
    return f"{name}:Cubes", "--root", "."


def side_of(done):
    return done.json["val"]["classes"]["cube"]["median_size"][0]
