"""Rehearsal: fine-tuning goes on seeing the generated rooms that the initial weights learnt from.

Without it, a few hundred steps on a user's scans wipe out much of the classes that those lack.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from bench.datasets.synthetic import Synthetic
from bench.files.names import places
from bench.geometry.channels import with_channels
from bench.geometry.scene import Scene
from bench.methods.detector import Detector
from bench.store.training_data import TrainingData

# Generating a room takes about as long as a step on the CPU, so each is used several times.
_REPEATS, _ROOMS_IN_TURN = 4, 4


@dataclass(frozen=True)
class Rehearsal:
    labels: tuple[int, ...]
    """The task's label for each class of `synthetic`."""
    channels: tuple[str, ...]

    @classmethod
    def of(cls, detector: Detector, data: TrainingData) -> Rehearsal | None:
        """Returns None unless the weights learnt from `synthetic`, and still have its classes."""
        labels = places(Synthetic.classes, detector.task.classes)
        if "synthetic" not in data.earlier_scenes or min(labels) < 0:
            return None
        return cls(tuple(labels), tuple(detector.required_channels))

    def room(self, step: int, place: int) -> Scene:
        """The room for this place in a step's batch."""
        number = step // (_REPEATS * _ROOMS_IN_TURN) * _ROOMS_IN_TURN + step % _ROOMS_IN_TURN
        return _room(self, f"rehearsal_{number}_{place}")


@lru_cache(maxsize=32)
def _room(rehearsal: Rehearsal, id: str) -> Scene:
    scene = Synthetic(Path(), Synthetic.defaults).read(id)
    truth = replace(scene.labelled, labels=np.array(rehearsal.labels)[scene.labelled.labels])
    return with_channels(replace(scene, truth=truth), rehearsal.channels)
