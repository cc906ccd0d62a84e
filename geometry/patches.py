"""A cloud as small patches of surface, each with a normal, and the directions that they share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_FEWEST_POINTS, _POINTS_PER_PATCH, _MOST_POINTS, _MOST_PATCHES = 5, 12, 40_000, 3_000
_FLAT = 0.12
"""A flat patch varies less along its normal than this share of its next smallest variance."""
_PARALLEL, _SQUARE, _APART = np.cos(np.radians(10)), np.sin(np.radians(8)), np.cos(np.radians(25))
_TRIALS, _MOST_AXES, _FAINT = 300, 4, 0.1


@dataclass(frozen=True, eq=False)
class Patches:
    """One for each cell that holds a few points, so that counts are areas at any density."""

    size: float
    centres: np.ndarray
    normals: np.ndarray
    """Of either sign, and 0 where the points are not flat."""
    of_points: np.ndarray
    """The patch of each point, or −1."""

    @classmethod
    def of(cls, points: np.ndarray, size: float, layers: int = 1) -> Patches:
        """Each cube of `size` is cut into so many `layers` along z."""
        # Floors lie at round heights, where a cell's face would halve their points.
        keys = cell_keys(points * [1, 1, layers] + 0.37 * size, size)
        _, cells, counts = np.unique(keys, return_inverse=True, return_counts=True)
        full, axes = counts >= _FEWEST_POINTS, points.T.astype(np.float64)

        def mean(values: np.ndarray) -> np.ndarray:
            return (np.bincount(cells, values) / counts)[full]

        centres = np.column_stack([mean(axis) for axis in axes])
        covariances = -centres[:, :, None] * centres[:, None]
        for i, j in zip(*np.tril_indices(3), strict=True):
            covariances[:, i, j] += mean(axes[i] * axes[j])
        variances, directions = np.linalg.eigh(covariances)
        # A strip, such as one line of a laser, has no normal either.
        flat = (variances[:, 0] < _FLAT * variances[:, 1]) & (variances[:, 1] > (size / 12) ** 2)
        of_points = np.where(full, full.cumsum() - 1, -1)[cells]
        return cls(size, centres, directions[:, :, 0] * flat[:, None], of_points)

    @classmethod
    def at_any_scale(cls, points: np.ndarray, length: float) -> Patches:
        """A few thousand patches of a cloud that is about `length` long."""
        sample, size = random_rows(points, _MOST_POINTS), max(length / 25, 1e-6)
        wanted = np.clip(len(sample) / _POINTS_PER_PATCH, 1, _MOST_PATCHES)
        for _ in range(3):
            size *= np.sqrt(len(np.unique(cell_keys(sample, size))) / wanted)
        return cls.of(sample, size)

    def __len__(self) -> int:
        return len(self.centres)

    def subset(self, kept: np.ndarray) -> Patches:
        return Patches(self.size, self.centres[kept], self.normals[kept], self.of_points[:0])

    @property
    def flat(self) -> np.ndarray:
        return self.normals.any(1)

    def facing(self, axis: np.ndarray) -> np.ndarray:
        """Which are horizontal if `axis` is up."""
        return np.abs(self.normals @ axis) > _PARALLEL

    def along(self, axis: np.ndarray) -> np.ndarray:
        """Which are vertical if `axis` is up."""
        return (np.abs(self.normals @ axis) < _SQUARE) & self.flat

    @cached_property
    def axes(self) -> list[np.ndarray]:
        """The directions that most surface faces, and the line in which the first two meet."""
        normals = self.normals[self.flat]
        trials = normals[:: len(normals) // _TRIALS + 1]
        support = (np.abs(trials @ normals.T) > _PARALLEL).sum(1)
        axes: list[np.ndarray] = []
        least = _FAINT * support.max(initial=0)
        while len(axes) < _MOST_AXES and support.max(initial=0) > least:
            axes.append(best := trials[support.argmax()])
            support[np.abs(trials @ best) > _APART] = 0
        if len(axes) > 1:
            axes.insert(2, (line := np.cross(axes[0], axes[1])) / np.linalg.norm(line))
        distinct: list[np.ndarray] = []
        for axis in map(self.fitted, axes):
            distinct += [axis] * all(abs(axis @ other) < _APART for other in distinct)
        return distinct

    def nearest_axis(self, direction: np.ndarray, degrees: float) -> np.ndarray:
        """The first of the `axes` within so many degrees of `direction`, or else that itself."""
        near = (each for each in self.axes if abs(each @ direction) > np.cos(np.radians(degrees)))
        axis = next(near, direction)
        return axis if axis @ direction > 0 else -axis

    def fitted(self, axis: np.ndarray) -> np.ndarray:
        """The direction near `axis` that makes floors most level and walls most upright."""
        for _ in range(4):
            level, upright = self.normals[self.facing(axis)], self.normals[self.along(axis)]
            # The last term holds the axis in place where one wall alone would let it swing.
            spread = upright.T @ upright - level.T @ level - np.outer(axis, axis)
            best = np.linalg.eigh(spread)[1][:, 0]
            axis = best if best @ axis > 0 else -best
        return axis


def random_rows(rows: np.ndarray, most: int) -> np.ndarray:
    """Every so many would follow the scanner's own pattern."""
    count = min(most, len(rows))
    return rows[np.random.default_rng(0).choice(len(rows), count, False, shuffle=False)]


def cell_keys(points: np.ndarray, size: float) -> np.ndarray:
    """A number for each of the (N, 2) or (N, 3) points, equal for those in one cell of a grid."""
    keys = np.zeros(len(points), np.int64)
    for axis in points.T:
        keys = (keys << 20) + np.floor(axis / size).clip(-(2**19), 2**19).astype(np.int64)
    return keys
