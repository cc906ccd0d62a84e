"""A stage's training data as one sequence of steps, which can be entered anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from bench.datasets.augmentation import Augmentation
from bench.datasets.splits import Split
from bench.digests import derived_seed
from bench.engine.rehearsal import Rehearsal
from bench.errors import UserError
from bench.geometry.scene import GroundTruth, Scene

_NOTHING = Scene("", np.zeros((0, 3)), truth=GroundTruth.empty())


@dataclass(frozen=True, eq=False)
class Batches:
    """Each batch depends on the seed and its step alone, whatever the workers or interruptions."""

    split: Split
    augmentation: Augmentation
    size: int
    seed: int
    shard: Callable[[Sequence[int]], Sequence[int]] = list
    """Picks this process's share of a batch's scene indices."""
    parts: int = 1
    """The number of micro-batches in that share. Item `step * parts + k` is a step's k-th."""
    prepare: Callable[[Sequence[Scene], np.random.Generator], Any] | None = None
    rehearsal: Rehearsal | None = None
    """With it, every other scene of a batch brings a generated room along."""

    @property
    def per_epoch(self) -> int:
        return -(-len(self.split) // self.size)

    def __getitem__(self, item: int) -> Any:
        """Loads a micro-batch. A `UserError` is returned, as a worker would add a traceback."""
        try:
            scenes = self.scenes(item)
            if not (scenes and self.prepare):
                return scenes
            seed = derived_seed(self.seed, "prepare", item, scenes[0].id)
            torch.default_generator.manual_seed(seed)
            return self.prepare(scenes, np.random.default_rng(seed))
        except UserError as error:
            return error

    def ids(self, step: int) -> list[str]:
        """Returns the ids of the scenes in the step's whole batch, over all processes."""
        return [self.split.entries[index].id for index in self._indices(step)]

    def own_ids(self, item: int) -> list[str]:
        return [self.split.entries[index].id for index in self._own(item)]

    def scenes(self, item: int) -> list[Scene]:
        step, own = item // self.parts, self._own(item)
        indices, epoch = self._indices(step), step // self.per_epoch
        rng = np.random.default_rng(derived_seed(self.seed, "augment", step))
        # The batch's other scenes take their random draws all the same.
        scenes = (self.split.in_epoch(k, epoch) if k in own else _NOTHING for k in indices)
        changed = [self.augmentation.apply(s, rng, self.split.dataset.oriented) for s in scenes]
        chosen = [scene for index, scene in zip(indices, changed, strict=True) if index in own]
        return chosen + self._rehearsed(step, [k for k, each in enumerate(indices) if each in own])

    def _rehearsed(self, step: int, places: Sequence[int]) -> list[Scene]:
        rooms = []
        for place in places:
            if self.rehearsal and place % 2 == 0:
                rng = np.random.default_rng(derived_seed(self.seed, "rehearse", step, place))
                room = self.rehearsal.room(step, place)
                rooms.append(self.augmentation.apply(room, rng, self.split.dataset.oriented))
        return rooms

    def _own(self, item: int) -> Sequence[int]:
        step, part = divmod(item, self.parts)
        return self.shard(self._indices(step))[part :: self.parts]

    def _indices(self, step: int) -> list[int]:
        epoch, place = divmod(step, self.per_epoch)
        order = _shuffled(len(self.split), derived_seed(self.seed, "order", epoch))
        return order[place * self.size : (place + 1) * self.size].tolist()


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
