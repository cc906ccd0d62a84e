"""A batch of point clouds of different sizes, joined end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Clouds:
    points: Tensor
    """(N, 3) the float32 points of all clouds, in metres."""
    batch_index: Tensor
    """(N,) the index of each point's cloud, ascending."""
    count: int

    @classmethod
    def join(cls, clouds: Sequence[Tensor]) -> Clouds:
        index = [torch.full((len(each),), k, device=each.device) for k, each in enumerate(clouds)]
        joined = cls(torch.cat(list(clouds)), torch.cat(index), len(clouds))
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

    def subset(self, rows: Tensor) -> Clouds:
        """The points at `rows`, which must keep the clouds in their order."""
        points, index = (each.index_select(0, rows) for each in (self.points, self.batch_index))
        return Clouds(points, index, self.count)

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        """Splits the (N, …) per-point `values` into one tensor for each cloud."""
        return values.tensor_split(self.offsets[1:-1])
