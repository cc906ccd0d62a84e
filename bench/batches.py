"""A stage's training data as one sequence of steps, which can be entered anywhere."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bench.datasets.augmentation import Augmentation
from bench.datasets.splits import Split
from bench.digests import derived_seed
from bench.errors import UserError
from bench.geometry.scene import Scene


@dataclass(frozen=True, eq=False)
class Batches:
    """Each batch depends on the seed and its step alone, whatever the workers or interruptions."""

    split: Split
    augmentation: Augmentation
    size: int
    seed: int

    @property
    def per_epoch(self) -> int:
        return -(-len(self.split) // self.size)

    def __getitem__(self, step: int) -> list[Scene] | UserError:
        """An error is returned, because a loader's worker would wrap it in a traceback."""
        try:
            return self.scenes(step)
        except UserError as error:
            return error

    def scenes(self, step: int) -> list[Scene]:
        epoch, place = divmod(step, self.per_epoch)
        order = _shuffled(len(self.split), derived_seed(self.seed, "order", epoch))
        rng = np.random.default_rng(derived_seed(self.seed, "augment", step))
        return [
            self.augmentation.apply(
                self.split.in_epoch(index, epoch), rng, self.split.dataset.oriented
            )
            for index in order[place * self.size : (place + 1) * self.size]
        ]


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
