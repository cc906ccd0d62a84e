"""A scene with boxes over it, for a page or for Open3D's window."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.geometry.boxes import corners
from bench.geometry.scene import Scene
from bench.metrics.formats.named_boxes import NamedBoxes
from bench.metrics.thresholds import WITHOUT_VALIDATION, Thresholds, distinct
from bench.reports.outcomes import Outcome, outcomes
from bench.reports.pages import PALETTE, write_page

PAGE_POINTS = 120_000
# Below a usual ceiling, which would hide the room.
_CUT = 2.2
_ONE_STOREY = 6.0


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    boxes: NamedBoxes
    """The boxes in metres with z up, before the scene's origin is subtracted."""
    colour: int | None
    """An index into the palette, or None for ground truth."""
    thresholds: Thresholds = field(default_factory=dict)
    repeats: np.ndarray | None = None
    """Which boxes lie on an object that a better one has."""
    is_class: bool = False
    """Whether it is one class of a detector's boxes, and so misses only objects of that class."""

    @classmethod
    def of(cls, name: str, boxes: NamedBoxes, colour: int | None, thresholds: Thresholds) -> Layer:
        if boxes.scores is None:
            return cls(name, boxes, colour)
        repeats = np.ones(len(boxes.names), bool)
        repeats[distinct(boxes.boxes, boxes.scores)] = False
        return cls(name, boxes, colour, thresholds, repeats)

    def shown(self, min_score: float | None = None) -> np.ndarray:
        """Which boxes `bench detect` would list with this `--min-score`."""
        names, scores = self.boxes.names, self.boxes.scores
        if scores is None or self.repeats is None or min_score == 0:
            return np.ones(len(names), bool)
        least = [self.thresholds.get(name, -np.inf) for name in names]
        return ~self.repeats & (scores >= (least if min_score is None else min_score))


@dataclass(frozen=True, eq=False)
class View:
    name: str
    scene: Scene
    layers: Sequence[Layer]
    point_values: Mapping[str, np.ndarray] = field(default_factory=dict)
    floors: Sequence[float] = ()
    """The height of each storey's floor where they were found, with the scene's origin."""

    @property
    def floor(self) -> float:
        return self.floors[0] - self.scene.origin[2] if self.floors else self.scene.floor

    def cut(self) -> float:
        """The height above the floor up to which points show at first."""
        height = float(self.scene.points[:, 2].max(initial=self.floor)) - self.floor
        below = self.floors[-1] - self.floors[0] if self.floors else 0
        return below + _CUT if _CUT < height - below < _ONE_STOREY else math.ceil(height * 10) / 10


def layer_color(layer: Layer) -> list[int]:
    """Returns the layer's RGB colour, from 0 to 255. Ground truth is black."""
    if layer.colour is None:
        return [0, 0, 0]
    return list(bytes.fromhex(PALETTE[layer.colour % len(PALETTE)][1:]))


def class_layers(
    boxes: NamedBoxes, classes: Sequence[str], thresholds: Thresholds | None = None
) -> list[Layer]:
    """Without `thresholds`, boxes in which no object repeats are a finished list, and all show."""
    repeats, names = Layer.of("", boxes, 0, {}).repeats, np.array(boxes.names, object)
    if thresholds is None:
        raw = repeats is not None and repeats.any()
        thresholds = dict.fromkeys(classes, WITHOUT_VALIDATION) if raw else {}
    rows = {name: names == name for name in classes}
    return [
        Layer(name, boxes[own], k, thresholds, None if repeats is None else repeats[own], True)
        for k, (name, own) in enumerate(rows.items())
        if own.any()
    ]


def write_views(
    path: Path, title: str, views: Sequence[View], least_score: float | None = None
) -> None:
    scenes = [packed(view, PAGE_POINTS) for view in views]
    write_page(path, "scans.html", title, {"scenes": scenes, "least_score": least_score})


def packed(view: View, most_points: int) -> dict[str, Any]:
    """Encodes a view for the page's scripts. Coordinates take 16 bits each, and other values 8."""
    scene = view.scene.thinned(most_points)
    rows = view.scene.thinning(most_points)
    points = scene.points if len(scene.points) else np.zeros((1, 3), np.float32)
    low = points.min(0)
    step = max(float(np.ptp(points, axis=0).max()), 1e-6) / 65535
    colourings: list[dict[str, Any]] = [{"name": "height"}]
    # In one flat colour, no shape would show.
    if scene.colors is not None and (scene.colors != scene.colors[:1]).any():
        colourings.insert(0, {"name": "scan", "rgb": _bytes(scene.colors * 255, "u1")})
    for name, all_values in view.point_values.items():
        values = np.nan_to_num(all_values[rows])
        top = float(np.quantile(np.append(values, 0), 0.995)) or 1.0
        levels = _bytes((values / top).clip(0, 1) * 255, "u1")
        colourings.append({"name": name, "top": top, "values": levels})
    return {
        "name": view.name,
        "id": scene.id,
        "points": _bytes((scene.points - low) / step, "<u2"),
        "low": low.tolist(),
        "step": step,
        "floor": view.floor,
        "height": math.ceil(10 * (float(points[:, 2].max()) - view.floor)) / 10 + 0.1,
        "cut": view.cut(),
        "colourings": colourings,
        **_packed_layers(view),
    }


def _packed_layers(view: View) -> dict[str, Any]:
    truth = next((layer.boxes for layer in view.layers if layer.colour is None), None)
    layers = [layer for layer in view.layers if layer.colour is not None]
    by_class = all(layer.is_class for layer in layers)
    if by_class and truth is not None:
        # A class that was never detected still has objects to miss.
        undetected = sorted(set(truth.names) - {layer.name for layer in layers})
        layers += [Layer(name, truth[np.arange(0)], None, is_class=True) for name in undetected]
    return {
        "by_class": by_class,
        "truth": None if truth is None else _packed_boxes(truth, view.scene.origin),
        "layers": [_packed_layer(layer, truth, view.scene.origin) for layer in layers],
    }


def _packed_layer(layer: Layer, truth: NamedBoxes | None, origin: np.ndarray) -> dict[str, Any]:
    """A box's outcome depends only on the better boxes of its class, and no threshold hides those.

    So two matchings serve every threshold: of all boxes, and of those that are no repeats.
    """
    boxes = _packed_boxes(layer.boxes, origin)
    for box, listed in zip(boxes, layer.shown().tolist(), strict=True):
        box["listed"] = listed
    for among, kept in ("all", layer.shown(0)), ("distinct", layer.shown(-np.inf)):
        rows = np.flatnonzero(kept)
        judged = [Outcome()] * len(rows) if truth is None else outcomes(truth, layer.boxes[rows])
        for row, outcome in zip(rows, judged, strict=True):
            boxes[row][among] = vars(outcome)
    return {"name": layer.name, "colour": layer.colour, "boxes": boxes}


def _packed_boxes(boxes: NamedBoxes, origin: np.ndarray) -> list[dict[str, Any]]:
    # Rounding could take a score across the slider's threshold.
    scores = [None] * len(boxes.names) if boxes.scores is None else boxes.scores.tolist()
    sizes = boxes.boxes[:, 3:6].round(3).tolist()
    outlines = (corners(boxes.boxes) - origin).round(3).tolist()
    return [
        {"label": name, "score": score, "size": size, "corners": outline}
        for name, score, size, outline in zip(boxes.names, scores, sizes, outlines, strict=True)
    ]


def _bytes(values: np.ndarray, dtype: str) -> str:
    return b64encode(values.round().astype(dtype).tobytes()).decode()
