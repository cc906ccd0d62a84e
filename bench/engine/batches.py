"""A stage's training data as one sequence of steps, which can be entered anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bench.datasets.augmentation import Augmentation
from bench.datasets.splits import Split
from bench.digests import derived_seed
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
    """Which of a batch's scenes are for this process."""

    @property
    def per_epoch(self) -> int:
        return -(-len(self.split) // self.size)

    def __getitem__(self, step: int) -> list[Scene] | UserError:
        """An error is returned, because a loader's worker would wrap it in a traceback."""
        try:
            return self.scenes(step)
        except UserError as error:
            return error

    def ids(self, step: int) -> list[str]:
        """Of the whole batch."""
        return [self.split.entries[index].id for index in self._indices(step)]

    def scenes(self, step: int) -> list[Scene]:
        indices, epoch = self._indices(step), step // self.per_epoch
        own, rng = (
            self.shard(indices),
            np.random.default_rng(derived_seed(self.seed, "augment", step)),
        )
        # Another process's scene takes its random draws all the same.
        scenes = (self.split.in_epoch(k, epoch) if k in own else _NOTHING for k in indices)
        changed = [self.augmentation.apply(s, rng, self.split.dataset.oriented) for s in scenes]
        return [scene for index, scene in zip(indices, changed, strict=True) if index in own]

    def _indices(self, step: int) -> list[int]:
        epoch, place = divmod(step, self.per_epoch)
        order = _shuffled(len(self.split), derived_seed(self.seed, "order", epoch))
        return order[place * self.size : (place + 1) * self.size].tolist()


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
