"""The floors of a level scan, and the points that stand on each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from bench.geometry.coordinates import AXES
from bench.geometry.patches import Patches, cell_keys, random_rows

# In metres.
_PATCH = 0.2
_NOISE, _UNEVEN = 0.07, 0.15
"""How far a floor's own points may lie under its plane, if it is flat and at most."""
_STEPS, _HEADROOM, _LOWEST_STOREY = 1.5, 1.2, 1.9
_REACH, _TALLEST_ROOM = 0.4, 30
_JUST_ON, _JUST_UNDER = (0.04, 0.44), (-0.48, -0.08)
# In m².
_LEAST_FLOOR, _LEAST_STANDING, _LARGER_THAN_A_BED = 0.4, 1.0, 5.0
_MOST_POINTS = 2_000_000
_HARMLESS = 0.005
"""So small a share of points under the floor does not move a method's `Scene.floor`."""


@dataclass(frozen=True, eq=False)
class Level:
    """A storey, or a part of one that lies some steps up or down."""

    floor: float | None
    """The floor's z, if one shows."""
    rows: np.ndarray
    """The indices of its points."""


def levels(points: np.ndarray) -> list[Level]:
    """Parts (N, 3) points in metres, z up, by the floor that they stand on, lowest storey first.

    What stands on no floor is left out: the street below, or a reflection in the floor.
    """
    surfaces = _Surfaces.of(points)
    storeys = list(surfaces.storeys())
    if not storeys:
        return [Level(None, np.arange(len(points)))]
    heights, found = _heights(points, surfaces.up), []
    tops = [min(slab.bottom for slab in storey) for storey in storeys[1:]]
    for (main, *beside), top in zip(storeys, [*tops, np.inf], strict=True):
        free = heights < top
        for slab in beside:
            own = free & slab.near(points) & ~main.over(points) & (heights > slab.bottom)
            found.append(Level(slab.z, np.flatnonzero(own)))
            free &= ~own
        found.append(Level(main.z, np.flatnonzero(free & (heights > main.bottom))))
    if (left_out := heights < min(slab.height for slab in storeys[0]) - _HEADROOM).mean() > 0.2:
        # So much is a storey, although its floor does not show.
        found.insert(0, Level(None, np.flatnonzero(left_out)))
    if len(found) == 1 and len(found[0].rows) >= (1 - _HARMLESS) * len(points):
        return [Level(found[0].floor, np.arange(len(points)))]
    return [level for level in found if len(level.rows)]


def floors_of(found: list[Level]) -> list[float]:
    """The floor of each level that shows one."""
    return [each.floor for each in found if each.floor is not None]


def storey_floors(floors: list[float]) -> list[float]:
    """The floor of each storey, from those of all levels of a scan."""
    lowest: list[float] = []
    for floor in sorted(floors):
        if not lowest or floor - lowest[-1] >= _LOWEST_STOREY:
            lowest.append(float(floor))
    return lowest


def storeys_of(heights: np.ndarray, floors: list[float]) -> np.ndarray:
    """The storey, from 1, of objects whose centres have these heights."""
    return np.searchsorted(floors, heights + _UNEVEN).clip(1)


def room_height(points: np.ndarray, floors: list[float]) -> float:
    """From the floor to the top of what was scanned, in the median storey."""
    heights = points[:: len(points) // 20_000 + 1, 2]
    floors = floors or [float(np.quantile(heights, 0.01))]
    tops = np.append(floors[1:], np.inf) - _UNEVEN
    tops = np.minimum(tops, np.add(floors, _TALLEST_ROOM))
    own = (heights[heights < top] - floor for floor, top in zip(floors, tops, strict=True))
    return float(np.median([np.quantile(np.append(each, 0), 0.995) for each in own]))


@dataclass(frozen=True, eq=False)
class _Slab:
    """The horizontal patches at one height."""

    height: float
    bottom: float
    """The height under which no point is the slab's own."""
    centres: np.ndarray

    @property
    def z(self) -> float:
        return float(np.median(self.centres[:, 2]))

    @property
    def area(self) -> float:
        return len(np.unique(cell_keys(self.centres[:, :2], _PATCH))) * _PATCH**2

    def over(self, points: np.ndarray) -> np.ndarray:
        return np.isin(cell_keys(points[:, :2], _REACH), cell_keys(self.centres[:, :2], _REACH))

    def amid(self, points: np.ndarray) -> np.ndarray:
        """Which of the points have it under them, and all around them."""
        steps = 2 * _REACH * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
        return np.all([self.over(points[:, :2] + step) for step in steps], axis=0)

    def near(self, points: np.ndarray) -> np.ndarray:
        """Which of the points are over it, or about `_REACH` beside it."""
        steps = _REACH * np.array(list(product((-1, 0, 1), repeat=2)))
        around = (self.centres[:, None, :2] + steps).reshape(-1, 2)
        return np.isin(cell_keys(points[:, :2], _REACH), cell_keys(around, _REACH))


@dataclass(frozen=True, eq=False)
class _Surfaces:
    up: np.ndarray
    """The floor's own normal, since a scan may be a few degrees off."""
    horizontal: np.ndarray
    others: np.ndarray
    """The centres of the patches of walls and objects."""
    solid: np.ndarray
    """Those of them that have a usual number of points, as a reflection has not."""

    @classmethod
    def of(cls, points: np.ndarray) -> _Surfaces:
        volume = np.ptp(points[:: len(points) // 1000 + 1], axis=0).prod() if len(points) else 0
        sample = random_rows(points, int(min(40_000 + 300 * float(volume), _MOST_POINTS)))
        # Thin cells keep apart the two faces of a modelled floor.
        thin = Patches.of(sample, _PATCH, layers=2)
        facing = thin.facing(up := thin.nearest_axis(AXES["z"], 25))
        rest = Patches.of(sample[~np.append(facing, False)[thin.of_points]], _PATCH)
        upright, counts = ~rest.facing(up), np.bincount(rest.of_points + 1)[1:]
        solid = upright & (counts > np.median(np.append(counts, 0)) / 3)
        return cls(up, thin.centres[facing], rest.centres[upright], rest.centres[solid])

    def storeys(self) -> Iterator[list[_Slab]]:
        """For each storey its main floor, then any that are some steps up or down."""
        slabs = [each for each in self._slabs() if _enough(each.near(self._on(each)))]
        below = None
        while floors := [each for each in slabs if self._starts_storey(each, below)]:
            rivals = [each for each in floors if each.height < floors[0].height + _LOWEST_STOREY]
            main = max(rivals, key=lambda slab: self._onset(slab, 3))
            beside = [each for each in slabs if 0 < abs(each.height - main.height) < _STEPS]
            yield [main, *(each for each in beside if self._is_split_level(each, main))]
            below = main

    def _starts_storey(self, slab: _Slab, below: _Slab | None) -> bool:
        if below is None:
            # In a single view, a desk may hide all but a little of what is under it.
            return self._onset(slab, 3 if slab.area > _LARGER_THAN_A_BED else 20) > 0
        # The top of a wardrobe is near little of what is at its height, a lowered ceiling has
        # no headroom, and as much stands under a rack's shelf as on it.
        spans = slab.near(self._on(slab)).mean() > 0.35
        begins = self._onset(slab, 1.2) > 0 or slab.area > below.area / 2
        return (
            slab.height - below.height >= _LOWEST_STOREY
            and _enough(slab.near(self._between(slab.height + 1, slab.height + _LOWEST_STOREY)))
            and ((spans and begins) or self._is_furnished(slab))
        )

    def _onset(self, slab: _Slab, weight: float) -> float:
        """High where walls and objects begin at the slab, as they do not at a bed or a desk."""
        above = len(self._between(*slab.height + np.array(_JUST_ON)))
        under = _heights(self.solid, self.up) - slab.height
        below = np.count_nonzero((under > _JUST_UNDER[0]) & (under < _JUST_UNDER[1]))
        return above - weight * int(below)

    def _is_furnished(self, slab: _Slab) -> bool:
        """Whether things stand in the middle of it, as on a gallery and not on a shelf."""
        return slab.area > _LARGER_THAN_A_BED and _enough(slab.amid(self._on(slab)))

    def _is_split_level(self, slab: _Slab, main: _Slab) -> bool:
        """A table, or the ceiling below, lies over or under the main floor and not beside it."""
        return bool(main.near(slab.centres).mean() < 0.35) and self._is_furnished(slab)

    def _slabs(self) -> list[_Slab]:
        """Those that one could stand on, lowest first. A ceiling has the next floor close above."""
        heights = _heights(self.horizontal, self.up)
        columns = np.unique(cell_keys(self.horizontal[:, :2], _PATCH), return_inverse=True)[1]
        # The columns, stood on one another with more than headroom between them.
        places = heights + columns * (2 * np.abs(heights).max(initial=0) + 2 * _HEADROOM)
        first, last = (np.sort(places).searchsorted(places + up) for up in (_UNEVEN / 2, _HEADROOM))
        covered = last > first
        slabs, left = [], np.sort(heights[~covered])
        while len(left):
            starts, ends = (np.searchsorted(left, left + side * _UNEVEN / 2) for side in (-1, 1))
            best = (ends - starts).argmax()
            if (ends[best] - starts[best]) * _PATCH**2 < _LEAST_FLOOR:
                break
            height = float(np.median(left[starts[best] : ends[best]]))
            own = np.abs(heights - height) < _UNEVEN / 2
            if covered[own].mean() < 0.6:
                depth = min(_UNEVEN, _NOISE + 4 * float(heights[own & ~covered].std()))
                slabs.append(_Slab(height, height - depth, self.horizontal[own]))
            left = left[np.abs(left - height) > _UNEVEN]
        return sorted(slabs, key=lambda slab: slab.height)

    def _on(self, slab: _Slab) -> np.ndarray:
        return self._between(slab.height + _UNEVEN, slab.height + _HEADROOM)

    def _between(self, low: float, high: float) -> np.ndarray:
        heights = _heights(self.others, self.up)
        return self.others[(heights > low) & (heights < high)]


def _enough(patches: np.ndarray) -> bool:
    return int(patches.sum()) * _PATCH**2 >= _LEAST_STANDING


def _heights(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.einsum("ni,i", points, up.astype(points.dtype))
