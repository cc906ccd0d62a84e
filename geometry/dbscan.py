"""Density-based clustering (Ester et al. 1996)."""

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.dispatch import inlined, kernel, operator, parallel_kernel
from bench.geometry.search_grid import HostGrid, SearchGrid

NOISE = -1


def dbscan(clouds: Clouds, radius: float, min_points: int) -> Tensor:
    """Each point's cluster, or `NOISE`. Clusters are numbered by their first core point.

    A core point has at least `min_points` of its cloud within `radius`, itself and the
    boundary included. Cores and their clusters are scikit-learn's. Any other point joins the
    nearest core within the radius, and of equally near ones the first.
    """
    grid = SearchGrid.of(clouds, radius)
    order, count = grid.cells.order, len(clouds)
    core, roots = _clusters(grid, radius**2, min_points)
    first_core = order.new_full((count + 1,), count).scatter_reduce_(
        0, roots, order.where(core, count), "amin"
    )
    numbers = order.new_zeros(count + 1).index_fill_(0, first_core, 1).cumsum(0) - 1
    numbers[count:].fill_(NOISE)
    return torch.empty_like(order).scatter_(0, order, numbers[first_core[roots]])


@operator("dbscan", cuda="dbscan:components")
def _clusters(grid: SearchGrid, reach: float, min_points: int) -> tuple[Tensor, Tensor]:
    """Whether each point is a core, and its cluster's root or N for noise, in the grid's order."""
    arrays = grid.on_host()
    core = _cores(arrays, float(reach), min_points)
    slabs = np.linspace(0, len(arrays.starts), get_num_threads() + 1).astype(np.int64)
    return torch.from_numpy(core), torch.from_numpy(_components(arrays, float(reach), core, slabs))


@inlined
def _distance(axes: np.ndarray, i: int, j: int) -> float:
    """The squared distance between two points, in float64 as scikit-learn has it."""
    p, q = np.uint32(i), np.uint32(j)
    x = np.float64(axes[0, p]) - axes[0, q]
    y = np.float64(axes[1, p]) - axes[1, q]
    z = np.float64(axes[2, p]) - axes[2, q]
    return x * x + y * y + z * z


@parallel_kernel
def _cores(grid: HostGrid, reach: float, min_points: int) -> np.ndarray:
    axes, _, offsets, starts, ends = grid
    core = np.empty(axes.shape[1], np.bool_)
    for cell in prange(len(starts)):
        for i in range(offsets[cell], offsets[cell + 1]):
            count = 0
            # The point's own column comes first: in a dense cloud, it is enough.
            for column in (4, 1, 3, 5, 7, 0, 2, 6, 8):
                for j in range(starts[cell, column], ends[cell, column]):
                    count += _distance(axes, i, j) <= reach
                    if count >= min_points:
                        break
                if count >= min_points:
                    break
            core[i] = count >= min_points
    return core


@inlined
def find_root(parents: np.ndarray, i: int) -> int:
    """The root of `i` in a union–find forest. The path to it is halved on the way."""
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@parallel_kernel
def _components(grid: HostGrid, reach: float, core: np.ndarray, slabs: np.ndarray) -> np.ndarray:
    """Each thread joins the cores within one slab of cells. Then the slabs are joined."""
    count, offsets = len(core), grid.offsets
    # The points from j up to runs[j] are cores of one cluster, so a dense cloud is skipped through.
    parents, runs = np.arange(count + 1), np.arange(1, count + 1)
    for k in prange(len(slabs) - 1):
        _join(grid, reach, core, parents, runs, slabs[k : k + 2], True)
    for k in range(1, len(slabs) - 1):
        _join(grid, reach, core, parents, runs, slabs[k : k + 2], False)
    for i in range(count):
        parents[i] = parents[parents[i]]
    for cell in prange(len(grid.starts)):
        for i in range(offsets[cell], offsets[cell + 1]):
            if not core[i]:
                parents[i] = parents[_nearest_core(grid, cell, reach, core, i)]
    return parents[:count]


@kernel
def _join(
    grid: HostGrid,
    reach: float,
    core: np.ndarray,
    parents: np.ndarray,
    runs: np.ndarray,
    slab: np.ndarray,
    within: bool,
) -> None:
    """Joins the cores of a slab of cells to the earlier cores `within` it, or else before it."""
    axes, _, offsets, starts, ends = grid
    partners = (offsets[slab[0]], len(core)) if within else (0, offsets[slab[0]])
    for cell in range(slab[0], slab[1]):
        if starts[cell, 0] >= partners[1]:
            return
        for i in range(offsets[cell], offsets[cell + 1]):
            if not core[i]:
                continue
            root = find_root(parents, i)
            # Each pair once: the columns after the point's own hold only later points.
            for column in range(4, -1, -1):
                j = max(starts[cell, column], partners[0])
                end = min(ends[cell, column], i, partners[1])
                while j < end:
                    if not (core[j] and (parents[j] == root or _distance(axes, i, j) <= reach)):
                        j += 1
                        continue
                    other = find_root(parents, j)
                    root, absorbed = min(root, other), max(root, other)
                    parents[absorbed] = parents[j] = root
                    while runs[j] < end and core[runs[j]] and find_root(parents, runs[j]) == root:
                        runs[j] = runs[runs[j]]
                    j = runs[j]


@inlined
def _nearest_core(grid: HostGrid, cell: int, reach: float, core: np.ndarray, i: int) -> int:
    axes, order, _, starts, ends = grid
    nearest, best = len(core), (reach, len(core))
    for column in range(9):
        for j in range(starts[cell, column], ends[cell, column]):
            if core[j] and (_distance(axes, i, j), order[j]) < best:
                nearest, best = j, (_distance(axes, i, j), order[j])
    return nearest
