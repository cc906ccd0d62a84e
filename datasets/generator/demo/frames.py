"""A simulated depth camera: one view of a room, with whole boxes for what it partly sees."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from bench.datasets.generator.demo.scanning import shaded, viewpoint
from bench.datasets.generator.rays import Solids
from bench.datasets.generator.room import Room
from bench.datasets.instances import keep_instances
from bench.geometry.boxes import turned_axes
from bench.geometry.scene import GroundTruth, Scene

_COLUMNS, _ROWS, _FOCAL_LENGTH = 160, 120, 130
_BEST_DISTANCE = 2.8
_PLACES_TRIED = 4
_DEAD_PIXELS = 0.03
_FEWEST_POINTS = 100
# In m², facing the camera. A corner close to the lens fills many pixels, yet shows no object.
_LEAST_AREA = 0.1


def photograph(scene_id: str, room: Room, classes: Sequence[str], rng: Generator) -> Scene:
    """As in SUN RGB-D, the camera is at the origin and looks along +y, with z up.

    Boxes are oriented and amodal, and their heading is the way that the object faces.
    """
    labels = np.array(room.labels(classes))
    boxes = np.array([item.box for item in room.items])
    subject = boxes[rng.choice(np.flatnonzero(labels >= 0)), :3]
    places = [viewpoint(room, rng) for _ in range(_PLACES_TRIED)]
    eye = min(places, key=lambda place: abs(np.linalg.norm(subject - place) - _BEST_DISTANCE))
    x, y, z = subject - eye
    heading = np.arctan2(y, x) - np.pi / 2 + rng.uniform(-0.25, 0.25)
    pitch = np.arctan2(z, np.hypot(x, y)) + rng.uniform(-0.1, 0.1)
    to_room = turned_axes(heading)

    solids, directions = Solids.of(room.items), _pixel_directions(pitch)
    depths, parts = solids.cast(eye, np.einsum("ni,ij->nj", directions, to_room))
    hit = np.isfinite(depths) & (rng.random(len(depths)) > _DEAD_PIXELS)
    depths, parts = rng.normal(depths[hit], 0.002 + 0.001 * depths[hit] ** 2), parts[hit]
    points, items = directions[hit] * depths[:, None], solids.items[parts]

    # An item's front is its −y.
    yaws = (boxes[:, 6] - heading + np.pi / 2) % (2 * np.pi) - np.pi
    boxes = np.column_stack([(boxes[:, :3] - eye) @ to_room.T, boxes[:, [4, 3, 5]], yaws])
    areas = np.bincount(items, (depths / _FOCAL_LENGTH) ** 2, len(labels))
    seen = (np.bincount(items, minlength=len(labels)) >= _FEWEST_POINTS) & (areas >= _LEAST_AREA)
    kept, instance_ids = keep_instances(items, seen & (labels >= 0))
    truth = GroundTruth(boxes[kept], labels[kept], instance_ids)
    return Scene(scene_id, points, shaded(solids.colors[parts], points, rng), truth)


def _pixel_directions(pitch: float) -> np.ndarray:
    """Rays of depth 1, from a camera that looks along +y and up by `pitch`."""
    up, right = np.mgrid[:_ROWS, :_COLUMNS].reshape(2, -1) + 0.5
    up, right = (up - _ROWS / 2) / _FOCAL_LENGTH, (right - _COLUMNS / 2) / _FOCAL_LENGTH
    cos, sin = np.cos(pitch), np.sin(pitch)
    return np.column_stack([right, cos - up * sin, sin + up * cos])
