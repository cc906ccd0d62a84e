"""Finds which way is up in a scan, and its unit of length.

The surfaces give a few candidates for each. The bundled model knows only upright rooms in
metres, so it is most confident in the right one.
"""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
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
from bench.geometry.scene import Scene
from bench.geometry.survey import Survey, indoor_units, principal_extents
from bench.geometry.upright import Candidate, candidate

log = logging.getLogger(__name__)

# In log-odds: priors, and then leads.
_USUAL_AXIS, _CAMERA, _IN_METRES, _ANY_SCALE = 3.2, 6.0, 2.0, -2.0
_OTHER_AXES = {"z": 2.1, "y": 2.1, "-y": 1.0}
_CLOSE_CALL, _EVIDENT, _FAR_BEHIND = 0.5, 2.0, 10.0
# The model's confidence, which seldom gets to the third in a wrong frame.
_NOISE, _SOME_OBJECT, _CONVINCED, _CERTAIN = 0.38, 0.45, 0.55, 0.68
_MOST_TRIALS, _MOST_IF_USUAL, _MOST_UNCONVINCING = 6, 4, 2
_LEAST_FLAT = 0.1
_TUM = 0.2
"""The scale of depth images with 5,000 steps to the metre, the commonest after millimetres."""
# In metres.
_ROOM_HEIGHT, _USUAL_HEIGHTS, _LOWEST, _TOWER, _MOST_RISE = 2.5, (1.5, 4.5), 0.5, 30, 0.5
# In degrees.
_NONE, _UNMEASURABLE, _SLIGHT, _ROUGHLY = 0.3, 1.5, 5, 50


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
    assumed = Coordinates(raw.units or _first_guess(raw.points), source.assumed(raw).up)
    scene = scene_of(raw, assumed, source.name)
    search = _Search(Survey(scene), assumed, source, raw, device)
    best = search.best()
    if (found := search.coordinates(best)) != assumed:
        scene = scene_of(raw, found, source.name)
    return Framed(scene, found, best.up)


@dataclass(frozen=True, eq=False)
class _Option:
    candidate: Candidate
    up: np.ndarray
    """The candidate's direction in the file's axes."""
    units: str | float
    scale: float
    """From the surveyed scene to metres."""
    prior: float

    @property
    def height(self) -> float:
        return self.candidate.height * self.scale

    @property
    def has_usual_height(self) -> bool:
        return _USUAL_HEIGHTS[0] < self.height < _USUAL_HEIGHTS[1]

    def score(self, confidence: float) -> float:
        """Its log-odds. Among weak boxes, a difference in confidence says half as much."""
        return self.prior + 17 * (max(confidence, _NOISE) + max(confidence, _SOME_OBJECT))


@dataclass(frozen=True, eq=False)
class _Search:
    survey: Survey
    """Of the scan as if its frame were `assumed`."""
    assumed: Coordinates
    source: ScanSource
    raw: RawScan
    device: str

    @property
    def units_given(self) -> bool:
        """A depth image is in metres only if its values were in the unit that is usual."""
        return bool(self.source.units if self.raw.is_depth_image else self.raw.units)

    def best(self) -> _Option:
        if self._is_evident():
            return self._options[0]
        tried = self._trials()
        if not (fit := {each: own for each, own in tried.items() if own >= self._needed(each)}):
            raise NoFrame(
                f"{self.source.name} is too sparse to detect in, or not in metres. Give its "
                "`--units`, or `--up z` to try it as it is."
            )
        best = max(fit, key=lambda option: option.score(fit[option]))
        as_it_lies = [each for each in self._options if self.coordinates(each) == self.assumed]
        if as_it_lies and self._camera is None and max(tried.values()) < _NOISE:
            # An empty room gives no reason to turn it.
            best = as_it_lies[0]
        else:
            if not self.units_given:
                self._require_scale(best, tried)
            self._require_up(best, tried)
        if not (self.units_given or best.has_usual_height or tried.get(best, 0) >= _CONVINCED):
            log.warning(
                f"{self.source.name} is taken to be in {best.units}, and so {best.height:.1f} m "
                "high, but no furniture confirms that. If it is not, give its `--units`."
            )
        return best

    def coordinates(self, option: _Option) -> Coordinates:
        """A scan that is level already is not turned."""
        name = nearest_axis_name(option.up)
        tilt = degrees_between(option.up, AXES[name])
        rise = self.survey.sides.max() * option.scale * np.tan(np.radians(tilt))
        is_level = tilt < (_SLIGHT if rise < _MOST_RISE else _UNMEASURABLE)
        if is_level and name in ("z", self.assumed.up):
            return Coordinates(option.units, name)
        up = AXES[name] if tilt < _NONE else option.up
        return Coordinates(option.units, rotation=levelling(up))

    def _looks_usual(self, option: _Option) -> bool:
        return self.coordinates(option) == self.assumed and (
            self.units_given or (option.units == "m" and option.has_usual_height)
        )

    def _is_evident(self) -> bool:
        """Whether there is no need to ask: a room of a usual height, with a clear floor below."""
        first, *others = self._options
        if self.source.up and not others:
            return True
        rivals = [each.candidate.evidence for each in others if each.units == first.units]
        return (
            self._looks_usual(first)
            and first.candidate.evidence - max(rivals, default=-np.inf) > _EVIDENT
            and not self._is_sparse(first.scale)
        )

    def _trials(self) -> dict[_Option, float]:
        """The model's confidence in the likeliest options, until no other can overtake them."""
        # An evident room is viewed without waiting for torch.
        from bench.engine import judge

        tried, scores = dict[_Option, float](), list[float]()
        is_sparse, unconvincing = cache(self._is_sparse), Counter[str | float]()
        usual = self._looks_usual(self._options[0])
        for option in self._options[: _MOST_IF_USUAL if usual else None]:
            if option.score(_CERTAIN) < max(scores, default=-np.inf) or len(scores) == _MOST_TRIALS:
                break
            if unconvincing[option.units] == _MOST_UNCONVINCING or is_sparse(option.scale):
                continue
            for room in self.survey.rooms(option.candidate, option.scale):
                tried[option] = max(tried.get(option, 0), judge.confidence(room, self.device))
                if tried[option] >= _CONVINCED:
                    break
            if tried[option] >= self._needed(option):
                scores.append(option.score(tried[option]))
            else:
                unconvincing[option.units] += 1
        return tried

    def _needed(self, option: _Option) -> float:
        """A hall in metres looks like a room in feet, so only furniture can speak for feet."""
        if self.units_given or option.units == "m":
            return 0
        least = self._options[0].prior - _FAR_BEHIND
        may_be_metres = any(each.units == "m" and each.prior > least for each in self._options)
        return _CONVINCED if may_be_metres or option.units not in METRES else 0

    def _require_scale(self, best: _Option, tried: Mapping[_Option, float]) -> None:
        if isinstance(best.units, float):
            advice = f"`--units {best.units:g}` would make it {_ROOM_HEIGHT} m high"
            if self.raw.is_depth_image:
                advice = f"`--units {best.units / 1000:g}` seems to fit, if it holds whole numbers"
            raise NoFrame(
                f"The scale of {self.source.name} is no usual unit's. Give the metres in one "
                f"unit: {advice}."
            )
        doubtful = tried[best] < _CONVINCED and not best.has_usual_height
        for rival, confidence in tried.items():
            close = best.score(tried[best]) - rival.score(confidence) < _CLOSE_CALL
            tempting = doubtful or (close and confidence > tried[best])
            # In a close call, metres win, and no other unit does.
            undecided = (tempting and confidence >= _SOME_OBJECT) or (close and best.units != "m")
            if undecided and rival.units in METRES.keys() - {best.units}:
                choices = [f"`--units {o.units}` if it is {o.height:.1f} m" for o in (best, rival)]
                advice = " high, or ".join(choices)
                raise NoFrame(f"{self.source.name} does not show its scale. Give {advice}.")

    def _require_up(self, best: _Option, tried: Mapping[_Option, float]) -> None:
        """The usual axis wins a close call. To overturn it takes furniture, or a clear lead."""
        if self.source.up or self._habit(best.up) >= _USUAL_AXIS:
            return
        for rival, confidence in tried.items():
            wary = tried[best] < _CONVINCED and self.coordinates(rival) == self.assumed
            lead = best.score(tried[best]) - rival.score(confidence)
            close = lead < (_EVIDENT if wary else _CLOSE_CALL)
            if close and rival is not best and rival.units == best.units:
                names = dict.fromkeys(nearest_axis_name(each.up) for each in (best, rival))
                choices = " or ".join(f"`--up {name}`" for name in names)
                raise NoFrame(f"{self.source.name} does not show which way is up. Give {choices}.")

    def _is_sparse(self, scale: float) -> bool:
        """One who gives `up` may try any scan."""
        return not self.source.up and self.survey.is_sparse(scale)

    @cached_property
    def _options(self) -> list[_Option]:
        """Likeliest first."""
        options, patches = [], self.survey.patches
        if not (self.source.up or (patches.axes and patches.flat.mean() >= _LEAST_FLAT)):
            raise NoFrame(
                f"{self.source.name} shows no floor or walls: it is too sparse, or no scan of a "
                "room. To try it anyway, give its `--up` axis, such as `--up z`."
            )
        for units, prior in self._units().items():
            scale = self._scale(units)
            for each in self._candidates(scale):
                up = self.assumed.axes @ each.up
                options.append(
                    _Option(each, up, units, scale, prior + each.evidence + self._habit(up))
                )
        return sorted(options, key=lambda option: -option.prior)

    def _candidates(self, scale: float) -> list[Candidate]:
        found = self.survey.candidates(scale)
        if not self.source.up:
            return found
        axis = AXES[self.source.up] @ self.assumed.axes
        near = [each for each in found if degrees_between(each.up, axis) < _ROUGHLY]
        return near or [candidate(self.survey.patches, axis)]

    def _scale(self, units: str | float) -> float:
        return Coordinates(units).metres / self.assumed.metres

    def _habit(self, up: np.ndarray) -> float:
        """Files have z up, or else y, and a single view is taken with an upright camera."""
        name, usual = nearest_axis_name(up), self.source.up or self.assumed.up
        weight = _USUAL_AXIS if name == usual else _OTHER_AXES.get(name, 0)
        by_camera = self._camera is not None and degrees_between(up, self._camera) < _ROUGHLY
        return weight * (degrees_between(up, AXES[name]) < _SLIGHT) + _CAMERA * by_camera

    def _units(self) -> dict[str | float, float]:
        """The priors of the usual units and, if none makes it a room, of a scale that does."""
        if self.units_given:
            return {self.assumed.units: 0.0}
        metres = self.assumed.metres
        sides, height = self.survey.sides / metres, self.survey.height(1) / metres
        fitted = float(f"{np.clip(_ROOM_HEIGHT / height, 1e-9, 1e9):.2g}")
        names = _fitting_units(height, sides.max())
        if self.raw.is_depth_image:
            names, fitted = ["m"], _TUM if fitted < 2 * _TUM else fitted
        if not names:
            size = " × ".join(f"{each:.4g}" for each in sides)
            raise NoFrame(
                f"{self.source.name} spans {size}, which is no room or building in m, cm, mm, in "
                "or ft. Remove any far points, or give its scale as the metres in one unit, such "
                f"as `--units {fitted:g}`."
            )
        priors: dict[str | float, float] = {
            name: _unit_prior(name, self.survey.height(self._scale(name)) / metres)
            for name in names
        }
        unusual = all(abs(np.log(fitted / METRES[name])) > 0.4 for name in names)
        return priors | {fitted: _ANY_SCALE} if unusual else priors

    @cached_property
    def _camera(self) -> np.ndarray | None:
        return self.survey.camera_up(self.assumed.axes)


def _first_guess(points: np.ndarray) -> str:
    """The unit in which to look at a scan first: metres, unless it would be a tower."""
    sides = principal_extents(points)
    names = _fitting_units(height := max(sides.min(), 1e-9), sides.max())
    usual = height < _TOWER and "m" in names
    return "m" if usual else max(names, key=lambda name: _unit_prior(name, height), default="m")


def _fitting_units(height: float, length: float) -> list[str]:
    names = indoor_units(height, length)
    return [name for name in names if name == "m" or height * METRES[name] >= _LOWEST]


def _unit_prior(name: str, height: float) -> float:
    oddness = abs(np.log(height * METRES[name] / _ROOM_HEIGHT))
    return _IN_METRES * (name == "m") - 6 * max(0, oddness - 0.5)
