"""A grid that finds the candidates for everything within one radius of each point."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bench.geometry import dispatch
from bench.geometry.clouds import Clouds
from bench.geometry.successors import successors
from bench.geometry.transfers import upload_like
from bench.geometry.voxels import Cells, grid_coordinates


class HostGrid(NamedTuple):
    """A `SearchGrid` and its `Cells` as the NumPy arrays that CPU kernels take."""

    axes: np.ndarray
    order: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


@dataclass(frozen=True, eq=False)
class SearchGrid:
    cells: Cells
    axes: Tensor
    """(3, N) the points in the order of the cells."""
    starts: Tensor
    """(M, 9) where each of the nine upright columns of cells around a cell starts in `axes`."""
    ends: Tensor

    @classmethod
    def of(cls, clouds: Clouds, radius: float) -> SearchGrid:
        # With slightly wider cells, rounding cannot put neighbours two cells apart.
        cells = Cells.of(grid_coordinates(clouds.points, radius * 1.001), clouds)
        along_x, along_y, _ = cells.strides
        steps = [x * along_x + y * along_y for x, y in product((-1, 0, 1), repeat=2)]
        axes = clouds.points.detach().float().index_select(0, cells.order).T.contiguous()
        starts, ends = (
            cells.offsets.index_select(0, successors(cells.keys, cells.keys, each).flatten())
            for each in upload_like(cells.keys, np.add.outer((-1, 2), steps))
        )
        return cls(cells, axes, starts.view(-1, 9), ends.view(-1, 9))

    @property
    def device(self) -> torch.device:
        return self.axes.device

    @property
    def is_cuda(self) -> bool:
        return dispatch.on_cuda(self.axes)

    def on_host(self) -> HostGrid:
        parts = self.axes, self.cells.order, self.cells.offsets, self.starts, self.ends
        return HostGrid(*(each.numpy() for each in parts))
