"""Each point's nearest neighbours within a radius."""

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.dispatch import inlined, kernel, operator, parallel_kernel
from bench.geometry.search_grid import SearchGrid, candidates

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
    _search(*grid.on_host(), np.float32(reach), found, get_num_threads())
    return torch.from_numpy(found)


@parallel_kernel
def _search(
    axes: np.ndarray,
    order: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    reach: np.float32,
    found: np.ndarray,
    threads: int,
) -> None:
    for thread in prange(threads):
        # Dealing out short runs of cells evens the load, since clutter is never spread evenly.
        for run in range(16 * thread, len(starts), 16 * threads):
            for cell in range(run, min(run + 16, len(starts))):
                members = offsets[cell], offsets[cell + 1]
                _search_cell(axes, order, members, starts[cell], ends[cell], reach, found)


@kernel
def _search_cell(
    axes: np.ndarray,
    order: np.ndarray,
    members: tuple[int, int],
    starts: np.ndarray,
    ends: np.ndarray,
    reach: np.float32,
    found: np.ndarray,
) -> None:
    near, names = candidates(axes, order, starts, ends)
    x, y, z, total, padded = near[0], near[1], near[2], len(names), near.shape[1]
    distances, chosen = np.empty(padded, np.float32), np.empty(total + 1, np.int32)
    limit = found.shape[1]
    for i in range(members[0], members[1]):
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
