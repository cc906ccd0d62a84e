"""A batch of point clouds of different sizes, joined end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Clouds:
    points: Tensor
    """(N, 3) float32."""
    owners: Tensor
    """(N,) the index of each point's cloud, ascending."""
    count: int

    @classmethod
    def join(cls, clouds: Sequence[Tensor]) -> "Clouds":
        owners = [
            torch.full((len(cloud),), k, device=cloud.device) for k, cloud in enumerate(clouds)
        ]
        return cls(torch.cat(list(clouds)), torch.cat(owners), len(clouds))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def offsets(self) -> list[int]:
        """Cloud k has the rows from `offsets[k]` up to `offsets[k + 1]`."""
        clouds = torch.arange(self.count + 1, device=self.owners.device)
        return torch.searchsorted(self.owners, clouds).tolist()

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        """One part of the per-point `values` for each cloud."""
        return values.tensor_split(self.offsets[1:-1])
