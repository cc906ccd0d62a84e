"""Neighbour search on CUDA: the CPU's bisection, with a block of points in each program."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from bench.geometry.neighbours import BISECTIONS
from bench.geometry.search_grid import SearchGrid

_POINTS = 16
_CANDIDATES = 32


def search(grid: SearchGrid, reach: float, limit: int) -> Tensor:
    count = grid.axes.shape[1]
    found = grid.axes.new_full((count, limit), -1, dtype=torch.int32)
    _search[(triton.cdiv(count, _POINTS),)](
        grid.axes, grid.cells.order, grid.cells.ranks, grid.starts, grid.ends, found,
        count, limit, reach,
        BISECTIONS=BISECTIONS, POINTS=_POINTS, CANDIDATES=_CANDIDATES,
    )  # fmt: skip
    return found


@triton.jit
def _distances(axes: tensor, count: int, i: tensor, j: tensor, real: tensor) -> tensor:
    x = tl.load(axes + j, real, 0.0) - tl.load(axes + i)[:, None]
    y = tl.load(axes + count + j, real, 0.0) - tl.load(axes + count + i)[:, None]
    z = tl.load(axes + count + count + j, real, 0.0) - tl.load(axes + count + count + i)[:, None]
    # Explicit fused steps round alike in every pass.
    return tl.where(real, tl.fma(x, x, tl.fma(y, y, z * z)), float("inf"))


@triton.jit
def _count_below(
    axes: tensor,
    count: int,
    i: tensor,
    starts: tensor,
    ends: tensor,
    bound: tensor,
    CANDIDATES: tl.constexpr,
) -> tensor:
    below = tl.zeros((i.shape[0], CANDIDATES), tl.int32)
    for column in range(9):
        start, end = tl.load(starts + column), tl.load(ends + column)
        while tl.max(end - start) > 0:
            j = start[:, None] + tl.arange(0, CANDIDATES)[None, :]
            below += (_distances(axes, count, i, j, j < end[:, None]) < bound[:, None]).to(tl.int32)
            start += CANDIDATES
    return tl.sum(below, 1)


@triton.jit(do_not_specialize=["count", "limit"])
def _search(
    axes: tensor, order: tensor, ranks: tensor, starts: tensor, ends: tensor, found: tensor,
    count: int, limit: int, reach: float,
    BISECTIONS: tl.constexpr, POINTS: tl.constexpr, CANDIDATES: tl.constexpr,
) -> None:  # fmt: skip
    wanted = tl.program_id(0) * POINTS + tl.arange(0, POINTS)
    i = tl.minimum(wanted, count - 1)
    cell = tl.load(ranks + i)
    starts, ends = starts + 9 * cell, ends + 9 * cell

    # Squared distances below `low` are in; those from `low` up to `high` tie for what is left.
    high = tl.zeros((POINTS,), tl.float32) + reach
    inner = _count_below(axes, count, i, starts, ends, high, CANDIDATES)
    low = tl.where(inner <= limit, high, 0.0)
    inner = tl.where(inner <= limit, inner, 0)
    step = 0
    while (tl.max(high - low) > 0) & (step < BISECTIONS):
        middle = (low + high) * 0.5
        below = _count_below(axes, count, i, starts, ends, middle, CANDIDATES)
        inner = tl.where(below <= limit, below, inner)
        low = tl.where(below <= limit, middle, low)
        high = tl.where(below >= limit, middle, high)
        step += 1

    row = found + tl.load(order + i) * limit
    next_inner, next_tied = tl.zeros_like(inner), inner
    for column in range(9):
        start, end = tl.load(starts + column), tl.load(ends + column)
        while tl.max(end - start) > 0:
            j = start[:, None] + tl.arange(0, CANDIDATES)[None, :]
            distances = _distances(axes, count, i, j, j < end[:, None])
            sure = (distances < low[:, None]).to(tl.int32)
            tied = (distances < high[:, None]).to(tl.int32) - sure
            slot = tl.where(
                sure > 0,
                next_inner[:, None] + tl.cumsum(sure, 1),
                next_tied[:, None] + tl.cumsum(tied, 1),
            )
            taken = (sure + tied > 0) & (slot <= limit) & (wanted < count)[:, None]
            tl.store(row[:, None] + slot - 1, tl.load(order + j, taken, 0).to(tl.int32), taken)
            next_inner += tl.sum(sure, 1)
            next_tied += tl.sum(tied, 1)
            start += CANDIDATES
