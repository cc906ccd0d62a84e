"""DBSCAN on CUDA: cores hook onto their neighbours' lowest root until nothing changes."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from bench.geometry.search_grid import SearchGrid

_POINTS = 16
_CANDIDATES = 32
# Each halves the way to a root. What they leave, the next round finishes.
_JUMPS = 6


def components(grid: SearchGrid, reach: float, min_points: int) -> tuple[Tensor, Tensor]:
    order, count = grid.cells.order, len(grid.cells.order)
    # A scalar argument would be rounded to float32.
    bound = order.new_full((1,), reach, dtype=torch.float64)

    def survey(roots: Tensor) -> Tensor:
        answers = order.new_empty(3, count)
        _survey[(triton.cdiv(count, _POINTS),)](
            grid.axes, order, grid.cells.ranks, grid.starts, grid.ends, roots, bound, answers,
            count, POINTS=_POINTS, CANDIDATES=_CANDIDATES,
        )  # fmt: skip
        return answers

    own = torch.arange(count + 1, device=order.device)
    core = survey(own)[0] >= min_points
    roots = torch.cat([torch.where(core, own[:-1], count), own[-1:]])
    while True:
        _, lowest, nearest = survey(roots)
        hooked = roots.scatter_reduce(0, roots[:-1], torch.where(core, lowest, count), "amin")
        for _ in range(_JUMPS):
            hooked = hooked[hooked]
        if torch.equal(hooked, roots):
            return core, nearest
        roots = hooked


@triton.jit(do_not_specialize=["count"])
def _survey(
    axes: tensor, order: tensor, ranks: tensor, starts: tensor, ends: tensor,
    roots: tensor, bound: tensor, answers: tensor, count: int,
    POINTS: tl.constexpr, CANDIDATES: tl.constexpr,
) -> None:  # fmt: skip
    """Each point's number of neighbours, their lowest root, and the nearest core's root."""
    wanted = tl.program_id(0) * POINTS + tl.arange(0, POINTS)
    i = tl.minimum(wanted, count - 1)
    cell, reach = tl.load(ranks + i), tl.load(bound)
    neighbours = tl.zeros((POINTS, CANDIDATES), tl.int64)
    lowest, nearest, first = neighbours + count, neighbours + count, neighbours + count
    closest = tl.full((POINTS, CANDIDATES), float("inf"), tl.float64)
    for column in range(9):
        start, end = tl.load(starts + 9 * cell + column), tl.load(ends + 9 * cell + column)
        while tl.max(end - start) > 0:
            j = start[:, None] + tl.arange(0, CANDIDATES)[None, :]
            real = j < end[:, None]
            distance = tl.zeros((POINTS, CANDIDATES), tl.float64)
            for axis in tl.static_range(3):
                own = tl.load(axes + axis * count + i).to(tl.float64)
                gap = tl.load(axes + axis * count + j, real, 0.0).to(tl.float64) - own[:, None]
                distance += gap * gap
            within = real & (distance <= reach)
            root, name = tl.load(roots + j, within, count), tl.load(order + j, within, count)
            neighbours += within.to(tl.int64)
            lowest = tl.minimum(lowest, root)
            better = (distance < closest) | (distance == closest) & (name < first)
            nearer = (root < count) & better
            closest = tl.where(nearer, distance, closest)
            nearest, first = tl.where(nearer, root, nearest), tl.where(nearer, name, first)
            start += CANDIDATES
    first = tl.where(closest == tl.min(closest, 1, keep_dims=True), first, count)
    nearest = tl.where(first == tl.min(first, 1, keep_dims=True), nearest, count)
    tl.store(answers + i, tl.sum(neighbours, 1), wanted < count)
    tl.store(answers + count + i, tl.min(lowest, 1), wanted < count)
    tl.store(answers + count + count + i, tl.min(nearest, 1), wanted < count)
