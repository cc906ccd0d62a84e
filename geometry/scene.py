"""A scan, what is truly in it, and what a detector found in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bench import limits
from bench.errors import InvalidData
from bench.geometry.boxes import Boxes, moved, points_in_boxes, turned_about_origin

Shape = tuple[int | None, ...]

# In metres. Float32 resolves 0.01 mm at the first, and 1 mm at the second.
_NEAR, _FLOAT32_RANGE = 100, 10_000
_BOXES_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class GroundTruth:
    boxes: Boxes
    labels: np.ndarray
    """(K,) indices into the dataset's classes."""
    instances: np.ndarray | None = None
    """(N,) for each point, the index of its object's box, or −1 if it is on no listed object."""

    def __post_init__(self) -> None:
        _conform_boxes(self)
        if self.instances is not None:
            instances = _conform(self, "instances", np.int32, (None,))
            if instances.min(initial=-1) < -1 or instances.max(initial=-1) >= len(self):
                raise InvalidData("instances must be indices of boxes, or -1")

    @classmethod
    def empty(cls) -> GroundTruth:
        return cls(np.zeros((0, 7)), np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.boxes)


@dataclass(frozen=True, eq=False)
class Scene:
    id: str
    points: np.ndarray
    """(N, 3) float32, in metres, z up."""
    colors: np.ndarray | None = None
    """(N, 3) float32, from 0 to 1."""
    truth: GroundTruth | None = None
    notes: tuple[str, ...] = ()
    """What the reader repaired or left out, to be shown to the user."""
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """What to add to points and boxes to get the coordinates of the source."""
    channels: Mapping[str, np.ndarray] = field(default_factory=dict)
    """More arrays with a row for each point. `normal` is (N, 3), and turns with the points.

    `superpoint` is (N,): for each point, the id of the small smooth segment that it belongs to.
    """

    def __post_init__(self) -> None:
        limits.check(len(self.points), limits.POINTS, "points")
        count = len(points := _conform(self, "points", np.float32, (None, 3)))
        _conform(self, "origin", np.float64, (3,))
        if count and np.abs(_middle(points)).max() > _FLOAT32_RANGE:
            raise InvalidData(
                "the points lie too far from the origin for float32. Check that they are in "
                "metres, and make the scene with Scene.from_source"
            )
        if self.colors is not None:
            colors = _conform(self, "colors", np.float32, (count, 3))
            if colors.min(initial=0) < 0 or colors.max(initial=0) > 1:
                raise InvalidData("colors must lie between 0 and 1")
        if self.truth is not None and self.truth.instances is not None:
            _conform(self.truth, "instances", np.int32, (count,))
        channels = {name: _channel(name, values, count) for name, values in self.channels.items()}
        object.__setattr__(self, "channels", channels)

    @classmethod
    def from_source(
        cls,
        id: str,
        points: np.ndarray,
        colors: np.ndarray | None = None,
        truth: GroundTruth | None = None,
        notes: tuple[str, ...] = (),
        channels: Mapping[str, np.ndarray] | None = None,
    ) -> Scene:
        """Takes a large offset, as of map coordinates, off the points before they are rounded."""
        middle = _middle(points) if len(points) else np.zeros(3)
        if not np.abs(middle).max() > _NEAR:
            return cls(id, points, colors, truth, notes, channels=channels or {})
        origin = middle.astype(np.float64).round()
        truth = None if truth is None else replace(truth, boxes=moved(truth.boxes, -origin))
        return cls(id, points - origin, colors, truth, notes, origin, channels or {})

    @property
    def labelled(self) -> GroundTruth:
        """The ground truth of a scene that must have one, as in training."""
        if self.truth is None:
            raise InvalidData(f"scene {self.id} has no ground truth")
        return self.truth

    @property
    def floor(self) -> float:
        """The height of the floor: the first percentile of z, which stray points do not move."""
        rank = len(self.points) // 100
        return float(np.partition(self.points[:, 2], rank)[rank]) if len(self.points) else 0.0

    def thinning(self, most: int) -> np.ndarray:
        """The indices of at most so many random points: the same for every scene of this size."""
        count = len(self.points)
        return np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))

    def thinned(self, most: int) -> Scene:
        return self.subset(self.thinning(most)) if most < len(self.points) else self

    def subset(self, kept: np.ndarray) -> Scene:
        """The scene with only the points of these indices, and all of its boxes."""
        truth = self.truth
        if truth is not None and truth.instances is not None:
            truth = replace(truth, instances=truth.instances[kept])
        colors = None if self.colors is None else self.colors[kept]
        channels = {name: values[kept] for name, values in self.channels.items()}
        return replace(
            self, points=self.points[kept], colors=colors, truth=truth, channels=channels
        )

    def turned(self, yaw: float) -> Scene:
        """The scene with its points, normals and boxes turned counter-clockwise about z."""
        truth = self.truth
        if truth is not None:
            truth = replace(truth, boxes=turned_about_origin(truth.boxes, yaw))
        turn = partial(turned_about_origin, yaw=yaw)
        channels = self.channels_turned(turn)
        return replace(self, points=turn(self.points), truth=truth, channels=channels)

    def channels_turned(self, turn: Callable[[np.ndarray], np.ndarray]) -> dict[str, np.ndarray]:
        """Its channels, with `turn` applied to the one that holds directions."""
        return {k: turn(each) if k == "normal" else each for k, each in self.channels.items()}

    def without_truth(self) -> Scene:
        return replace(self, truth=None)


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Boxes
    labels: np.ndarray
    """(K,) indices into the task's classes."""
    scores: np.ndarray
    """(K,) higher is more confident."""
    masks: list[np.ndarray] | None = None
    """For each detection, the distinct indices of its points in the scene."""
    uncertainty: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Named (K,) values, higher for less certain detections."""
    point_uncertainty: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Named (N,) values for the scene's points, NaN where there is none."""

    def __post_init__(self) -> None:
        _conform_boxes(self)
        _conform(self, "scores", np.float64, (len(self),))
        uncertainty = {
            name: _finite(values, np.float64, (len(self),), f"uncertainty {name!r}")
            for name, values in self.uncertainty.items()
        }
        object.__setattr__(self, "uncertainty", uncertainty)
        if self.masks is not None and len(self.masks) != len(self):
            raise InvalidData(f"there are {len(self.masks)} masks for {len(self)} boxes")

    @classmethod
    def empty(cls) -> Detections:
        return cls(np.zeros((0, 7)), np.zeros(0, np.int64), np.zeros(0))

    @classmethod
    def join(cls, parts: Sequence[Detections]) -> Detections:
        """The boxes of all, with the uncertainties that all of them have, and no masks."""
        parts = [part for part in parts if len(part)] or [cls.empty()]
        names = [name for name in parts[0].uncertainty if all(name in p.uncertainty for p in parts)]
        return cls(
            np.concatenate([part.boxes for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.scores for part in parts]),
            uncertainty={n: np.concatenate([part.uncertainty[n] for part in parts]) for n in names},
        )

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, selection: ArrayLike | slice) -> Detections:
        """The detections picked by a slice, an index array or a boolean array."""
        rows = np.arange(len(self))[selection]  # type: ignore[index]
        masks = None if self.masks is None else [self.masks[row] for row in rows]
        uncertainty = {name: values[rows] for name, values in self.uncertainty.items()}
        fields = self.boxes[rows], self.labels[rows], self.scores[rows]
        return Detections(*fields, masks, uncertainty, self.point_uncertainty)

    def masks_in(self, scene: Scene) -> Iterator[np.ndarray]:
        """Their own masks, or else the points inside each box."""
        if self.masks is not None:
            yield from self.masks
            return
        for first in range(0, len(self), _BOXES_AT_ONCE):
            indices, counts = points_in_boxes(scene.points, self.boxes[first:][:_BOXES_AT_ONCE])
            yield from np.split(indices, counts.cumsum()[:-1])


def _middle(points: np.ndarray) -> np.ndarray:
    """The median of a few dozen points, which stray ones do not move."""
    return np.median(points[:: len(points) // 32 + 1], axis=0)


def _channel(name: str, values: ArrayLike, count: int) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InvalidData(f"the channel {name!r} must hold numbers")
    known = {"normal": (np.float32, (3,)), "superpoint": (np.int64, ())}
    dtype, row = known.get(name, (array.dtype.type, array.shape[1:]))
    return _finite(array, dtype, (count, *row), f"channel {name!r}")


def _conform_boxes(owner: GroundTruth | Detections) -> None:
    boxes = _conform(owner, "boxes", np.float64, (None, 7))
    limits.check(len(boxes), limits.BOXES, "boxes in a scene")
    if (boxes[:, 3:6] < 0).any():
        raise InvalidData(f"boxes[{(boxes[:, 3:6] < 0).any(1).argmax()}] has a negative size")
    _conform(owner, "labels", np.int64, (len(boxes),))


def _conform(owner: object, name: str, dtype: type, shape: Shape) -> np.ndarray:
    """Stores a field as a finite array of `dtype` and `shape`."""
    array = _finite(getattr(owner, name), dtype, shape, name)
    object.__setattr__(owner, name, array)
    return array


def _finite(values: ArrayLike, dtype: type, shape: Shape, name: str) -> np.ndarray:
    array = shaped(np.asarray(values, dtype), shape, name)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InvalidData(f"{name}[{np.argwhere(~np.isfinite(array))[0, 0]}] is not finite")
    return array


def shaped(array: np.ndarray, shape: Shape, name: str) -> np.ndarray:
    """`array` if it has `shape`, where None is any length. An empty list has every row shape."""
    if array.shape == (0,):
        array = array.reshape(0, *(length or 0 for length in shape[1:]))
    pairs = zip(shape, array.shape, strict=True)
    if array.ndim != len(shape) or any(wanted not in (None, found) for wanted, found in pairs):
        wanted = str(shape).replace("None", "any")
        raise InvalidData(f"{name} must have the shape {wanted}, not {array.shape}")
    return array
