"""A batch of point clouds of different sizes, joined end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Clouds:
    points: Tensor
    """(N, 3) float32."""
    batch_index: Tensor
    """(N,) the index of each point's cloud, ascending."""
    count: int

    @classmethod
    def join(cls, clouds: Sequence[Tensor]) -> "Clouds":
        batch_index = [
            torch.full((len(cloud),), k, device=cloud.device) for k, cloud in enumerate(clouds)
        ]
        joined = cls(torch.cat(list(clouds)), torch.cat(batch_index), len(clouds))
        # Known here without asking the device.
        vars(joined)["offsets"] = [0, *accumulate(map(len, clouds))]
        return joined

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def offsets(self) -> list[int]:
        """Cloud k has the rows from `offsets[k]` up to `offsets[k + 1]`."""
        if self.count == 1:
            return [0, len(self)]
        clouds = torch.arange(self.count + 1, device=self.batch_index.device)
        return torch.searchsorted(self.batch_index, clouds).tolist()

    @property
    def sizes(self) -> list[int]:
        return [end - start for start, end in pairwise(self.offsets)]

    def subset(self, rows: Tensor) -> "Clouds":
        """`rows` must keep the clouds in their order."""
        return Clouds(
            self.points.index_select(0, rows), self.batch_index.index_select(0, rows), self.count
        )

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        """One part of the per-point `values` for each cloud."""
        return values.tensor_split(self.offsets[1:-1])
