"""Detection in a scan as it comes: of any size, and at any heading."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch

from bench.engine.evaluation import detect_in_frame
from bench.geometry.boxes import moved
from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.detections import batched_nms
from bench.methods.detector import Detector
from bench.progress import track

# In metres. A tile reports what is centred in its core, and sees a margin more on each side.
_CORE, _MARGIN = 10.0, 3.0
_SEAM = 0.5
_SAME_OBJECT_IOU = 0.25
_STRAY = 10
"""A core with no more points than this is passed over."""


def detect_whole(
    detector: Detector, scene: Scene, min_score: float, square: bool, tiles: bool
) -> Detections:
    """Detects in a whole scan, in its source's coordinates. `square` aligns each tile's walls."""
    if not tiles or max(map(np.ptp, scene.points.T[:2])) <= _CORE + 2 * _MARGIN:
        return _detect(detector, scene, min_score, square)
    found = _detect_in_tiles(detector, scene, min_score, square)
    return replace(found, boxes=moved(found.boxes, scene.origin))


def _detect(detector: Detector, scene: Scene, min_score: float, square: bool) -> Detections:
    found = detect_in_frame(detector, scene, 0, square).in_source
    return found[found.scores >= min_score]


def _detect_in_tiles(
    detector: Detector, scene: Scene, min_score: float, square: bool
) -> Detections:
    """Tiles on both sides of a seam report an object on it, and the better box stays."""
    middles, inner, on_seams = _middles(scene.points), [], []
    for middle, tile in track(_tiles(scene, middles), "Tiles", len(middles)):
        found = _detect(detector, tile, min_score, square)
        beyond = np.abs(found.boxes[:, :2]).max(1, initial=0) - _CORE / 2
        found = replace(found, boxes=moved(found.boxes, middle))
        inner.append(found[beyond < -3 * _SEAM])
        on_seams.append(found[(beyond >= -3 * _SEAM) & (beyond <= _SEAM)])
    shared = Detections.join(on_seams)
    boxes, labels, scores = map(torch.from_numpy, (shared.boxes, shared.labels, shared.scores))
    kept = batched_nms(boxes, labels, scores, _SAME_OBJECT_IOU).numpy()
    return Detections.join([*inner, shared[kept]])


def _middles(points: np.ndarray) -> list[np.ndarray]:
    """Returns the centres of the tiles whose cores hold more than stray points, strip by strip."""
    middles = []
    for x in np.unique(strips := np.round(points[:, 0] / _CORE)):
        rows, counts = np.unique(np.round(points[strips == x, 1] / _CORE), return_counts=True)
        middles += [np.array([x, y, 0], np.float64) * _CORE for y in rows[counts > _STRAY]]
    return middles


def _tiles(scene: Scene, middles: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, Scene]]:
    """Yields each tile's centre, and its scene with that centre moved to the origin."""
    points, reach = scene.points, _CORE / 2 + _MARGIN
    for x, in_strip in groupby(middles, lambda middle: float(middle[0])):
        strip = np.flatnonzero(np.abs(points[:, 0] - x) <= reach)
        across = points[strip, 1]
        for middle in in_strip:
            rows = strip[np.abs(across - float(middle[1])) <= reach]
            colors = None if scene.colors is None else scene.colors[rows]
            channels = {name: values[rows] for name, values in scene.channels.items()}
            tile = Scene.from_source(scene.id, points[rows] - middle, colors, channels=channels)
            yield middle, tile
