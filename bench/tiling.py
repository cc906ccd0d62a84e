"""Detection in a scan as it comes: of any size, and at any heading."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch

from bench.evaluation import detect_scene
from bench.geometry.boxes import moved
from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.detections import class_nms
from bench.methods.blocks.squaring import detect_squared
from bench.methods.detector import Detector
from bench.progress import track

# In metres. A tile reports what is centred in its core, and sees a margin more on each side.
_CORE, _MARGIN = 10.0, 3.0
_SEAM = 0.5
_SAME_OBJECT_IOU = 0.25


def detect_whole(
    detector: Detector, scene: Scene, min_score: float, square: bool, tiles: bool
) -> Detections:
    """In the coordinates of the source. With `square`, boxes follow the walls of each tile."""
    if not tiles or max(map(np.ptp, scene.points.T[:2])) <= _CORE + 2 * _MARGIN:
        found = _detect(detector, scene, min_score, square)
    else:
        found = _detect_in_tiles(detector, scene, min_score, square)
    return replace(found, boxes=moved(found.boxes, scene.origin))


def _detect(detector: Detector, scene: Scene, min_score: float, square: bool) -> Detections:
    def plainly(scenes: Sequence[Scene]) -> list[Detections]:
        return [detect_scene(detector, each, seed=0).detections for each in scenes]

    [found] = detect_squared(plainly, [scene], detector.device) if square else plainly([scene])
    return replace(found, masks=None, point_uncertainty={})[found.scores >= min_score]


def _detect_in_tiles(
    detector: Detector, scene: Scene, min_score: float, square: bool
) -> Detections:
    """Tiles on both sides of a seam report an object on it, and the better box stays."""
    middles, inner, on_seams = _middles(scene.points), [], []
    for middle, tile in track(_tiles(scene, middles), "Tiles", len(middles)):
        found = _detect(detector, tile, min_score, square)
        beyond = np.abs(found.boxes[:, :2]).max(1, initial=0) - _CORE / 2
        found = replace(found, boxes=moved(found.boxes, middle))
        inner.append(found[beyond < -_SEAM])
        on_seams.append(found[np.abs(beyond) <= _SEAM])
    shared = Detections.join(on_seams)
    boxes, labels, scores = map(torch.from_numpy, (shared.boxes, shared.labels, shared.scores))
    return Detections.join(
        [*inner, shared[class_nms(boxes, labels, scores, _SAME_OBJECT_IOU).numpy()]]
    )


def _middles(points: np.ndarray) -> list[np.ndarray]:
    """Of the cores that hold a point, strip after strip."""
    middles = []
    for x in np.unique(strips := np.round(points[:, 0] / _CORE)):
        rows = np.unique(np.round(points[strips == x, 1] / _CORE))
        middles += [np.array([x, y, 0], np.float64) * _CORE for y in rows]
    return middles


def _tiles(scene: Scene, middles: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, Scene]]:
    """Each with its middle moved to the origin."""
    reach = _CORE / 2 + _MARGIN
    for x, in_strip in groupby(middles, lambda middle: float(middle[0])):
        strip = scene.subset(np.flatnonzero(np.abs(scene.points[:, 0] - x) <= reach))
        for middle in in_strip:
            rows = np.flatnonzero(np.abs(strip.points[:, 1] - float(middle[1])) <= reach)
            colors = None if strip.colors is None else strip.colors[rows]
            yield middle, Scene(scene.id, strip.points[rows] - middle, colors)
