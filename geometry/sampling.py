"""PointNet++'s sampling and grouping, on batches of clouds of one size."""

import numpy as np
import torch
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from bench.geometry.cpu.z_order import z_order
from bench.geometry.dispatch import kernel, on_host, operator, parallel_kernel

_BLOCK = 256
_CENTRES = 32


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Farthest point sampling: (B, count) indices into (B, N, 3) points, starting with point 0.

    Ties go to the lowest index, so once every distinct point is taken the first one repeats.
    """
    if not count:
        return points.new_empty((len(points), 0), dtype=torch.int64)
    if not points.shape[1]:
        raise ValueError("there are no points to choose from")
    return _farthest_points(_axes(points), count)


def ball_query(points: Tensor, centres: Tensor, radius: float, count: int) -> Tensor:
    """(B, M, count) indices of the first of (B, N, 3) points strictly within `radius` of centres.

    A group with too few repeats its first member, and an empty one is all 0.
    """
    return _ball_query(_axes(points), centres.detach().float(), radius**2, count)


@operator("farthest_points", cuda="sampling:farthest_points")
def _farthest_points(axes: Tensor, count: int) -> Tensor:
    chosen = np.empty((len(axes), count), np.int64)
    _farthest(axes.numpy(), chosen)
    return torch.from_numpy(chosen)


@operator("ball_query", cuda="sampling:ball_query")
def _ball_query(axes: Tensor, centres: Tensor, reach: float, count: int) -> Tensor:
    middles, groups = on_host(centres, np.float32), np.empty((*centres.shape[:2], count), np.int64)
    order = np.array([z_order(each) for each in middles], np.int64).reshape(middles.shape[:2])
    _balls(axes.numpy(), middles, order, np.float32(reach), groups)
    return torch.from_numpy(groups)


def _axes(points: Tensor) -> Tensor:
    return points.detach().float().mT.contiguous()


@parallel_kernel
def _farthest(axes: np.ndarray, chosen: np.ndarray) -> None:
    for cloud in prange(len(axes)):
        _farthest_in_cloud(axes[cloud, 0], axes[cloud, 1], axes[cloud, 2], chosen[cloud])


@kernel
def _farthest_in_cloud(x: np.ndarray, y: np.ndarray, z: np.ndarray, chosen: np.ndarray) -> None:
    # Squared distances as their bits: these order alike, and an integer maximum vectorises.
    gaps = np.full(len(x), np.inf, np.float32).view(np.int32)
    last = 0
    for step in range(len(chosen)):
        chosen[step] = last
        px, py, pz, widest = x[last], y[last], z[last], -1
        for start in range(0, len(x), _BLOCK):
            in_block = np.int32(0)
            for j in range(np.uint64(start), np.uint64(min(start + _BLOCK, len(x)))):
                dx, dy, dz = x[j] - px, y[j] - py, z[j] - pz
                bits = np.float32(abs(dx * dx + dy * dy + dz * dz)).view(np.int32)
                gaps[j] = gap = min(gaps[j], bits)
                in_block = max(in_block, gap)
            if in_block > widest:
                widest, last = int(in_block), start
        while gaps[last] != widest:
            last += 1


@parallel_kernel
def _balls(
    axes: np.ndarray, centres: np.ndarray, order: np.ndarray, reach: np.float32, groups: np.ndarray
) -> None:
    runs = (centres.shape[1] + _CENTRES - 1) // _CENTRES
    for k in prange(len(centres) * runs):
        cloud, run = divmod(np.int64(k), runs)
        members = order[cloud, run * _CENTRES : (run + 1) * _CENTRES]
        _balls_together(axes[cloud], centres[cloud], members, reach, groups[cloud])


@kernel
def _balls_together(
    axes: np.ndarray,
    centres: np.ndarray,
    members: np.ndarray,
    reach: np.float32,
    groups: np.ndarray,
) -> None:
    """Centres that lie close together search only the points within reach of their bounds."""
    low, high = centres[members[0]].copy(), centres[members[0]].copy()
    for m in members:
        for axis in range(3):
            low[axis] = min(low[axis], centres[m, axis])
            high[axis] = max(high[axis], centres[m, axis])
    names = np.empty(axes.shape[1], np.int64)
    near = np.empty((3, _within(axes, low, high, reach, names)), np.float32)
    for j in range(near.shape[1]):
        near[0, j], near[1, j], near[2, j] = axes[0, names[j]], axes[1, names[j]], axes[2, names[j]]
    for m in members:
        group = groups[m]
        count = _within(near, centres[m], centres[m], reach, group)
        for slot in range(len(group)):
            group[slot] = names[group[slot]] if slot < count else group[0] if count else 0


@kernel
def _within(
    axes: np.ndarray, low: np.ndarray, high: np.ndarray, reach: np.float32, found: np.ndarray
) -> int:
    """Fills `found` with the first points whose squared distance from a box is below `reach`."""
    x0, y0, z0, x1, y1, z1, count = low[0], low[1], low[2], high[0], high[1], high[2], 0
    for start in range(0, axes.shape[1], 32):
        inside = np.uint32(0)
        for bit in range(np.uint32(min(32, axes.shape[1] - start))):
            j = np.uint64(start + bit)
            x, y, z = axes[0, j], axes[1, j], axes[2, j]
            dx, dy, dz = x - min(max(x, x0), x1), y - min(max(y, y0), y1), z - min(max(z, z0), z1)
            inside = np.uint32(inside | np.uint32(dx * dx + dy * dy + dz * dz < reach) << bit)
        while inside:
            if count == len(found):
                return count
            found[count] = start + trailing_zeros(inside)
            inside, count = np.uint32(inside & (inside - 1)), count + 1
    return count
