"""A scan, what is truly in it, and what a detector found in it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bench.geometry.boxes import Boxes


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
                raise ValueError("instances must be indices of boxes, or -1")

    @classmethod
    def empty(cls) -> "GroundTruth":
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

    def __post_init__(self) -> None:
        count = len(_conform(self, "points", np.float32, (None, 3)))
        if self.colors is not None:
            colors = _conform(self, "colors", np.float32, (count, 3))
            if colors.min(initial=0) < 0 or colors.max(initial=0) > 1:
                raise ValueError("colors must lie between 0 and 1")
        if self.truth is not None and self.truth.instances is not None:
            _conform(self.truth, "instances", np.int32, (count,))

    @property
    def labelled(self) -> GroundTruth:
        """The ground truth of a scene that must have one, as in training."""
        if self.truth is None:
            raise ValueError(f"scene {self.id} has no ground truth")
        return self.truth

    @property
    def floor(self) -> float:
        """The height of the floor: the first percentile of z, which stray points do not move."""
        rank = len(self.points) // 100
        return float(np.partition(self.points[:, 2], rank)[rank]) if len(self.points) else 0.0

    def without_truth(self) -> "Scene":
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

    def __post_init__(self) -> None:
        _conform_boxes(self)
        _conform(self, "scores", np.float64, (len(self),))
        if self.masks is not None and len(self.masks) != len(self):
            raise ValueError(f"there are {len(self.masks)} masks for {len(self)} boxes")

    @classmethod
    def empty(cls) -> "Detections":
        return cls(np.zeros((0, 7)), np.zeros(0, np.int64), np.zeros(0))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, selection: ArrayLike | slice) -> "Detections":
        """The detections picked by a slice, an index array or a boolean array."""
        rows = np.arange(len(self))[selection]  # type: ignore[index]
        masks = None if self.masks is None else [self.masks[row] for row in rows]
        return Detections(self.boxes[rows], self.labels[rows], self.scores[rows], masks)


def _conform_boxes(owner: GroundTruth | Detections) -> None:
    boxes = _conform(owner, "boxes", np.float64, (None, 7))
    if (boxes[:, 3:6] < 0).any():
        raise ValueError(f"boxes[{(boxes[:, 3:6] < 0).any(1).argmax()}] has a negative size")
    _conform(owner, "labels", np.int64, (len(boxes),))


def _conform(owner: object, field: str, dtype: type, shape: tuple[int | None, ...]) -> np.ndarray:
    """Stores a field as a finite array of `dtype` and `shape`."""
    array = shaped(np.asarray(getattr(owner, field), dtype), shape, field)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{field}[{np.argwhere(~np.isfinite(array))[0, 0]}] is not finite")
    object.__setattr__(owner, field, array)
    return array


def shaped(array: np.ndarray, shape: tuple[int | None, ...], name: str) -> np.ndarray:
    """`array` if it has `shape`, where None is any length. An empty list has every row shape."""
    if array.shape == (0,):
        array = array.reshape(0, *(length or 0 for length in shape[1:]))
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        wanted = str(shape).replace("None", "any")
        raise ValueError(f"{name} must have the shape {wanted}, not {array.shape}")
    return array
