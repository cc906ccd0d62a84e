"""Each point's nearest neighbours within a radius."""

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.dispatch import inlined, kernel, operator, parallel_kernel
from bench.geometry.search_grid import HostGrid, SearchGrid

# Halvings of the squared radius after which two distances count as tied.
BISECTIONS = 24


def nearest_neighbours(clouds: Clouds, radius: float, limit: int) -> Tensor:
    """For each point, the `limit` nearest points of its cloud strictly within `radius`.

    Returns (N, limit) int32 indices, the point itself among them, in no particular order and
    padded at the end with −1. Ties for the last place fall the same way in every batch.
    """
    return _neighbours(SearchGrid.of(clouds, radius), radius**2, limit)


@operator("nearest_neighbours", cuda="neighbours:search")
def _neighbours(grid: SearchGrid, reach: float, limit: int) -> Tensor:
    found = np.empty((grid.axes.shape[1], limit), np.int32)
    _search(grid.on_host(), np.float32(reach), found, get_num_threads())
    return torch.from_numpy(found)


@parallel_kernel
def _search(grid: HostGrid, reach: np.float32, found: np.ndarray, threads: int) -> None:
    cells = len(grid.starts)
    for thread in prange(threads):
        # Dealing out short runs of cells evens the load, since clutter is never spread evenly.
        for run in range(16 * thread, cells, 16 * threads):
            for cell in range(run, min(run + 16, cells)):
                _search_cell(grid, cell, reach, found)


@kernel
def _candidates(grid: HostGrid, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates and indices of the points around one cell.

    The coordinates are padded to whole vectors with points that lie infinitely far away.
    """
    axes, order, _, starts, ends = grid
    total = 0
    for column in range(9):
        total += ends[cell, column] - starts[cell, column]
    near = np.full((3, (total + 63) // 64 * 64), np.inf, np.float32)
    names, slot = np.empty(total, np.int32), 0
    for column in range(9):
        for j in range(starts[cell, column], ends[cell, column]):
            near[0, slot], near[1, slot], near[2, slot] = axes[0, j], axes[1, j], axes[2, j]
            names[slot] = order[j]
            slot += 1
    return near, names


@kernel
def _search_cell(grid: HostGrid, cell: int, reach: np.float32, found: np.ndarray) -> None:
    axes, order, offsets, _, _ = grid
    near, names = _candidates(grid, cell)
    x, y, z, total, padded = near[0], near[1], near[2], len(names), near.shape[1]
    distances, chosen = np.empty(padded, np.float32), np.empty(total + 1, np.int32)
    limit = found.shape[1]
    for i in range(offsets[cell], offsets[cell + 1]):
        px, py, pz = axes[0, i], axes[1, i], axes[2, i]
        for j in range(padded):
            dx, dy, dz = x[j] - px, y[j] - py, z[j] - pz
            distances[j] = dx * dx + dy * dy + dz * dz
        low, high = _cut_off(distances, reach, limit)
        count = np.uint32(0)
        for j in range(total):
            chosen[count] = names[j]
            count = np.uint32(count + np.uint32(distances[j] < low))
        if low < high:
            for j in range(total):
                if count < limit and low <= distances[j] < high:
                    chosen[count] = names[j]
                    count = np.uint32(count + 1)
        row = order[i]
        for j in range(min(limit, count)):
            found[row, j] = chosen[j]
        found[row, count:] = -1


@inlined
def _cut_off(distances: np.ndarray, reach: np.float32, limit: int) -> tuple[np.float32, np.float32]:
    """Squared distances below `low` are in; those from `low` up to `high` tie for what is left."""
    if _count_below(distances, reach) <= limit:
        return reach, reach
    low, high = np.float32(0), reach
    for _ in range(BISECTIONS):
        middle = (low + high) * np.float32(0.5)
        count = _count_below(distances, middle)
        if count == limit:
            return middle, middle
        low, high = (middle, high) if count < limit else (low, middle)
    return low, high


@inlined
def _count_below(distances: np.ndarray, bound: np.float32) -> np.int32:
    count = np.int32(0)
    for j in range(len(distances)):
        count = np.int32(count + np.int32(distances[j] < bound))
    return count
