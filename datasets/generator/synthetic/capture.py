"""A simulated hand-held scan: many narrow views, fused into an uneven and incomplete surface."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bench.datasets.formats.colors import unit_colors
from bench.datasets.generator.parts import Item
from bench.datasets.generator.rays import Solids
from bench.datasets.generator.room import Room
from bench.datasets.instances import bounded_instances
from bench.geometry.boxes import axis_aligned, turned_about_origin
from bench.geometry.scene import Scene

_RAYS = 4000
_HALF_VIEW = 0.6, 0.45
"""The tangents of half the camera's field, across and up."""
_FEWEST_SQUARE_METRES = 0.05
_CRUMPLE = {
    "bed": 0.016, "sofa": 0.01, "cloth": 0.025, "pillow": 0.015, "window": 0.008, "chair": 0.005,
    "curtain": 0.016, "shower curtain": 0.014,
}  # fmt: skip
"""How far such surfaces are rippled, in metres."""
_PATTERN = {
    "picture": 0.22, "bookshelf": 0.12, "window": 0.12, "mirror": 0.15, "bed": 0.08, "cloth": 0.1,
    "wall": 0.015, "ceiling": 0.015,
}  # fmt: skip
_SWELLING = "chair", "table", "desk", "otherfurniture", "stool", "rack", "screen", "lamp"
_LOST = {"mirror": 0.7, "screen": 0.3, "window": 0.25, "chair": 0.12, "wall": 0.03, "floor": 0.04}
"""The most that depth sensors miss of such surfaces."""


def capture(scene_id: str, room: Room, classes: Sequence[str], rng: Generator) -> Scene:
    """A scan of `room`. As in ScanNet, a box bounds only the points seen of its object."""
    thinnest = rng.uniform(0.02, 0.08)
    solids = Solids.of([_swollen(item, thinnest) for item in room.items])
    thorough = rng.random() < 0.2
    points, parts = _fused_views(room, solids, thorough, rng)
    spacing = rng.uniform(0.025, 0.05) if rng.random() < 0.93 else rng.uniform(0.05, 0.08)
    kept = _one_in_each_cell(points, spacing)
    points, parts = points[kept], parts[kept]

    def by_item(table: dict[str, float], otherwise: float) -> np.ndarray:
        most = np.array([table.get(item.name, otherwise) for item in room.items])
        return (most * rng.uniform(0.2, 1.2, len(most))).astype(np.float32)[solids.items[parts]]

    seen = _waves(points, 0.7, 1, rng)[:, 0] > np.log(by_item(_LOST, 0.06)) / 2.2 + 0.1
    seen &= ~_lost_parts(room, solids, rng)[parts]
    if not thorough:
        seen &= _covered(points, room, rng)
    points, parts = points[seen], parts[seen]
    light = _waves(points, 2.5, 1, rng) + 0.5 * _waves(points, 0.6, 1, rng) + points[:, 2:] - 1
    colors = solids.colors[parts] * np.exp(rng.uniform(0.05, 0.3) * light)
    pattern = _waves(points, 0.25, 4, rng)
    colors += by_item(_PATTERN, 0.05)[:, None] * (pattern[:, :1] + 0.4 * pattern[:, 1:])
    colors *= rng.uniform(0.7, 1.15) * rng.normal(1, 0.04, 3)
    points += by_item(_CRUMPLE, 0.003)[:, None] * _waves(points, 0.35, 3, rng)
    for length, most in (0.15, 0.005), (0.8, 0.007), (4, 0.02):
        points += rng.uniform(0.1, 1) * most * _waves(points, length, 3, rng)
    # No scan is aligned exactly.
    points = turned_about_origin(points, rng.normal(0, 0.015))

    items = solids.items[parts]
    enough = np.bincount(items, minlength=len(room.items)) * spacing**2 >= _FEWEST_SQUARE_METRES
    truth = bounded_instances(points, items, np.where(enough, room.labels(classes), -1))
    return Scene(scene_id, points, unit_colors((colors.clip(0, 1) * 255).round()), truth)


def _swollen(item: Item, thinnest: float) -> Item:
    """`item` with no part under `thinnest`, as depth fusion thickens legs, boards and rims."""
    if item.name not in _SWELLING:
        return item
    sizes = np.maximum([part.size for part in item.parts], thinnest).tolist()
    parts = [replace(part, size=size) for part, size in zip(item.parts, sizes, strict=True)]
    return replace(item, parts=parts)


def _fused_views(
    room: Room, solids: Solids, thorough: bool, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The points that rays hit, and their parts. Only a thorough scan looks up at the ceiling."""
    highest, reach = (0.9, 6) if thorough else rng.uniform((-0.2, 2.8), (0.3, 4.5))
    effort = 1.5 if thorough else rng.uniform(0.6, 1.1)
    count = round((24 + 1.6 * room.size[0] * room.size[1]) * effort)
    pixels = np.column_stack([rng.uniform(-1, 1, (_RAYS, 2)) * _HALF_VIEW, np.ones(_RAYS)])
    drift, views = rng.uniform(0.001, 0.006), []
    for eye in _viewpoints(room, count, rng):
        heading, pitch = rng.uniform(0, 2 * np.pi), rng.uniform(-0.95, highest)
        right = np.array([np.sin(heading), -np.cos(heading), 0])
        ahead = np.array(
            [np.cos(heading) * np.cos(pitch), np.sin(heading) * np.cos(pitch), np.sin(pitch)]
        )
        directions = pixels @ np.array([right, np.cross(right, ahead), ahead])
        depths, parts = solids.cast(eye, directions, solids.in_cone(eye, ahead, 0.65))
        hit = np.flatnonzero((depths > 0.35) & (depths < reach))
        # A few views are registered badly, and leave ghosts.
        eye = eye + rng.normal(0, drift * (5 if rng.random() < 0.04 else 1), 3)
        views.append(((eye + directions[hit] * depths[hit, None]).astype(np.float32), parts[hit]))
    points, parts = map(np.concatenate, zip(*views, strict=True))
    return points, parts


def _covered(points: np.ndarray, room: Room, rng: Generator) -> np.ndarray:
    """A quick scan ends some way up the walls, and may miss a side and the floor underfoot."""
    (x, y, z), (wavy, other) = points.T, _waves(points, 3, 2, rng).T
    heading, (foot_x, foot_y) = rng.uniform(0, 7), rng.normal(0, 0.12, 2) * room.size[:2]
    outwards = x * np.cos(heading) / room.size[0] + y * np.sin(heading) / room.size[1]
    near_feet = np.hypot(x - foot_x, y - foot_y) + 0.15 * other < rng.uniform(-0.5, 0.8)
    low_enough = z + 0.2 * wavy < rng.uniform(1.3, 3.1)
    near_enough = outwards + 0.04 * other < rng.uniform(0.2, 1.1)
    return low_enough & near_enough & ~(near_feet & (z < 0.05))


def _lost_parts(room: Room, solids: Solids, rng: Generator) -> np.ndarray:
    """A mask of the parts to leave out, as depth fusion erases some legs and handles."""
    slender = np.array([sorted(part.size)[1] < 0.075 for item in room.items for part in item.parts])
    lost = rng.random(len(slender)) < rng.uniform(-0.7, 1.2, len(room.items))[solids.items]
    return slender & lost


def _viewpoints(room: Room, count: int, rng: Generator) -> np.ndarray:
    """(count, 3) camera positions at the height of a hand, outside walls and tall furniture."""
    eyes = rng.uniform((-0.44, -0.44, 1.1), (0.44, 0.44, 1.8), (8 * count, 3)) * [*room.size[:2], 1]
    tall = "wall", "cabinet", "bookshelf"
    solid = np.array([item.box for item in room.items if item.name in tall])
    reach = axis_aligned(solid)[:, 3:6] / 2 + 0.15
    blocked = (np.abs(eyes[:, None] - solid[:, :3]) < reach).all(2).any(1)
    return eyes[blocked.argsort(kind="stable")[:count]]


def _one_in_each_cell(points: np.ndarray, size: float) -> np.ndarray:
    cells = np.floor(points / np.float32(size)).astype(np.int64) + 2**12
    keys = np.sort(
        (cells[:, 0] << 49) + (cells[:, 1] << 36) + (cells[:, 2] << 23) + np.arange(len(cells))
    )
    return keys[np.diff(keys >> 23, prepend=-1) > 0] & 2**23 - 1


def _waves(points: np.ndarray, length: float, channels: int, rng: Generator) -> np.ndarray:
    """(N, channels) smooth noise of deviation 1, whose waves are about `length` metres long."""
    numbers, phases = rng.normal(0, 4 / length, (3, 8)), rng.uniform(0, 7, 8)
    mixture = rng.normal(0, 1, (8, channels))
    mixture *= 2**0.5 / np.linalg.norm(mixture, axis=0)
    waves = np.sin(points @ numbers.astype(np.float32) + phases.astype(np.float32))
    return waves @ mixture.astype(np.float32)
