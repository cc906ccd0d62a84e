"""In place of each Triton kernel, the CPU's code fills its outputs.

Triton's interpreter, which tests the kernels themselves, is too slow for a whole detector.
"""

import numba
import numpy as np
import torch

from bench.geometry import boxes, iou, knn, neighbours, sampling, tangent
from bench.geometry.cpu import table_conv as table_conv_cpu
from bench.geometry.search_grid import HostGrid

KERNELS = {}


def replaces(function):
    KERNELS[function.__name__] = function
    return function


@replaces
def _mark(points, some, inside, *_, **__):
    rows, counts = boxes._points_in_boxes.host(points, some)
    inside.zero_()[torch.repeat_interleave(counts), rows] = 1


@replaces
def _pairs(a, b, overlaps, *_, **__):
    overlaps.copy_(iou._box_iou.host(a, b))


@replaces
def _sweep(clashes, alive, count, **_):
    clashes, alive = clashes.numpy(), alive.numpy()
    for box in range(count):
        alive[box] &= not clashes[:box, box][alive[:box] > 0].any()


@replaces
def _farthest(axes, gaps, chosen, *_, **__):
    chosen.copy_(sampling._farthest_points.host(axes, chosen.shape[1]))


@replaces
def _balls(axes, centres, groups, count, centre_count, size, reach, **_):
    groups.copy_(sampling._ball_query.host(axes, centres.mT, reach, size))


@replaces
def _nearest(axes, queries, keys, count, query_count, k, **_):
    keys.copy_(knn._nearest_keys.host(axes.mT, queries.mT, k))


@replaces
def _search(axes, order, ranks, starts, ends, found, count, limit, reach, **_):
    offsets = torch.searchsorted(ranks, torch.arange(len(starts) + 1, device="cpu"))
    grid = HostGrid(*(each.numpy() for each in (axes, order, offsets, starts, ends)))
    neighbours._search(grid, np.float32(reach), found.numpy(), 1)


@replaces
def _project(points, near, frames, table, depth, count, pitch, UPRIGHT, **_):
    arrays = [each.numpy() for each in (points, near, frames, table, depth)]
    tangent._project(*arrays[:2], pitch, UPRIGHT, *arrays[2:])


@replaces
def _survey(axes, order, ranks, starts, ends, roots, bound, answers, count, **_):
    grid = (each.numpy() for each in (axes.double(), order, ranks, starts, ends))
    _look_around(*grid, roots.numpy(), bound.item(), answers.numpy())


@numba.njit
def _look_around(axes, order, ranks, starts, ends, roots, reach, answers):
    none = len(order)
    for i, cell in enumerate(ranks):
        answers[0, i], answers[1, i], answers[2, i] = 0, none, none
        closest = np.inf, none
        for column in range(9):
            for j in range(starts[cell, column], ends[cell, column]):
                x, y, z = axes[0, j] - axes[0, i], axes[1, j] - axes[1, i], axes[2, j] - axes[2, i]
                distance = x * x + y * y + z * z
                if distance <= reach:
                    answers[0, i] += 1
                    answers[1, i] = min(answers[1, i], roots[j])
                    if roots[j] != none and (distance, order[j]) < closest:
                        closest, answers[2, i] = (distance, order[j]), roots[j]


def _operands(*pair):
    assert pair[0].dtype == pair[1].dtype, "tl.dot takes two of one type"
    return [each.detach().float() for each in pair]


@replaces
def _forward(features, table, weight, out, *_, **__):
    features, weight = _operands(features, weight)
    out.copy_(table_conv_cpu.forward(features, table, weight))


@replaces
def _feature_gradient(gradient, table, weight, out, *_, **__):
    gradient, weight = _operands(gradient, weight)
    out += table_conv_cpu.feature_gradient(gradient, table, weight, len(out))


@replaces
def _weight_gradient(gradient, table, features, sums, *_, **__):
    gradient, features = _operands(gradient, features)
    sums[1:], sums[0] = 0, table_conv_cpu.weight_gradient(gradient, table, features)
