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
        Layer(name, boxes[own], k, thresholds, None if repeats is None else repeats[own])
        for k, (name, own) in enumerate(rows.items())
        if own.any()
    ]


def write_views(
    path: Path, title: str, views: Sequence[View], least_score: float | None = None
) -> None:
    scenes = [packed(view, PAGE_POINTS) for view in views]
    write_page(path, "scans.html", title, {"scenes": scenes, "least_score": least_score})


def packed(view: View, most_points: int) -> dict[str, Any]:
    """Encodes a view for `viewer.js`. Coordinates take 16 bits each, and other values 8."""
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
        "points": _bytes((scene.points - low) / step, "<u2"),
        "low": low.tolist(),
        "step": step,
        "floor": view.floor,
        "height": math.ceil(10 * (float(points[:, 2].max()) - view.floor)) / 10 + 0.1,
        "cut": view.cut(),
        "colourings": colourings,
        "layers": [_packed_layer(layer, scene.origin) for layer in view.layers],
    }


def _packed_layer(layer: Layer, origin: np.ndarray) -> dict[str, Any]:
    boxes = layer.boxes
    scores = [None] * len(boxes.names) if boxes.scores is None else boxes.scores.round(3).tolist()
    outlines = (corners(boxes.boxes) - origin).round(3).tolist()
    rows = zip(boxes.names, scores, outlines, layer.shown(), layer.shown(-np.inf), strict=True)
    return {
        "name": layer.name,
        "truth": layer.colour is None,
        "colour": layer.colour,
        "boxes": [
            {"label": name, "score": score, "corners": outline, "listed": int(a), "best": int(b)}
            for name, score, outline, a, b in rows
        ],
    }


def _bytes(values: np.ndarray, dtype: str) -> str:
    return b64encode(values.round().astype(dtype).tobytes()).decode()
