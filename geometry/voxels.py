"""Points grouped by the cells of a regular grid, at one scale or as a pyramid."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from bench.errors import UserError
from bench.geometry.clouds import Clouds
from bench.geometry.rows import count_each, summable


@dataclass(frozen=True, eq=False)
class Cells:
    """The occupied cells of a batch, ordered by cloud, then x, y and z."""

    keys: Tensor
    """(M,) each cell's key, ascending. One step along an axis adds that axis's stride."""
    strides: tuple[int, int, int]
    reach: int
    """No cell's coordinate is further from 0 than this."""
    order: Tensor
    """(N,) the points, cell after cell, in their own order within a cell."""
    offsets: Tensor
    """(M + 1,) where each cell starts in `order`."""
    ranks: Tensor
    """(N,) the cell of each entry of `order`."""

    @property
    def firsts(self) -> Tensor:
        """(M,) the first point of each cell."""
        return self.order.index_select(0, self.offsets[:-1])

    @property
    def parents(self) -> Tensor:
        """(N,) the cell of each point."""
        return torch.empty_like(self.order).scatter_(0, self.order, self.ranks)

    @classmethod
    def of(cls, coordinates: Tensor, clouds: Clouds) -> Cells:
        """Groups points by their (N, 3) whole-number coordinates. Empty cells cost nothing."""
        if not len(clouds):
            none = clouds.batch_index
            return cls(none, (9, 3, 1), 0, none, none.new_zeros(1), none)
        axes = coordinates.T.contiguous()
        # A spare cell on each side keeps a step from the edge out of the next row or cloud.
        lows, highs = axes.amin(1) - 1, axes.amax(1) + 2
        keys = clouds.batch_index
        for axis, span in zip(axes - lows[:, None], highs - lows, strict=True):
            keys = axis.addcmul(keys, span)
        keys, order = keys.sort(stable=True)
        ranks = (keys != torch.cat([keys[:1], keys[:-1]])).cumsum(0)
        # The one wait for a GPU: it tells how many cells there are, and whether the keys held.
        *bounds, last = torch.cat([lows, highs, ranks[-1:]]).tolist()
        spans = [high - low for low, high in zip(bounds[:3], bounds[3:], strict=True)]
        if math.prod(spans) * clouds.count >= 2**63:
            raise UserError(
                f"The points span {' × '.join(map(str, spans))} grid cells, too many to index. "
                "Check that coordinates are in metres, and remove far outliers."
            )
        offsets = functional.pad(count_each(ranks, last + 1).cumsum(0), (1, 0))
        strides, reach = (spans[1] * spans[2], spans[2], 1), max(map(abs, bounds))
        return cls(keys.index_select(0, offsets[:-1]), strides, reach, order, offsets, ranks)


@dataclass(frozen=True, eq=False)
class Voxels:
    size: float
    clouds: Clouds
    """One point for each voxel: the mean of its children, which are the points that it holds."""
    coordinates: Tensor
    """(M, 3) each voxel's lowest corner divided by `size`."""
    children: Cells

    def pool(self, values: Tensor) -> Tensor:
        """The (M, C) mean over each voxel of its children's (N, C) values. Differentiable."""
        if not values.shape[1]:
            return values[: len(self.clouds)]
        return _Mean.apply(values, self.children)


def voxelize(clouds: Clouds, size: float) -> Voxels:
    """Averages the points in each cell of a grid of `size` metres with a corner at the origin."""
    return _merge(clouds, grid_coordinates(clouds.points, size), size)


def voxel_pyramid(clouds: Clouds, size: float, levels: int) -> list[Voxels]:
    """Voxels of `size`, then twice that and so on. Each level averages the one before it."""
    pyramid = [voxelize(clouds, size)]
    while len(pyramid) < levels:
        finer = pyramid[-1]
        pyramid.append(_merge(finer.clouds, finer.coordinates >> 1, finer.size * 2))
    return pyramid


def grid_coordinates(points: Tensor, size: float) -> Tensor:
    # CUDA would multiply by a number's reciprocal, and so put points on a face in another cell.
    divisor = points.new_full((), size)
    # The clamp keeps the conversion defined; `Cells.of` then refuses such a span.
    return (points / divisor).floor_().clamp_(-(2.0**62), 2.0**62).long()


def _merge(clouds: Clouds, coordinates: Tensor, size: float) -> Voxels:
    cells = Cells.of(coordinates, clouds)
    first = cells.firsts
    batch_index = clouds.batch_index.index_select(0, first)
    means = Clouds(_Mean.apply(clouds.points, cells), batch_index, clouds.count)
    return Voxels(size, means, coordinates.index_select(0, first), cells)


class _Mean(torch.autograd.Function):
    """`embedding_bag` sums without atomics; its own backward would sort the points again."""

    @staticmethod
    def forward(context: Any, values: Tensor, cells: Cells) -> Tensor:
        context.cells = cells
        wide = summable(values.detach())
        sums = functional.embedding_bag(
            cells.order, wide, cells.offsets, mode="sum", include_last_offset=True
        )
        return sums.div_(cells.offsets.diff()[:, None]).to(values.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        cells = context.cells
        return (gradient / cells.offsets.diff()[:, None]).index_select(0, cells.parents), None
