"""Finds which way is up in a scan, and its unit of length.

The surfaces give a few candidates for each. A detector that knows only upright rooms in metres
is most confident in the right one. All weights below are in log-odds.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from bench.datasets.formats.raw import RawScan
from bench.datasets.formats.reader import scene_of
from bench.datasets.formats.sources import ScanSource
from bench.errors import UserError
from bench.geometry.coordinates import (
    AXES,
    METRES,
    Coordinates,
    degrees_between,
    levelling,
    nearest_axis_name,
)
from bench.geometry.patches import Patches, cell_keys
from bench.geometry.scene import Scene
from bench.geometry.storeys import levels
from bench.geometry.upright import (
    Candidate,
    by_storey,
    camera_up,
    candidate,
    candidates,
    extents,
    indoor_units,
    survey,
)

log = logging.getLogger(__name__)

_USUAL_AXIS, _OTHER_USUAL_AXIS, _CAMERA, _IN_METRES, _ANY_SCALE = 2.6, 1.5, 6.0, 2.0, -2.0
# The bundled model's confidence. It seldom gets to the third in a wrong frame.
_NOISE, _SOME_OBJECT, _CONVINCED, _CERTAIN = 0.38, 0.45, 0.55, 0.68
_EVIDENT, _CLOSE_CALL, _FAR_BEHIND = 2.0, 0.5, 10.0
_MOST_TRIALS, _MOST_FAILURES = 6, 2
# In metres.
_ROOM_HEIGHT, _USUAL_HEIGHTS, _LOWEST, _TOWER = 2.5, (1.5, 4.5), 0.5, 30
_SURVEYED, _JUDGED, _MOST_RISE = 12, 5, 0.5
_JUDGED_POINTS = 30_000
_DENSITY_CELL = 0.25
_LEAST_DENSITY, _LEAST_DENSITY_IF_FEW, _FEW_POINTS = 4, 12, 8_000
# In degrees.
_EXACT, _LEVEL, _ROUGHLY = 1.5, 5, 50


class NoFrame(UserError):
    """A scan does not show which way is up, or its scale."""


@dataclass(frozen=True, eq=False)
class Framed:
    scene: Scene
    """Level and in metres. All have one id, so that a file's name cannot change their boxes."""
    coordinates: Coordinates
    up: np.ndarray
    """In the file's axes."""


def framed(source: ScanSource, raw: RawScan, device: str = "auto") -> Framed:
    """Finds what neither the user nor the header says. A given up axis may still have a tilt."""
    usual_up = "y" if (source.up or raw.up) == "y" else "z"
    assumed = Coordinates(raw.units or _first_guess(raw.points), usual_up)
    scene = scene_of(raw, assumed, source.name)
    search = _Search(scene, assumed, source.name, raw.units is not None, source.up, device)
    best = search.best()
    if (found := search.coordinates(best)) != assumed:
        scene = scene_of(raw, found, source.name)
    return Framed(scene, found, assumed.axes @ best.candidate.up)


@dataclass(frozen=True, eq=False)
class _Option:
    candidate: Candidate
    units: str | float
    """A number is a scale that no unit has."""
    prior: float

    def score(self, confidence: float) -> float:
        """Among weak boxes, a difference in confidence says half as much."""
        return self.prior + 17 * (max(confidence, _NOISE) + max(confidence, _SOME_OBJECT))


@dataclass(frozen=True, eq=False)
class _Search:
    scene: Scene
    """The scan as if its frame were `assumed`."""
    assumed: Coordinates
    source: str
    units_given: bool
    up_given: str | None
    device: str

    def best(self) -> _Option:
        options = sorted(self._options(), key=lambda option: -option.prior)
        if self._is_evident(options):
            return options[0]
        if not (confidences := self._trials(options)):
            raise NoFrame(
                f"{self.source} is too sparse to detect in, or not in metres. Give its `--units`, "
                "or `--up z` to try it as it is."
            )
        as_it_lies = [each for each in options if self.coordinates(each) == self.assumed]
        if as_it_lies and self._camera is None and max(confidences.values()) < _NOISE:
            # An empty room gives no reason to turn it.
            return as_it_lies[0]
        chosen = self._unrivalled({each: each.score(own) for each, own in confidences.items()})
        confirmed = self.units_given or confidences[chosen] >= _CONVINCED
        if not (confirmed or self._has_usual_height(chosen)):
            log.warning(
                f"{self.source} is taken to be in {chosen.units}, and so {self._metres_high(chosen):.1f} "
                "m high, but no furniture confirms that. If it is not, give its `--units`."
            )
        return chosen

    def _trials(self, options: Sequence[_Option]) -> dict[_Option, float]:
        """The model's confidence in the likeliest options, until no other can overtake them."""
        # An evident room is viewed without waiting for torch.
        from bench.engine import judge

        confidences: dict[_Option, float] = {}
        is_sparse, failed = cache(self._is_sparse), Counter[str | float]()
        for option in options:
            best = max((each.score(own) for each, own in confidences.items()), default=-np.inf)
            if option.score(_CERTAIN) < best or len(confidences) == _MOST_TRIALS:
                break
            if failed[option.units] == _MOST_FAILURES or is_sparse(option.units):
                continue
            confidence = judge.confidence(self._as_in(option), self.device)
            if confidence >= self._needed(option, options):
                confidences[option] = confidence
            else:
                failed[option.units] += 1
        return confidences

    def coordinates(self, option: _Option) -> Coordinates:
        """A scan that is level already is not turned."""
        up = self._in_file(option.candidate)
        name = nearest_axis_name(up)
        tilt = degrees_between(up, AXES[name])
        width = extents(self.scene.points).max() * self._factor(option.units)
        slight = tilt < _LEVEL and width * np.tan(np.radians(tilt)) < _MOST_RISE
        if name == self.assumed.up and (tilt < _EXACT or slight):
            return replace(self.assumed, units=option.units)
        return Coordinates(option.units, rotation=levelling(AXES[name] if tilt < 0.3 else up))

    def _options(self) -> Iterator[_Option]:
        ups = self._ups()
        for units, prior in self._units().items():
            yield from (_Option(each, units, prior + evidence) for each, evidence in ups.items())

    def _ups(self) -> dict[Candidate, float]:
        found = self._candidates
        if self.up_given:
            axis = AXES[self.up_given]
            near = [c for c in found if degrees_between(self._in_file(c), axis) < _ROUGHLY]
            near = near or [candidate(self._patches, axis @ self.assumed.axes)]
            return {each: each.evidence + self._habit(each, self.up_given) for each in near}
        if not found or self._patches.flat.mean() < 0.1:
            raise NoFrame(
                f"{self.source} shows no floor or walls. If it is a scan of a room, give its "
                "`--up` axis, such as `--up z`."
            )
        return {each: each.evidence + self._habit(each, self.assumed.up) for each in found}

    def _habit(self, found: Candidate, usual: str) -> float:
        """Files have z up, or else y, and a single view is taken with an upright camera."""
        up = self._in_file(found)
        name = nearest_axis_name(up)
        weight = _USUAL_AXIS if name == usual else _OTHER_USUAL_AXIS * (name in ("z", "y", "-y"))
        by_camera = self._camera is not None and degrees_between(up, self._camera) < _ROUGHLY
        return weight * (degrees_between(up, AXES[name]) < _LEVEL) + _CAMERA * by_camera

    def _units(self) -> dict[str | float, float]:
        if self.units_given:
            return {self.assumed.units: 0.0}
        sides = extents(self.scene.points) / self.assumed.metres
        height = self._height / self.assumed.metres
        priors = dict[str | float, float](_unit_priors(height, sides.max()).items())
        fitted = float(f"{_ROOM_HEIGHT / height:.2g}")
        if 1e-6 < fitted < 1e6 and all(abs(np.log(fitted / METRES[str(u)])) > 0.4 for u in priors):
            priors[fitted] = _ANY_SCALE
        if not priors.keys() & METRES.keys():
            size = " × ".join(f"{each:.4g}" for each in sides)
            raise NoFrame(
                f"{self.source} spans {size}, which is no room or building in m, cm, mm, in or "
                f"ft. Give its scale as the metres in one unit, such as `--units {fitted:g}`."
            )
        return priors

    def _is_evident(self, options: Sequence[_Option]) -> bool:
        """Whether there is no need to ask: a room of a usual height, with a clear floor below."""
        first, *others = options
        if self.up_given and not others:
            return True
        rivals = [each.candidate.evidence for each in others if each.candidate != first.candidate]
        return (
            self.coordinates(first) == self.assumed
            and (self.units_given or (first.units == "m" and self._has_usual_height(first)))
            and first.candidate.evidence - max(rivals, default=-np.inf) > _EVIDENT
            and not self._is_sparse(first.units)
        )

    def _metres_high(self, option: _Option) -> float:
        return option.candidate.height * self._factor(option.units)

    def _has_usual_height(self, option: _Option) -> bool:
        return _USUAL_HEIGHTS[0] < self._metres_high(option) < _USUAL_HEIGHTS[1]

    def _needed(self, option: _Option, options: Sequence[_Option]) -> float:
        """A hall in metres looks like a room in feet, so only furniture can speak for feet."""
        if self.units_given or option.units == "m":
            return 0
        if option.units not in METRES:
            return _CONVINCED
        in_metres = (each for each in options if each.units == "m")
        return _CONVINCED * any(each.prior > options[0].prior - _FAR_BEHIND for each in in_metres)

    def _unrivalled(self, scores: dict[_Option, float]) -> _Option:
        best, *others = sorted(scores, key=lambda option: -scores[option])
        if not (self.units_given or best.units in METRES):
            raise NoFrame(
                f"The scale of {self.source} is no usual unit's. Give the metres in one unit: "
                f"`--units {best.units:g}` would make it {_ROOM_HEIGHT} m high."
            )
        as_usual = self.up_given or self._habit(best.candidate, self.assumed.up) >= _USUAL_AXIS
        for rival in (each for each in others if scores[best] - scores[each] < _CLOSE_CALL):
            if rival.candidate != best.candidate and not as_usual:
                names = (nearest_axis_name(self._in_file(each.candidate)) for each in (best, rival))
                choices = " or ".join(f"`--up {name}`" for name in dict.fromkeys(names))
                raise NoFrame(f"{self.source} does not show which way is up. Give {choices}.")
            if best.units not in (rival.units, "m"):
                raise NoFrame(
                    f"{self.source} does not show its scale. Give `--units {best.units}` or "
                    f"`--units {rival.units}`."
                )
        return best

    def _is_sparse(self, units: str | float) -> bool:
        """Whether a usual point has few others in its cell. One who gives `up` may try any scan."""
        if self.up_given:
            return False
        cell = _DENSITY_CELL / self._factor(units)
        points = self.scene.points[_within(self.scene.points, self._centre, 16 * cell)]
        points = points[:: (step := len(points) // 100_000 + 1)]
        counts = np.unique(cell_keys(points, cell), return_counts=True)[1]
        least = _LEAST_DENSITY_IF_FEW if len(self.scene.points) < _FEW_POINTS else _LEAST_DENSITY
        return step * (counts.astype(float) ** 2).sum() < least * max(1, len(points))

    def _as_in(self, option: _Option) -> Scene:
        """The furnished middle of the scan's main storey, if the option is right."""
        factor = self._factor(option.units)
        part = self.scene.subset(_within(self.scene.points, self._centre, 1.5 * _JUDGED / factor))
        part = part.thinned(3 * _JUDGED_POINTS)
        points = np.einsum("ni,ij->nj", part.points - self._centre, option.candidate.axes * factor)
        part = Scene(part.id, points, part.colors)
        part = part.subset(_within(part.points[:, :2], np.zeros(2), _JUDGED))
        main = max(levels(part.points), key=lambda level: len(level.rows))
        return part.subset(main.rows).thinned(_JUDGED_POINTS)

    def _factor(self, units: str | float) -> float:
        return Coordinates(units).metres / self.assumed.metres

    def _in_file(self, found: Candidate) -> np.ndarray:
        return self.assumed.axes @ found.up

    @cached_property
    def _surveyed(self) -> np.ndarray | slice:
        points = self.scene.points
        is_large = extents(points).max() > 2 * _SURVEYED
        return _within(points, _middle(points), _SURVEYED) if is_large else slice(None)

    @cached_property
    def _patches(self) -> Patches:
        return survey(self.scene.points[self._surveyed])

    @cached_property
    def _candidates(self) -> list[Candidate]:
        sample = self.scene.points[self._surveyed]
        return [by_storey(each, self._patches, sample) for each in candidates(self._patches)]

    @cached_property
    def _centre(self) -> np.ndarray:
        """Furniture is where most patches are not flat."""
        rough = self._patches.centres[~self._patches.flat].astype(np.float32)
        if not len(rough):
            return _middle(self.scene.points)
        trials = rough[:: len(rough) // 200 + 1]
        distances = np.linalg.norm(trials[:, None] - rough, axis=2)
        return trials[(distances < 10 * self._patches.size).sum(1).argmax()]

    @cached_property
    def _height(self) -> float:
        """A room's least extent. A view of one wall is thinner than any room."""
        heights = [each.height for each in self._candidates] or extents(self.scene.points)
        return max(float(min(heights)), float(min(0.35 * np.median(heights), 1.5)), 1e-9)

    @cached_property
    def _camera(self) -> np.ndarray | None:
        if self.scene.origin.any():
            return None
        sample = self.scene.points[:: len(self.scene.points) // 10_000 + 1]
        return camera_up(sample @ self.assumed.axes.T)


def _first_guess(points: np.ndarray) -> str:
    """The unit in which to look at a scan first: metres, unless it would be a tower."""
    sample = points[:: len(points) // 5_000 + 1].astype(np.float64)
    sample = sample[np.isfinite(sample).all(1) & (np.abs(sample) < 1e15).all(1)]
    if len(sample) < 4:
        return "m"
    # Directions from the middle, which far stray points do not pull.
    rays = sample - np.median(sample, axis=0)
    rays /= np.maximum(np.linalg.norm(rays, axis=1, keepdims=True), 1e-12)
    sides = extents(sample @ np.linalg.eigh(rays.T @ rays)[1])
    priors = _unit_priors(max(sides.min(), 1e-9), sides.max())
    usual = sides.min() < _TOWER and "m" in priors
    return "m" if usual else max(priors, key=priors.__getitem__, default="m")


def _unit_priors(height: float, length: float) -> dict[str, float]:
    """The units in which a scan of this size can be indoors, and how likely each makes it."""
    return {
        name: _IN_METRES * (name == "m")
        - 6 * max(0, abs(np.log(height * metres / _ROOM_HEIGHT)) - 0.5)
        for name, metres in METRES.items()
        if name in indoor_units(height, length) and (name == "m" or height * metres >= _LOWEST)
    }


def _middle(points: np.ndarray) -> np.ndarray:
    """The point that is nearest to the median, which itself may lie in a courtyard."""
    sample = points[:: len(points) // 5_000 + 1]
    return sample[np.linalg.norm(sample - np.median(sample, axis=0), axis=1).argmin()]


def _within(points: np.ndarray, centre: np.ndarray, reach: float) -> np.ndarray:
    """The indices of the points in a cube about `centre`."""
    rows = np.flatnonzero(np.abs(points[:, 0] - centre[0]) <= reach)
    for axis in range(1, points.shape[1]):
        rows = rows[np.abs(points[rows, axis] - centre[axis]) <= reach]
    return rows
