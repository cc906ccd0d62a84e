"""Sparse voxel grids, and the kernel maps that make `table_conv` a 3×3×3 convolution on them."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product

import torch
from torch import Tensor

from bench.errors import UserError
from bench.geometry.clouds import Clouds
from bench.geometry.successors import rows_of
from bench.geometry.transfers import upload
from bench.geometry.voxels import Voxels

KERNEL_VOLUME = 27
CENTRE_OFFSET = KERNEL_VOLUME // 2
LARGEST_STRIDE = 2**10


@dataclass(frozen=True, eq=False)
class Sites:
    """A sparse tensor's coordinates: cells of `stride` voxels a side, by cloud, x, y and z."""

    keys: Tensor
    """(M,) ascending: the cloud, then `bits` bits for each coordinate of the cell's first voxel."""
    bits: int
    stride: int
    voxel_size: float
    count: int
    """The number of clouds in the batch."""

    @classmethod
    def of(cls, voxels: Voxels) -> Sites:
        """Makes one site for each voxel, in the same order."""
        clouds = voxels.clouds
        bits = (63 - (clouds.count - 1).bit_length()) // 3
        middle = 1 << (bits - 1)
        reach = middle - 4 * LARGEST_STRIDE
        if voxels.children.reach > reach:
            raise UserError(
                f"A point lies over {reach * voxels.size:,.0f} m from the origin, too far for "
                "a sparse grid. Check that coordinates are in metres, and remove far outliers."
            )
        keys = clouds.batch_index
        for axis in (voxels.coordinates + middle).unbind(1):
            keys = keys << bits | axis
        return cls(keys, bits, 1, voxels.size, clouds.count)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def cell_size(self) -> float:
        return self.stride * self.voxel_size

    def places(self, within: float) -> Clouds:
        """Where the sites lie, `within` their cells: 0 is the lowest corner, and 0.5 the centre."""
        fields = torch.stack([self.keys >> k * self.bits for k in (2, 1, 0)], 1)
        corners = (fields & (1 << self.bits) - 1) - (1 << (self.bits - 1))
        points = (corners + self.stride * within) * self.voxel_size
        return Clouds(points, self.keys >> 3 * self.bits, self.count)

    @cached_property
    def neighbours(self) -> Tensor:
        """The (M, 27) kernel map of a submanifold convolution."""
        return self.table_from(self)

    def coarser(self) -> tuple[Sites, Tensor]:
        """The occupied cells of twice the size, and each site's parent row among them."""
        halves = self.stride * sum(1 << k * self.bits for k in range(3))
        keys, parents = (self.keys & ~halves).unique(return_inverse=True)
        return replace(self, keys=keys, stride=2 * self.stride), parents

    def generated(self) -> Sites:
        """Every cell of half the size that a transposed convolution of stride 2 reaches."""
        steps = _steps(self.bits, self.stride // 2, self.keys.device)
        return replace(self, keys=(self.keys[:, None] + steps).unique(), stride=self.stride // 2)

    def table_from(self, source: Sites) -> Tensor:
        """The (M, 27) kernel map: the rows of `source` around each site, or −1 for an empty cell.

        Kernel offsets follow `product((-1, 0, 1), repeat=3)`, in steps of the finer of both grids.
        From a finer source this is `conv3d` with stride 2 and padding 1; from a coarser one,
        `conv_transpose3d` with the offsets reversed.
        """
        step = min(self.stride, source.stride)
        return rows_of(source.keys, self.keys, _steps(self.bits, step, self.keys.device))


@cache
def _steps(bits: int, step: int, device: torch.device) -> Tensor:
    offsets = product((-step, 0, step), repeat=3)
    return upload([(x << 2 * bits) + (y << bits) + z for x, y, z in offsets], device)
