"""Exact intersection over union of oriented boxes, and the suppression built on it."""

from math import cos, sin

import numpy as np

from bench import limits
from bench.geometry.dispatch import Array, formula, inlined, kernel, like, on_host, operator, where


def box_iou(a: Array, b: Array) -> Array:
    """The (N, M) float64 IoU of (N, 7) and (M, 7) boxes. A box without volume overlaps nothing."""
    limits.check(len(a) * len(b), limits.BOX_PAIRS, "pairs of boxes")
    return _box_iou(a, b)


def nms(boxes: Array, scores: Array, threshold: float) -> Array:
    """Indices of the boxes that greedy non-maximum suppression keeps, best first.

    A box goes if its IoU with a better, kept box is strictly above `threshold`. Of equal
    scores, the first listed is the better.
    """
    return _nms(boxes, scores, threshold)


@operator("box_iou", cuda="iou:box_iou")
def _box_iou(a: Array, b: Array) -> Array:
    return like(a, _iou_matrix(on_host(a, np.float64), on_host(b, np.float64)))


@operator("nms", cuda="iou:nms")
def _nms(boxes: Array, scores: Array, threshold: float) -> Array:
    order = np.argsort(-on_host(scores, np.float64), kind="stable")
    return like(boxes, order[_survivors(on_host(boxes, np.float64)[order], float(threshold))])


@formula
def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@formula
def _area_under(
    x0: float, y0: float, x1: float, y1: float, reach_x: float, reach_y: float
) -> float:
    """∫ y dx along an edge whose points are clamped to |x| ≤ reach_x and |y| ≤ reach_y."""
    start, end = _clamp(x0, -reach_x, reach_x), _clamp(x1, -reach_x, reach_x)
    run = max(abs(x1 - x0), 1e-30)
    y_start = y0 + (y1 - y0) * min(abs(start - x0) / run, 1.0)
    y_end = y0 + (y1 - y0) * min(abs(end - x0) / run, 1.0)
    low, high = min(y_start, y_end), max(y_start, y_end)
    rise = max(high - low, 1e-30)
    below = _clamp((-reach_y - low) / rise, 0.0, 1.0)
    above = _clamp((high - reach_y) / rise, 0.0, 1.0)
    between = (_clamp(low, -reach_y, reach_y) + _clamp(high, -reach_y, reach_y)) / 2
    return (end - start) * ((above - below) * reach_y + (1 - above - below) * between)


@formula
def pair_iou(
    x: float, y: float, z: float,
    a_dx: float, a_dy: float, a_dz: float, a_yaw: float,
    b_dx: float, b_dy: float, b_dz: float, b_yaw: float,
) -> float:  # fmt: skip
    """The IoU of box a with box b, whose centre lies at (x, y, z) from a's.

    In a's frame, b's outline clamped to a's footprint encloses exactly their intersection.
    That area is continuous in every input, so shared edges and corners need no special case.
    """
    cx, cy = x * cos(a_yaw) + y * sin(a_yaw), y * cos(a_yaw) - x * sin(a_yaw)
    turn_cos, turn_sin = cos(b_yaw - a_yaw), sin(b_yaw - a_yaw)
    ux, uy = turn_cos * b_dx / 2, turn_sin * b_dx / 2
    vx, vy = -turn_sin * b_dy / 2, turn_cos * b_dy / 2
    x0, y0, x1, y1 = cx - ux + vx, cy - uy + vy, cx + ux + vx, cy + uy + vy
    x2, y2, x3, y3 = cx + ux - vx, cy + uy - vy, cx - ux - vx, cy - uy - vy
    area = (
        _area_under(x0, y0, x1, y1, a_dx / 2, a_dy / 2)
        + _area_under(x1, y1, x2, y2, a_dx / 2, a_dy / 2)
        + _area_under(x2, y2, x3, y3, a_dx / 2, a_dy / 2)
        + _area_under(x3, y3, x0, y0, a_dx / 2, a_dy / 2)
    )
    # The edges of disjoint boxes cancel only up to rounding.
    area = where(area > 1e-14 * a_dx * a_dy, area, area * 0)
    height = min(a_dz / 2, z + b_dz / 2) - max(-a_dz / 2, z - b_dz / 2)
    a_volume, b_volume = a_dx * a_dy * a_dz, b_dx * b_dy * b_dz
    shared = min(area * max(height, 0.0), min(a_volume, b_volume))
    return min(shared / max(a_volume + b_volume - shared, 1e-30), 1.0)


@inlined
def _rows_iou(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    x, y, z = b[j, 0] - a[i, 0], b[j, 1] - a[i, 1], b[j, 2] - a[i, 2]
    diagonals = a[i, 3] ** 2 + a[i, 4] ** 2 + b[j, 3] ** 2 + b[j, 4] ** 2
    if 2 * (x * x + y * y) > diagonals or 2 * abs(z) >= a[i, 5] + b[j, 5]:
        return 0.0
    return pair_iou(x, y, z, a[i, 3], a[i, 4], a[i, 5], a[i, 6], b[j, 3], b[j, 4], b[j, 5], b[j, 6])


@kernel
def _iou_matrix(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    iou = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            iou[i, j] = _rows_iou(a, i, b, j)
    return iou


@kernel
def _survivors(ranked: np.ndarray, threshold: float) -> np.ndarray:
    kept = np.empty(len(ranked), np.int64)
    count = 0
    for i in range(len(ranked)):
        for k in range(count):
            if _rows_iou(ranked, kept[k], ranked, i) > threshold:
                break
        else:
            kept[count] = i
            count += 1
    return kept[:count]
