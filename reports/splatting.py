"""Points as a picture, through a depth buffer. It needs no display and no OpenGL."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

_WIDEST_SPLAT = 14
_SHADE_PER_METRE = 4.0
# In metres.
_STRIP, _WALL_DEPTH, _WALL_HEIGHT, _SKIRTING = 0.07, 0.3, 1.3, 0.15


@dataclass(frozen=True)
class Viewpoint:
    """An orthographic camera. At 0° and 0° it looks along +y, with x to the right."""

    azimuth: float = 25
    """Degrees counter-clockwise about z."""
    elevation: float = 55
    """Degrees above the floor. 90 gives a plan."""

    def project(self, points: np.ndarray) -> np.ndarray:
        """Returns how far to the right, up and towards the camera (..., 3) points are."""
        turn, tilt = np.radians([self.azimuth, self.elevation])
        right = np.array([np.cos(turn), np.sin(turn), 0])
        towards = np.array(
            [np.sin(turn) * np.cos(tilt), -np.cos(turn) * np.cos(tilt), np.sin(tilt)]
        )
        return points @ np.column_stack([right, np.cross(towards, right), towards])


def near_walls(points: np.ndarray, floor: float, viewpoint: Viewpoint) -> np.ndarray:
    """Returns which points lie on the walls that stand between the camera and the room."""
    right, up, near = replace(viewpoint, elevation=0).project(points).T
    strips = np.unique(right // _STRIP, return_inverse=True)[1]

    def highest(values: np.ndarray) -> np.ndarray:
        """For each point, the highest value in its strip of the floor plan."""
        most = np.full(len(points), -np.inf)
        np.maximum.at(most, strips, values)
        return most[strips]

    heights = up - floor
    tall = np.where(heights > _WALL_HEIGHT, near, -np.inf)
    wall, front, back = highest(tall), highest(near), -highest(-near)
    # With floor before it or no room behind it, as in a single view, a wall is a far one.
    hiding = (front - wall < 2 * _WALL_DEPTH) & (wall - back > 4 * _WALL_DEPTH)
    return hiding & (near > wall - _WALL_DEPTH) & (heights > _SKIRTING)


def splatted(
    points: np.ndarray, colors: np.ndarray, low: np.ndarray, size: np.ndarray, pixels: int
) -> np.ndarray:
    """Draws projected points as discs on white. Row 0 is the picture's lowest.

    The picture covers `size` metres from the corner `low`, and is `pixels` wide.
    """
    scale = pixels / size[0]
    shape = max(1, round(size[1] * scale)), pixels
    places = ((points[:, 1::-1] - low[::-1]) * scale).astype(int)
    inside = ((places >= 0) & (places < shape)).all(1)
    if not inside.any():
        return np.ones((*shape, 3))
    places, nearness, colors = places[inside], points[inside, 2], colors[inside]
    radius = _radius(places)
    front = _nearest(places, nearness * scale, shape, radius)
    light = _eye_dome_lighting(np.where(front < 0, -np.inf, nearness[front]), radius)
    return np.where(front[..., None] < 0, 1, colors[front] * light[..., None])


def _radius(places: np.ndarray) -> int:
    """Returns the radius in pixels at which discs close the surfaces that the points cover."""
    cell = 2 * _WIDEST_SPLAT
    covered = len(np.unique(places // cell @ [1, 2**20])) * cell**2
    return int(np.clip(np.ceil(1.7 * np.sqrt(covered / len(places))), 2, _WIDEST_SPLAT))


def _nearest(
    places: np.ndarray, nearness: np.ndarray, shape: tuple[int, int], radius: int
) -> np.ndarray:
    """Returns the index of the point that each pixel shows, or −1. All lengths are in pixels.

    Each disc is a cone, so that neighbours on a surface meet halfway and no detail is covered.
    """
    count, width = len(places), shape[1] + 2 * radius
    # A key orders the points by their nearness, and holds their index as its remainder.
    keys = (nearness - nearness.min() + 2 * radius).astype(int) * count + np.arange(count)
    buffer = np.full((shape[0] + 2 * radius, width), -1)
    centres = (places + radius) @ [width, 1]
    for up, right in product(range(-radius, radius + 1), repeat=2):
        if (distance := math.hypot(up, right)) <= radius:
            lowered = keys - int(2 * distance) * count
            np.maximum.at(buffer.ravel(), centres + up * width + right, lowered)
    return np.where(buffer < 0, -1, buffer % count)[radius:-radius, radius:-radius]


def _eye_dome_lighting(nearness: np.ndarray, step: int) -> np.ndarray:
    """Darkens pixels that lie behind their neighbours, which shows shape without normals."""
    padded, (rows, columns) = np.pad(nearness, step, constant_values=-np.inf), nearness.shape
    own = np.nan_to_num(nearness, neginf=0)
    behind = [
        (padded[row : row + rows, column : column + columns] - own).clip(0, 0.3)
        for row, column in product((0, step, 2 * step), repeat=2)
    ]
    return np.exp(-_SHADE_PER_METRE * np.mean(behind, 0))
