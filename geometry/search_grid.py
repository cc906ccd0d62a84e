"""A grid that finds the candidates for everything within one radius of each point."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from bench.geometry import dispatch
from bench.geometry.clouds import Clouds
from bench.geometry.dispatch import kernel
from bench.geometry.successors import successors
from bench.geometry.transfers import upload_like
from bench.geometry.voxels import Cells, grid_coordinates


@dataclass(frozen=True, eq=False)
class SearchGrid:
    cells: Cells
    axes: Tensor
    """(3, N) the points in the order of the cells."""
    starts: Tensor
    """(M, 9) the 27 cells around a cell are nine upright columns, each one run of those points."""
    ends: Tensor

    @classmethod
    def of(cls, clouds: Clouds, radius: float) -> "SearchGrid":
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

    def on_host(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Axes, order, offsets, starts and ends."""
        order, offsets = self.cells.order.numpy(), self.cells.offsets.numpy()
        return self.axes.numpy(), order, offsets, self.starts.numpy(), self.ends.numpy()


@kernel
def candidates(
    axes: np.ndarray, order: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates and indices of the points around one cell.

    The coordinates are padded to whole vectors with points that lie infinitely far away.
    """
    total = 0
    for column in range(9):
        total += ends[column] - starts[column]
    near = np.full((3, (total + 63) // 64 * 64), np.inf, np.float32)
    names, slot = np.empty(total, np.int32), 0
    for column in range(9):
        for j in range(starts[column], ends[column]):
            near[0, slot], near[1, slot], near[2, slot] = axes[0, j], axes[1, j], axes[2, j]
            names[slot] = order[j]
            slot += 1
    return near, names
