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
from bench.reports.pages import PALETTE, write_page

PAGE_POINTS = 120_000
MIN_SCORE = 0.35
"""The viewers' score threshold, at which false and missed detections are about equally rare."""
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


@dataclass(frozen=True, eq=False)
class View:
    name: str
    scene: Scene
    layers: Sequence[Layer]
    point_values: Mapping[str, np.ndarray] = field(default_factory=dict)

    def cut(self) -> float:
        """The height above the floor up to which points show at first."""
        height = float(self.scene.points[:, 2].max(initial=self.scene.floor)) - self.scene.floor
        return _CUT if _CUT < height < _ONE_STOREY else math.ceil(height * 10) / 10


def layer_color(layer: Layer) -> list[int]:
    """Returns the layer's RGB colour, from 0 to 255. Ground truth is black."""
    if layer.colour is None:
        return [0, 0, 0]
    return list(bytes.fromhex(PALETTE[layer.colour % len(PALETTE)][1:]))


def class_layers(boxes: NamedBoxes, classes: Sequence[str]) -> list[Layer]:
    names = np.array(boxes.names, object)
    return [
        Layer(name, boxes[names == name], k)
        for k, name in enumerate(classes)
        if name in boxes.names
    ]


def write_views(path: Path, title: str, views: Sequence[View], least_score: float = 0) -> None:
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
        "floor": scene.floor,
        "height": math.ceil(10 * (float(points[:, 2].max()) - scene.floor)) / 10 + 0.1,
        "cut": view.cut(),
        "colourings": colourings,
        "layers": [_packed_layer(layer, scene.origin) for layer in view.layers],
    }


def _packed_layer(layer: Layer, origin: np.ndarray) -> dict[str, Any]:
    boxes = layer.boxes
    scores = [None] * len(boxes.names) if boxes.scores is None else boxes.scores.round(3).tolist()
    outlines = (corners(boxes.boxes) - origin).round(3).tolist()
    return {
        "name": layer.name,
        "truth": layer.colour is None,
        "colour": layer.colour,
        "boxes": [
            {"label": name, "score": score, "corners": outline}
            for name, score, outline in zip(boxes.names, scores, outlines, strict=True)
        ],
    }


def _bytes(values: np.ndarray, dtype: str) -> str:
    return b64encode(values.round().astype(dtype).tobytes()).decode()
