"""PointNet++'s sampling and grouping, on batches of clouds of one size."""

import numpy as np
import torch
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from bench.geometry import dispatch
from bench.geometry.dispatch import kernel, on_host, parallel_kernel

_BLOCK = 256


def farthest_points(points: Tensor, count: int) -> Tensor:
    """(B, count) indices into (B, N, 3) points: the first, then each time the farthest so far.

    Ties go to the lowest index, so once every distinct point is taken the first one repeats.
    """
    chosen = torch.empty((len(points), count), dtype=torch.int64, device=points.device)
    if count and not points.shape[1]:
        raise ValueError("there are no points to choose from")
    if dispatch.on_cuda(points):
        from bench.geometry.cuda import sampling as cuda

        cuda.farthest_points(_axes(points), chosen)
    else:
        _farthest(_axes(points).numpy(), chosen.numpy())
    return chosen


def ball_query(points: Tensor, centres: Tensor, radius: float, count: int) -> Tensor:
    """(B, M, count) indices of the first of (B, N, 3) points strictly within `radius` of centres.

    A group with too few repeats its first member, and an empty one is all 0.
    """
    groups = torch.empty((*centres.shape[:2], count), dtype=torch.int64, device=points.device)
    if dispatch.on_cuda(points):
        from bench.geometry.cuda import sampling as cuda

        cuda.ball_query(_axes(points), _axes(centres), radius**2, groups)
    else:
        _balls(
            _axes(points).numpy(),
            on_host(centres, np.float32),
            np.float32(radius**2),
            groups.numpy(),
        )
    return groups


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
def _balls(axes: np.ndarray, centres: np.ndarray, reach: np.float32, groups: np.ndarray) -> None:
    for k in prange(centres.shape[0] * centres.shape[1]):
        cloud, m = divmod(np.int64(k), centres.shape[1])
        _ball(axes[cloud], centres[cloud, m], reach, groups[cloud, m])


@kernel
def _ball(axes: np.ndarray, centre: np.ndarray, reach: np.float32, group: np.ndarray) -> None:
    px, py, pz, count = centre[0], centre[1], centre[2], 0
    for start in range(0, axes.shape[1], 32):
        inside = np.uint32(0)
        for bit in range(np.uint32(min(32, axes.shape[1] - start))):
            j = np.uint64(start + bit)
            dx, dy, dz = axes[0, j] - px, axes[1, j] - py, axes[2, j] - pz
            inside = np.uint32(inside | np.uint32(dx * dx + dy * dy + dz * dz < reach) << bit)
        while inside:
            group[count] = start + trailing_zeros(inside)
            inside, count = np.uint32(inside & (inside - 1)), count + 1
            if count == len(group):
                return
    group[count:] = group[0] if count else 0
