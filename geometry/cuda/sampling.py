"""Farthest point sampling and ball query on CUDA."""

from functools import cache

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from bench.geometry.transfers import upload

# Without fused multiply-adds, distances have the CPU's bits, and so near ties fall alike.
ROUND_AS_THE_HOST = {"enable_fp_fusion": False}

_WARPS, _BUCKETS_PER_WARP = 16, 32
_BUCKET_BLOCK = 128
_CELL_BITS = 10
_CENTRES = 8
_CANDIDATES = 256


def farthest_points(axes: Tensor, count: int) -> Tensor:
    """Buckets are runs of points along a Z-order curve. A step updates only those near its point.

    They are dealt out to the warps in turn, so that those few are updated side by side.
    """
    clouds, _, size = axes.shape
    blocks = triton.cdiv(size, _WARPS * _BUCKETS_PER_WARP * _BUCKET_BLOCK)
    bucket_size = blocks * _BUCKET_BLOCK
    buckets = triton.cdiv(size, bucket_size)
    # The last point fills up the last bucket.
    places = torch.arange(buckets * bucket_size, device=axes.device).clamp_(max=size - 1)
    order = _z_order(axes).index_select(1, places)
    ordered = axes.gather(2, order[:, None].expand(-1, 3, -1))
    lows, highs = ordered.unflatten(2, (buckets, bucket_size)).aminmax(dim=3)
    gaps, chosen = axes.new_full(order.shape, torch.inf), order.new_empty(clouds, count)
    _farthest[(clouds,)](
        axes, gaps, chosen, ordered, order.int(), lows, highs, size, count, buckets, blocks,
        WARPS=_WARPS, PER_WARP=_BUCKETS_PER_WARP, BLOCK=_BUCKET_BLOCK,
        num_warps=_WARPS, **ROUND_AS_THE_HOST,
    )  # fmt: skip
    return chosen


def ball_query(axes: Tensor, centres: Tensor, reach: float, size: int) -> Tensor:
    clouds, centre_count, _ = centres.shape
    groups = axes.new_full((clouds, centre_count, size), -1, dtype=torch.int64)
    _balls[triton.cdiv(centre_count, _CENTRES), clouds](
        axes, centres.mT.contiguous(), groups, axes.shape[2], centre_count, size, reach,
        CENTRES=_CENTRES, CANDIDATES=_CANDIDATES, **ROUND_AS_THE_HOST,
    )  # fmt: skip
    return torch.where(groups < 0, groups[..., :1].clamp(min=0), groups)


def _z_order(axes: Tensor) -> Tensor:
    low, high = axes.aminmax(dim=2, keepdim=True)
    last = 2**_CELL_BITS - 1
    # The mask keeps a point that is not finite within the table.
    cells = ((axes - low) / (high - low).amax(1, keepdim=True) * last).long() & last
    spread = _spread_bits(axes.device).expand(len(axes), -1, -1)
    return spread.gather(2, cells).sum(1, dtype=torch.int32).argsort(1)


@cache
def _spread_bits(device: torch.device) -> Tensor:
    """The (3, cells) bits that a cell's index on each axis adds to its place on the curve."""
    cells, bits = np.arange(2**_CELL_BITS)[:, None], np.arange(_CELL_BITS)
    spread = ((cells >> bits & 1) << 3 * bits).sum(1)
    return upload(spread << np.arange(3)[:, None], device, torch.int32)


@triton.jit
def squared_distances(
    axes: tensor, count: int, j: tensor, x: tensor, y: tensor, z: tensor
) -> tensor:
    """Squared distances from (x, y, z) to the points j of a (3, count) cloud; inf past its end."""
    real = j < count
    dx = tl.load(axes + j, real, 0.0) - x
    dy = tl.load(axes + count + j, real, 0.0) - y
    dz = tl.load(axes + count + count + j, real, 0.0) - z
    return tl.where(real, dx * dx + dy * dy + dz * dz, float("inf"))


@triton.jit
def point(axes: tensor, count: int, i: tensor) -> tensor:
    return tl.load(axes + i), tl.load(axes + count + i), tl.load(axes + count + count + i)


@triton.jit
def _bits(distance: tensor) -> tensor:
    """The distances' bits as integers, which order as the distances do, with NaN last."""
    return distance.to(tl.int32, bitcast=True) & 0x7FFFFFFF


@triton.jit
def _beyond(lows: tensor, highs: tensor, x: tensor) -> tensor:
    return tl.maximum(tl.maximum(lows - x, x - highs), 0.0)


@triton.jit(do_not_specialize=["count", "wanted", "buckets", "blocks"])
def _farthest(
    axes: tensor, gaps: tensor, chosen: tensor, ordered: tensor, order: tensor,
    lows: tensor, highs: tensor, count: int, wanted: int, buckets: int, blocks: int,
    WARPS: tl.constexpr, PER_WARP: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """A key is a gap's bits above the complement of an index, so the largest is the next point."""
    cloud, padded = tl.program_id(0).to(tl.int64), buckets * blocks * BLOCK
    axes, ordered = axes + cloud * 3 * count, ordered + cloud * 3 * padded
    gaps, order = gaps + cloud * padded, order + cloud * padded
    each = tl.arange(0, WARPS)[:, None] + WARPS * tl.arange(0, PER_WARP)[None, :]
    x0, y0, z0 = point(lows + cloud * 3 * buckets, buckets, tl.minimum(each, buckets - 1))
    x1, y1, z1 = point(highs + cloud * 3 * buckets, buckets, tl.minimum(each, buckets - 1))
    widest = tl.where(each < buckets, tl.full((WARPS, PER_WARP), 2**63 - 1, tl.int64), -1)
    last = tl.zeros((), tl.int32)
    for step in range(wanted):
        tl.store(chosen + cloud * wanted + step, last)
        x, y, z = point(axes, count, last)
        dx, dy, dz = _beyond(x0, x1, x), _beyond(y0, y1, y), _beyond(z0, z1, z)
        near = _bits(dx * dx + dy * dy + dz * dz) <= (widest >> 32).to(tl.int32)
        rounds = tl.max(tl.sum(near.to(tl.int32), 1))
        while rounds > 0:
            # A warp with none left takes the bucket past the end.
            bucket = tl.min(tl.where(near, each, buckets), 1, keep_dims=True)
            keys = tl.full((WARPS, BLOCK), -1, tl.int64)
            for block in range(blocks):
                j = (bucket * blocks + block) * BLOCK + tl.arange(0, BLOCK)[None, :]
                old, name = tl.load(gaps + j, j < padded, 0.0), tl.load(order + j, j < padded, 0)
                gap = tl.minimum(_bits(old), _bits(squared_distances(ordered, padded, j, x, y, z)))
                tl.store(gaps + j, gap.to(tl.float32, bitcast=True), j < padded)
                keys = tl.maximum(keys, gap.to(tl.int64) << 32 | (0x7FFFFFFF - name))
            widest = tl.where(near & (each == bucket), tl.max(keys, 1, keep_dims=True), widest)
            near, rounds = near & (each != bucket), rounds - 1
        last = 0x7FFFFFFF - (tl.max(tl.max(widest, 1)) & 0x7FFFFFFF).to(tl.int32)
        tl.debug_barrier()


@triton.jit(do_not_specialize=["count", "centre_count", "size"])
def _balls(
    axes: tensor, centres: tensor, groups: tensor,
    count: int, centre_count: int, size: int, reach: float,
    CENTRES: tl.constexpr, CANDIDATES: tl.constexpr,
) -> None:  # fmt: skip
    cloud = tl.program_id(1).to(tl.int64)
    m = tl.program_id(0) * CENTRES + tl.arange(0, CENTRES)[:, None]
    centres += cloud * 3 * centre_count
    x, y, z = point(centres, centre_count, tl.minimum(m, centre_count - 1))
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
