"""Farthest point sampling and ball query on CUDA."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

_FARTHEST_BLOCK = 4096
_CENTRES = 8
_CANDIDATES = 256


def farthest_points(axes: Tensor, chosen: Tensor) -> None:
    gaps = torch.full_like(axes[:, 0], torch.inf, memory_format=torch.contiguous_format)
    _farthest[(len(axes),)](
        axes, gaps, chosen, axes.shape[2], chosen.shape[1], BLOCK=_FARTHEST_BLOCK, num_warps=16
    )


def ball_query(axes: Tensor, centres: Tensor, reach: float, groups: Tensor) -> None:
    clouds, centre_count, size = groups.shape
    groups.fill_(-1)
    _balls[triton.cdiv(centre_count, _CENTRES), clouds](
        axes, centres, groups, axes.shape[2], centre_count, size, reach,
        CENTRES=_CENTRES, CANDIDATES=_CANDIDATES,
    )  # fmt: skip
    groups.copy_(torch.where(groups < 0, groups[..., :1].clamp(min=0), groups))


@triton.jit
def squared_distances(
    axes: tensor, count: int, j: tensor, x: tensor, y: tensor, z: tensor
) -> tensor:
    """From (x, y, z) to the points j of a (3, count) cloud. Infinite past its end."""
    real = j < count
    dx = tl.load(axes + j, real, 0.0) - x
    dy = tl.load(axes + count + j, real, 0.0) - y
    dz = tl.load(axes + count + count + j, real, 0.0) - z
    return tl.where(real, dx * dx + dy * dy + dz * dz, float("inf"))


@triton.jit
def point(axes: tensor, count: int, i: tensor) -> tensor:
    return tl.load(axes + i), tl.load(axes + count + i), tl.load(axes + count + count + i)


@triton.jit(do_not_specialize=["count", "wanted"])
def _farthest(
    axes: tensor, gaps: tensor, chosen: tensor, count: int, wanted: int, BLOCK: tl.constexpr
) -> None:
    cloud = tl.program_id(0).to(tl.int64)
    axes, gaps, chosen = axes + cloud * 3 * count, gaps + cloud * count, chosen + cloud * wanted
    last = tl.zeros((), tl.int32)
    for step in range(wanted):
        tl.store(chosen + step, last)
        x, y, z = point(axes, count, last)
        widest = tl.full((), -1.0, tl.float32)
        for start in range(0, count, BLOCK):
            j = start + tl.arange(0, BLOCK)
            gap = tl.minimum(
                tl.load(gaps + j, j < count, -1.0), squared_distances(axes, count, j, x, y, z)
            )
            tl.store(gaps + j, gap, j < count)
            in_block, place = tl.max(gap, 0, return_indices=True)
            last = tl.where(in_block > widest, start + place, last)
            widest = tl.maximum(widest, in_block)
        tl.debug_barrier()


@triton.jit(do_not_specialize=["count", "centre_count", "size"])
def _balls(
    axes: tensor, centres: tensor, groups: tensor,
    count: int, centre_count: int, size: int, reach: float,
    CENTRES: tl.constexpr, CANDIDATES: tl.constexpr,
) -> None:  # fmt: skip
    cloud = tl.program_id(1).to(tl.int64)
    m = tl.program_id(0) * CENTRES + tl.arange(0, CENTRES)[:, None]
    x, y, z = point(
        centres + cloud * 3 * centre_count, centre_count, tl.minimum(m, centre_count - 1)
    )
    group = groups + (cloud * centre_count + m) * size
    found = tl.where(m < centre_count, 0, size)
    start = 0
    while (start < count) & (tl.min(found) < size):
        j = start + tl.arange(0, CANDIDATES)[None, :]
        inside = squared_distances(axes + cloud * 3 * count, count, j, x, y, z) < reach
        slot = found + tl.cumsum(inside.to(tl.int32), 1)
        tl.store(group + slot - 1, j, inside & (slot <= size))
        found += tl.sum(inside.to(tl.int32), 1, keep_dims=True)
        start += CANDIDATES
