"""A simulated hand-held scan: what a depth camera sees from a few places in the room."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from bench.datasets.formats.colors import unit_colors
from bench.datasets.generator.rays import Solids
from bench.datasets.generator.room import Room
from bench.datasets.instances import bounded_instances
from bench.geometry.scene import Scene

_VIEWPOINTS = 7
_RAYS_PER_SQUARE_METRE = 600
_SPACING = 0.04
_HOLES = 6
_FEWEST_POINTS = 40


def scan(scene_id: str, room: Room, classes: Sequence[str], rng: Generator) -> Scene:
    """A scan of `room`. As in ScanNet, a box bounds only the points seen of its object."""
    solids = Solids.of(room.items)
    rays = round(_RAYS_PER_SQUARE_METRE * room.size[0] * room.size[1])
    eyes = [viewpoint(room, rng) for _ in range(_VIEWPOINTS)]
    views = [_look_around(solids, eye, rays, rng) for eye in eyes]
    points, parts = (np.concatenate(each) for each in zip(*views, strict=True))
    kept = _thinned(points, rng)
    points, parts = points[kept], parts[kept]

    items = solids.items[parts]
    seen = np.bincount(items, minlength=len(room.items)) >= _FEWEST_POINTS
    truth = bounded_instances(points, items, np.where(seen, room.labels(classes), -1))
    return Scene(scene_id, points, shaded(solids.colors[parts], points, rng), truth)


def viewpoint(room: Room, rng: Generator) -> np.ndarray:
    """A free place at the height of a hand-held camera."""
    while True:
        eye = np.array([*rng.uniform(-0.43, 0.43, 2) * room.size[:2], rng.uniform(1.2, 1.8)])
        if room.is_free(np.array([[*eye, 0.2, 0.2, 0.2, 0]]), gap=0.1):
            return eye


def _look_around(
    solids: Solids, eye: np.ndarray, rays: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    heading, rise = rng.uniform(0, 2 * np.pi, rays), rng.triangular(-0.95, -0.35, 0.4, rays)
    level = np.sqrt(1 - rise**2)
    directions = np.column_stack([level * np.cos(heading), level * np.sin(heading), rise])
    ranges, parts = solids.cast(eye, directions)
    hit = np.isfinite(ranges)
    ranges = rng.normal(ranges[hit], 0.003 + 0.0015 * ranges[hit])
    misregistration = rng.normal(0, 0.003, 3)
    points = eye + misregistration + directions[hit] * ranges[:, None]
    return points.astype(np.float32), parts[hit]


def _thinned(points: np.ndarray, rng: Generator) -> np.ndarray:
    """The indices of one point in each voxel, except within a few round holes."""
    cells = ((points - points.min(0)) / _SPACING).astype(np.int64)
    _, kept = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), return_index=True)
    for centre in points[rng.choice(kept, _HOLES)]:
        kept = kept[np.linalg.norm(points[kept] - centre, axis=1) > rng.uniform(0.08, 0.3)]
    return kept


def shaded(colors: np.ndarray, points: np.ndarray, rng: Generator) -> np.ndarray:
    light = 0.85 + 0.15 * np.sin((points * rng.normal(0, 1.5, 3)).sum(1, keepdims=True))
    noisy = colors * light + rng.normal(0, 0.025, colors.shape)
    return unit_colors((noisy.clip(0, 1) * 255).round())
