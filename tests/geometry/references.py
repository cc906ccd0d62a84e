"""Plain twins of the fast operators, and inputs for them."""

import numpy as np
import torch

from bench.geometry.clouds import Clouds


def random_boxes(rng, count, spread=2.0):
    centres, sizes = rng.uniform(-spread, spread, (count, 3)), rng.uniform(0.2, 2.5, (count, 3))
    return np.column_stack([centres * [1, 1, 0.3], sizes, rng.uniform(-4, 4, count)])


def bumpy_surface(rng, count, side):
    """Points of a wavy floor and a wall."""
    a, b = rng.uniform(0, side, (2, count))
    bump = 0.1 * np.sin(5 * a) * np.cos(3 * b) + rng.normal(0, 0.004, count)
    on_wall = rng.random(count) < 0.4
    return np.where(on_wall[:, None], np.c_[bump, a, b], np.c_[a, b, bump]).astype(np.float32)


def join(device, *clouds):
    return Clouds.join(
        [torch.tensor(np.asarray(c, np.float32).reshape(-1, 3), device=device) for c in clouds]
    )


def footprint(box):
    c, s = np.cos(box[6]), np.sin(box[6])
    corners = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * box[3:5] / 2
    return list(corners @ [[c, s], [-s, c]] + box[:2])


def iou(a, b):
    """Sutherland–Hodgman clipping and the shoelace formula."""

    def cross(p, q):
        return p[0] * q[1] - p[1] * q[0]

    def edges(polygon):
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


def nms(overlaps, scores, threshold):
    kept = []
    for i in sorted(range(len(scores)), key=lambda i: -scores[i]):
        if (overlaps[i, kept] <= threshold).all():
            kept.append(i)
    return kept


def inside(points, box):
    c, s = np.cos(box[6]), np.sin(box[6])
    local = (points - box[:3]) @ [[c, -s, 0], [s, c, 0], [0, 0, 1]]
    return np.flatnonzero((np.abs(local) <= box[3:6] / 2 + 1e-5).all(1))


def neighbours(points, i, radius, limit):
    distances = np.linalg.norm(points.astype(float) - points[i], axis=1)
    nearest = np.argsort(distances, kind="stable")[:limit]
    return nearest[distances[nearest] < radius]


def table_conv(features, table, weight):
    padded = torch.cat([features, features.new_zeros(1, features.shape[1])])
    return torch.einsum("mkc,kcd->md", padded[table.long()], weight)
