"""Plain versions of the fast operators, and inputs for them, which tests and checks share."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from bench.geometry.clouds import Clouds


def random_boxes(rng: np.random.Generator, count: int, spread: float = 2.0) -> np.ndarray:
    centres, sizes = rng.uniform(-spread, spread, (count, 3)), rng.uniform(0.2, 2.5, (count, 3))
    return np.column_stack([centres * [1, 1, 0.3], sizes, rng.uniform(-4, 4, count)])


def join(device: torch.device, *clouds: ArrayLike) -> Clouds:
    return Clouds.join(
        [torch.tensor(np.asarray(c, np.float32).reshape(-1, 3), device=device) for c in clouds]
    )


def footprint(box: np.ndarray) -> list[np.ndarray]:
    c, s = np.cos(box[6]), np.sin(box[6])
    corners = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * box[3:5] / 2
    return list(corners @ [[c, s], [-s, c]] + box[:2])


def iou(a: np.ndarray, b: np.ndarray) -> float:
    """The IoU of two boxes, by Sutherland–Hodgman clipping and the shoelace formula."""

    def cross(p: np.ndarray, q: np.ndarray) -> float:
        return p[0] * q[1] - p[1] * q[0]

    def edges(polygon: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(polygon, polygon[1:] + polygon[:1], strict=True)

    polygon = footprint(a)
    for start, end in edges(footprint(b)):
        clipped = []
        for p, q in edges(polygon):
            side_p, side_q = cross(end - start, p - start), cross(end - start, q - start)
            if side_p >= 0:
                clipped.append(p)
            if side_p * side_q < 0:
                clipped.append(p + (q - p) * side_p / (side_p - side_q))
        polygon = clipped
    area = sum(cross(p, q) for p, q in edges(polygon)) / 2
    height = min(a[2] + a[5] / 2, b[2] + b[5] / 2) - max(a[2] - a[5] / 2, b[2] - b[5] / 2)
    shared = area * max(height, 0)
    return shared / (a[3:6].prod() + b[3:6].prod() - shared)


def nms(overlaps: np.ndarray, scores: np.ndarray, threshold: float) -> list[int]:
    kept: list[int] = []
    for i in sorted(range(len(scores)), key=lambda i: -scores[i]):
        if (overlaps[i, kept] <= threshold).all():
            kept.append(i)
    return kept


def inside(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    c, s = np.cos(box[6]), np.sin(box[6])
    local = (points - box[:3]) @ [[c, -s, 0], [s, c, 0], [0, 0, 1]]
    return np.flatnonzero((np.abs(local) <= box[3:6] / 2 + 1e-5).all(1))


def neighbours(points: np.ndarray, i: int, radius: float, limit: int) -> np.ndarray:
    distances = np.linalg.norm(points.astype(float) - points[i], axis=1)
    nearest = np.argsort(distances, kind="stable")[:limit]
    return nearest[distances[nearest] < radius]


def squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.square(queries[..., :, None, :] - points[..., None, :, :]).sum(-1)


def farthest_points(points: np.ndarray, count: int) -> list[int]:
    chosen = [0]
    while len(chosen) < count:
        chosen.append(int(squared_distances(points, points[chosen]).min(1).argmax()))
    return chosen


def ball(points: np.ndarray, centre: np.ndarray, radius: float, count: int) -> list[int]:
    members = np.flatnonzero(np.square(points - centre).sum(1) < radius**2).tolist() or [0]
    return (members + members[:1] * count)[:count]


def dbscan(points: np.ndarray, radius: float, min_points: int) -> np.ndarray:
    distances = squared_distances(points, points)
    cores = np.flatnonzero((distances <= radius**2).sum(1) >= min_points)
    joined = distances[np.ix_(cores, cores)] <= radius**2
    for _ in range(len(cores).bit_length()):
        joined = joined @ joined
    clusters = np.unique(joined.argmax(1), return_inverse=True)[1]
    to_cores = distances[:, cores]
    return np.where(to_cores.min(1) <= radius**2, clusters[to_cores.argmin(1)], -1)


def voxel_means(points: np.ndarray, size: float) -> np.ndarray:
    cells = defaultdict(list)
    for point in points:
        cells[tuple(np.floor(point / size))].append(point)
    return np.array([np.mean(cells[key], axis=0) for key in sorted(cells)]).reshape(-1, 3)


def table_conv(features: Tensor, kernel_map: Tensor, weight: Tensor) -> Tensor:
    padded = torch.cat([features, features.new_zeros(1, features.shape[1])])
    return torch.einsum("mkc,kcd->md", padded[kernel_map.long()], weight)
