"""Rooms of plain cuboids, whose contents any working detector finds."""

from functools import cache

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

TABLE = 2, 2.25, 0.375
CHAIRS = [(x, y, 0.45) for x in (1.6, 2.4) for y in (1.5, 3.0)]


def cuboid(low, high, density=900):
    """Points on its faces, so many to a square metre. A flat one has them on one face."""
    low, high = np.array(low, float), np.array(high, float)
    mesh = trimesh.creation.box(bounds=[low, np.maximum(high, low + 1e-6)])
    count = int(mesh.area * density / (1 + (low == high).any()))
    points = trimesh.sample.sample_surface(mesh, count, seed=0)[0]
    return points + np.random.default_rng(count).normal(0, 0.004, points.shape)


def table(x, y, length=1.6, width=0.9, height=0.75):
    low, high = np.array([x - length / 2, y - width / 2]), np.array([x + length / 2, y + width / 2])
    feet = [(a, b) for a in (low[0], high[0] - 0.04) for b in (low[1], high[1] - 0.04)]
    legs = [cuboid((a, b, 0), (a + 0.04, b + 0.04, height)) for a, b in feet]
    return np.vstack([cuboid((*low, height - 0.04), (*high, height)), *legs])


def chair(x, y, back):
    """`back` is the side along y, −1 or 1, on which its back stands."""
    at = y + 0.2 * back
    rest = cuboid((x - 0.22, at - 0.02, 0.45), (x + 0.22, at + 0.02, 0.9))
    return np.vstack([table(x, y, 0.44, 0.44, 0.45), rest])


def dining_set():
    chairs = [chair(x, y, np.sign(y - TABLE[1])) for x, y, _ in CHAIRS]
    return np.vstack([table(*TABLE[:2]), *chairs])


@cache
def dining_room():
    """6 × 5 × 2.6 m with a ceiling, a table and four chairs."""
    return np.vstack([cuboid((0, 0, 0), (6, 5, 2.6)), dining_set()])


def about_x(degrees):
    return Rotation.from_euler("x", degrees, degrees=True).as_matrix()
