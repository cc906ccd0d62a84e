"""Boxes as files have them: with class names, and in the coordinates of their scans."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import UserError
from bench.files.names import Names, folded
from bench.geometry.boxes import Boxes
from bench.geometry.coordinates import Coordinates
from bench.geometry.scene import Detections, GroundTruth

CENTRE_AND_SIZES = "A box is its centre and its full sizes, not two corners"


@dataclass(frozen=True, eq=False)
class NamedBoxes:
    boxes: Boxes
    names: Sequence[str]
    scores: np.ndarray | None = None
    uncertainty: Mapping[str, np.ndarray] = field(default_factory=dict)
    coordinates: Coordinates | None = None
    """Its scan's frame, where that may not be the one that its file states for all."""
    storeys: np.ndarray | None = None
    """Each box's storey, from 1 for the lowest, if the scan has several."""

    def __post_init__(self) -> None:
        if set(map(type, self.names)) - {str} or "" in self.names:
            stranger = next(name for name in self.names if type(name) is not str or not name)
            raise ValueError(f"labels must be class names, not {stranger!r}")
        zeros = np.zeros(len(self.names), np.int64)
        scores = zeros if self.scores is None else self.scores
        checked = Detections(self.boxes, zeros, scores, None, self.uncertainty)
        object.__setattr__(self, "boxes", checked.boxes)

    def __getitem__(self, selection: np.ndarray) -> NamedBoxes:
        rows = np.arange(len(self.names))[selection]
        scores = None if self.scores is None else self.scores[rows]
        names = [self.names[row] for row in rows]
        return NamedBoxes(self.boxes[rows], names, scores, coordinates=self.coordinates)

    @classmethod
    def of(cls, objects: GroundTruth | Detections, classes: Sequence[str]) -> NamedBoxes:
        names = [classes[label] for label in objects.labels.tolist()]
        if isinstance(objects, GroundTruth):
            return cls(objects.boxes, names)
        return cls(objects.boxes, names, objects.scores, objects.uncertainty)


@dataclass(frozen=True, eq=False)
class BoxFile:
    path: Path
    scenes: Mapping[str, NamedBoxes]
    classes: Sequence[str] | None = None
    units: str | float | None = None
    """None where the file does not say, which is taken for metres."""
    up: str | None = None
    about: Mapping[str, Any] = field(default_factory=dict)
    """The `protocol` and the `subsets` of the split that a run's `gt.json` was written from."""
    thresholds: Mapping[str, float] | None = None
    """By class, the least score at which the model that made the file lists a detection."""

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.units or "m", self.up or "z")

    def coordinates_of(self, scene_id: str) -> Coordinates:
        return self.scenes[scene_id].coordinates or self.coordinates

    def class_names(self) -> list[str]:
        """The classes that the file lists, or else the labels in their commonest spellings."""
        if self.classes is not None:
            return list(self.classes)
        counts = Counter(name for scene in self.scenes.values() for name in scene.names)
        rarest_first = sorted(counts, key=lambda name: (counts[name], name))
        spellings = {folded(name): name.strip() for name in rarest_first}
        return [spellings[key] for key in sorted(spellings)]

    def truths(self, classes: Sequence[str], as_stored: bool = False) -> dict[str, GroundTruth]:
        """The ground truth by scene id, converted to metres with z up unless `as_stored`."""
        known, indices = Names("class name", classes), {name: k for k, name in enumerate(classes)}
        truths = {}
        for id, scene in self.scenes.items():
            try:
                labels = {name: indices[known[name]] for name in dict.fromkeys(scene.names)}
            except ValueError as error:
                raise UserError(f"{self.path}, scene {id!r}: {error}") from None
            numbers = np.fromiter(map(labels.__getitem__, scene.names), np.int64)
            coordinates = Coordinates() if as_stored else self.coordinates_of(id)
            truths[id] = GroundTruth(coordinates.standard_boxes(scene.boxes), numbers)
        return truths

    def detections(self, classes: Sequence[str]) -> dict[str, Detections]:
        detections = {}
        for id, truth in self.truths(classes).items():
            scene = self.scenes[id]
            if scene.scores is None and len(truth):
                raise UserError(f'{self.path}, scene {id!r}: it needs "scores", one for each box.')
            scores = np.zeros(0) if scene.scores is None else scene.scores
            detections[id] = Detections(truth.boxes, truth.labels, scores, None, scene.uncertainty)
        return detections
