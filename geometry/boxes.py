"""Boxes: rows of `[cx, cy, cz, dx, dy, dz, yaw]`.

The centre is the geometric one, sizes are full lengths, and yaw turns counter-clockwise seen
from above. So `[0, 0, 0, 2, 1, 1, π/4]` has its long side on the line x = y: it holds
(0.6, 0.6, 0) and not (0.6, −0.6, 0).
"""

from itertools import product
from math import cos, sin
from typing import Any

import numpy as np
from numba import prange
from numpy.typing import NDArray

from bench.geometry.dispatch import Array, formula, kernel, like, on_host, operator, parallel_kernel

type Boxes = NDArray[np.float64]

# Boxes made as the bounds of points must hold those points after rounding to float32.
FACE_TOLERANCE = 1e-5
_FEW_POINTS = 5


def instance_bounds(points: np.ndarray, instances: np.ndarray, count: int) -> Boxes:
    """The (count, 7) tight axis-aligned box of each instance, from (N,) instance ids.

    An id of −1 marks a point of no instance. Every instance must have a point.
    """
    low, high = _extremes(on_host(points, np.float64), on_host(instances, np.int32), count)
    return np.column_stack([(low + high) / 2, high - low, np.zeros(count)])


def snapped(boxes: Boxes, points: np.ndarray, margin: float) -> Boxes:
    """Fits each axis-aligned box to the points within `margin` metres, if there are over five."""
    rows, counts = points_in_boxes(points, boxes + np.array([0, 0, 0, 2, 2, 2, 0]) * margin)
    enough, result = counts > _FEW_POINTS, boxes.copy()
    instance_ids = np.repeat(np.where(enough, enough.cumsum() - 1, -1), counts)
    result[enough, :6] = instance_bounds(points[rows], instance_ids, int(enough.sum()))[:, :6]
    return result


def moved(boxes: Boxes, shift: np.ndarray) -> Boxes:
    return boxes + np.pad(shift, (0, 4))


def turned_xy(x: Array, y: Array, cosine: Any, sine: Any) -> tuple[Array, Array]:
    """Turns x and y counter-clockwise about z, by the angle that has this cosine and sine."""
    return x * cosine - y * sine, x * sine + y * cosine


def turned_axes(yaw: float) -> np.ndarray:
    """The (3, 3) matrix whose rows are the x, y and z axes after a turn by `yaw` about z."""
    cosine, sine = np.cos(yaw), np.sin(yaw)
    return np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])


def turned_about_origin(rows: np.ndarray, yaw: float) -> np.ndarray:
    """Turns (N, 3) points or (K, 7) boxes counter-clockwise about the z axis, by `yaw` radians."""
    turned = rows.copy()
    turned[:, 0], turned[:, 1] = turned_xy(rows[:, 0], rows[:, 1], cos(yaw), sin(yaw))
    turned[:, 6:] += yaw
    return turned


def corners(boxes: Boxes) -> np.ndarray:
    """The (K, 8, 3) corners, in the order of `product((-1, 1), repeat=3)` on a box's own axes."""
    x, y, z = np.array(list(product((-0.5, 0.5), repeat=3))).T[:, None] * boxes.T[3:6, :, None]
    x, y = turned_xy(x, y, np.cos(boxes[:, 6:]), np.sin(boxes[:, 6:]))
    return np.stack([x, y, z], 2) + boxes[:, None, :3]


def axis_aligned(boxes: Boxes) -> Boxes:
    """The smallest boxes of yaw 0 that enclose `boxes`."""
    along, across = np.abs(np.cos(boxes[:, 6])), np.abs(np.sin(boxes[:, 6]))
    enclosing = boxes.copy()
    enclosing[:, 3] = along * boxes[:, 3] + across * boxes[:, 4]
    enclosing[:, 4] = across * boxes[:, 3] + along * boxes[:, 4]
    enclosing[:, 6] = 0
    return enclosing


def points_in_boxes(points: Array, boxes: Array) -> tuple[Array, Array]:
    """Which of the (N, 3) points lie in each of the (K, 7) boxes, faces included.

    Returns the points' indices, box after box and ascending within a box, and the (K,) number
    of points in each box.
    """
    return _points_in_boxes(points, boxes)


@operator("points_in_boxes", cuda="boxes:points_in_boxes")
def _points_in_boxes(points: Array, boxes: Array) -> tuple[Array, Array]:
    axes, rows = on_host(points.T, np.float32), on_host(boxes, np.float64)
    counts = _count_inside(axes, rows)
    return like(points, _list_inside(axes, rows, counts.cumsum())), like(points, counts)


@formula
def holds(x: float, y: float, z: float, dx: float, dy: float, dz: float, yaw: float) -> bool:
    """Whether a box holds the point at (x, y, z) from its centre."""
    along, across = x * cos(yaw) + y * sin(yaw), y * cos(yaw) - x * sin(yaw)
    beyond = max(max(abs(along) - dx / 2, abs(across) - dy / 2), abs(z) - dz / 2)
    return beyond <= FACE_TOLERANCE


@kernel
def _inside(axes: np.ndarray, box: np.ndarray) -> np.ndarray:
    x, y, z, dx, dy, dz, yaw = box
    inside = np.empty(axes.shape[1], np.bool_)
    for i in range(len(inside)):
        inside[i] = holds(axes[0, i] - x, axes[1, i] - y, axes[2, i] - z, dx, dy, dz, yaw)
    return inside


@parallel_kernel
def _count_inside(axes: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    counts = np.empty(len(boxes), np.int64)
    for k in prange(len(boxes)):
        inside, count = _inside(axes, boxes[k]), 0
        for i in range(len(inside)):
            count += inside[i]
        counts[k] = count
    return counts


@parallel_kernel
def _list_inside(axes: np.ndarray, boxes: np.ndarray, ends: np.ndarray) -> np.ndarray:
    indices = np.empty(ends[-1] if len(ends) else 0, np.int64)
    for k in prange(len(boxes)):
        inside, slot = _inside(axes, boxes[k]), ends[k]
        for i in range(len(inside) - 1, -1, -1):
            if inside[i]:
                slot -= 1
                indices[slot] = i
    return indices


@kernel
def _extremes(
    points: np.ndarray, instances: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    for i, k in enumerate(instances):
        if 0 <= k < count:
            for axis in range(3):
                low[k, axis] = min(low[k, axis], points[i, axis])
                high[k, axis] = max(high[k, axis], points[i, axis])
    return low, high
