"""What a scan's shape tells of its frame, from a sample of its points."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bench.geometry.coordinates import METRES
from bench.geometry.patches import Patches, cell_keys
from bench.geometry.scene import Scene
from bench.geometry.storeys import levels
from bench.geometry.upright import Candidate, by_storey, camera_up, candidates

# In metres.
_TALLEST, _SMALLEST, _LARGEST = 60, 0.5, 2000
_SURVEYED, _ROOM = 12, 5
"""How far from their middles the surveyed part of a large scan, and a room, reach."""
_DENSITY_CELL = 0.25
_LEAST_DENSITY, _LEAST_DENSITY_IF_FEW, _FEW_POINTS = 4, 12, 8_000
_ROOM_POINTS, _MOST_ROOMS = 30_000, 3


@dataclass(frozen=True, eq=False)
class Survey:
    scene: Scene
    """In a first guess at its unit. A `scale` below is the factor that corrects the guess."""
    _by_scale: dict[float, list[Candidate]] = field(default_factory=dict)

    @cached_property
    def sides(self) -> np.ndarray:
        return extents(self.scene.points)

    @cached_property
    def patches(self) -> Patches:
        return Patches.at_any_scale(self._points, float(extents(self._points).max()))

    def candidates(self, scale: float) -> list[Candidate]:
        if scale not in self._by_scale:
            found = (by_storey(each, self.patches, self._points, scale) for each in self._plain)
            self._by_scale[scale] = list(found)
        return self._by_scale[scale]

    def height(self, scale: float) -> float:
        """A room's least extent, before scaling. A view of one wall is thinner than any room."""
        heights = [each.height for each in self.candidates(scale)] or self.sides
        return max(float(min(heights)), float(min(0.35 * np.median(heights), 1.5)), 1e-9)

    def camera_up(self, axes: np.ndarray) -> np.ndarray | None:
        """If it is a single view, a camera's usual up. `axes` turn the scene into its file's."""
        points = self.scene.points
        return None if self.scene.origin.any() else camera_up(_some(points, 10_000) @ axes.T)

    def is_sparse(self, scale: float) -> bool:
        """Whether a usual point has too few others in its cell to show an object."""
        points, cell = self.scene.points, _DENSITY_CELL / scale
        near = _within(points, self._furnished[0], 16 * cell)
        sample = points[_some(near, 100_000)]
        counts = np.unique(cell_keys(sample, cell), return_counts=True)[1]
        least = _LEAST_DENSITY_IF_FEW if len(points) < _FEW_POINTS else _LEAST_DENSITY
        return float(counts @ counts) * len(near) <= least * len(sample) ** 2

    def rooms(self, found: Candidate, scale: float) -> Iterator[Scene]:
        """Furnished parts of a storey, if this is up, with their walls on the axes."""
        shown: list[np.ndarray] = []
        for place in self._furnished:
            plan = place @ found.axes[:, :2] * scale
            if len(shown) < _MOST_ROOMS and all(abs(plan - each).max() > _ROOM for each in shown):
                shown.append(plan)
                yield self._room(place, found.axes * scale, 1.5 * _ROOM / scale)

    def _room(self, place: np.ndarray, to_level: np.ndarray, reach: float) -> Scene:
        part = self.scene.subset(_within(self.scene.points, place, reach)).thinned(3 * _ROOM_POINTS)
        points = np.einsum("ni,ij->nj", part.points - place, to_level)
        part = Scene(part.id, points, part.colors).subset(_within(points, np.zeros(2), _ROOM))
        main = max(levels(part.points), key=lambda level: len(level.rows))
        return part.subset(main.rows).thinned(_ROOM_POINTS)

    @cached_property
    def _plain(self) -> list[Candidate]:
        return candidates(self.patches)

    @cached_property
    def _points(self) -> np.ndarray:
        points = self.scene.points
        is_large = self.sides.max() > 2 * _SURVEYED
        return points[_within(points, _middle(points), _SURVEYED)] if is_large else points

    @cached_property
    def _furnished(self) -> np.ndarray:
        """Places around which many patches are not flat, roughest first."""
        rough = self.patches.centres[~self.patches.flat].astype(np.float32)
        if not len(rough):
            return _middle(self.scene.points)[None]
        trials = _some(rough, 200)
        distances = np.linalg.norm(trials[:, None] - rough, axis=2)
        counts = (distances < 10 * self.patches.size).sum(1)
        return trials[np.argsort(-counts, kind="stable")[: (counts > counts.max() / 4).sum()]]


def extents(points: np.ndarray) -> np.ndarray:
    """The sides of the cloud's bounds, without stray points."""
    return np.ptp(np.quantile(_some(points, 5_000), [0.005, 0.995], axis=0), axis=0)


def principal_extents(points: np.ndarray) -> np.ndarray:
    """The same along the cloud's own axes. Its points need not be finite."""
    sample = _some(points, 5_000).astype(np.float64)
    sample = sample[(np.abs(sample) < 1e15).all(1)]
    if not len(sample):
        return np.zeros(3)
    # Directions from the middle, which far stray points do not pull.
    rays = sample - np.median(sample, axis=0)
    rays /= np.maximum(np.linalg.norm(rays, axis=1, keepdims=True), 1e-12)
    return extents(sample @ np.linalg.eigh(rays.T @ rays)[1])


def indoor_units(height: float, length: float) -> list[str]:
    """The units in which a scan with these least and greatest extents can be a room or building."""
    return [
        name
        for name, metres in METRES.items()
        if height * metres <= _TALLEST and _SMALLEST <= length * metres <= _LARGEST
    ]


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: len(rows) // most + 1]


def _middle(points: np.ndarray) -> np.ndarray:
    """The point that is nearest to the median, which itself may lie in a courtyard."""
    sample = _some(points, 5_000)
    return sample[np.linalg.norm(sample - np.median(sample, axis=0), axis=1).argmin()]


def _within(points: np.ndarray, centre: np.ndarray, reach: float) -> np.ndarray:
    """The indices of the points in a cube about `centre`, or over a square if it has no z."""
    rows = np.flatnonzero(np.abs(points[:, 0] - centre[0]) <= reach)
    for axis in range(1, len(centre)):
        rows = rows[np.abs(points[rows, axis] - centre[axis]) <= reach]
    return rows
