"""Points as a picture, through a depth buffer. It needs no display and no OpenGL."""

from dataclasses import dataclass
from itertools import product

import numpy as np

_WIDEST_SPLAT = 7
_SHADE_PER_METRE = 3.0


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


def splatted(
    points: np.ndarray, colors: np.ndarray, low: np.ndarray, size: np.ndarray, pixels: int
) -> np.ndarray:
    """Draws projected points as discs on white. Row 0 is the picture's lowest.

    The picture covers `size` metres from the corner `low`, and is `pixels` wide.
    """
    scale = pixels / size[0]
    shape = max(1, round(size[1] * scale)), pixels
    places = ((points[:, :2] - low) * scale).astype(int)
    inside = ((places >= 0) & (places < shape[::-1])).all(1)
    order = np.flatnonzero(inside)[np.argsort(points[inside, 2])]
    if not len(order):
        return np.ones((*shape, 3))
    places, radius = places[order], _radius(places[order])
    # The points are sorted, so the highest index in a pixel is the nearest.
    front = np.full(shape, -1)
    reach = range(-int(radius), int(radius) + 1)
    for right, up in product(reach, reach):
        if right**2 + up**2 <= radius**2:
            columns, rows = (places + np.array([right, up])).clip(0, np.array(shape[::-1]) - 1).T
            np.maximum.at(front, (rows, columns), np.arange(len(order)))
    nearness = np.where(front < 0, -np.inf, points[order, 2][front])
    shaded = colors[order][front] * _eye_dome_lighting(nearness, int(radius) + 1)[..., None]
    return np.where(front[..., None] < 0, 1, shaded)


def _radius(places: np.ndarray) -> float:
    """Returns the radius in pixels at which discs just close the surfaces that the points cover."""
    cell = 2 * _WIDEST_SPLAT
    covered = len(np.unique(places // cell @ [1, 2**20])) * cell**2
    return float(np.clip(0.95 * np.sqrt(covered / len(places)), 1, _WIDEST_SPLAT))


def _eye_dome_lighting(nearness: np.ndarray, step: int) -> np.ndarray:
    """Darkens pixels that lie behind their neighbours, which shows shape without normals."""
    padded, (rows, columns) = np.pad(nearness, step, constant_values=-np.inf), nearness.shape
    own = np.nan_to_num(nearness, neginf=0)
    behind = [
        (padded[row : row + rows, column : column + columns] - own).clip(0, 0.3)
        for row, column in product((0, step, 2 * step), repeat=2)
    ]
    return np.exp(-_SHADE_PER_METRE * np.mean(behind, 0))
