"""Detection in a scan as it comes: of any size, at any heading, and of several storeys."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
import torch

from bench.engine.evaluation import detect_in_frame
from bench.geometry.boxes import moved, points_in_boxes
from bench.geometry.scene import Detections, Scene
from bench.geometry.storeys import Level, floors_of, levels, storey_floors
from bench.methods.blocks.detections import batched_nms
from bench.methods.detector import Detector
from bench.metrics.thresholds import distinct
from bench.progress import track

# In metres. A tile reports what is centred in its core, and sees a margin more on each side.
_CORE, _MARGIN = 10.0, 3.0
_SEAM = 0.5
_SAME_OBJECT_IOU = 0.25
_STRAY = 10
"""A core with no more points than this is passed over."""
_WIDEST_GAP, _AROUND = 1.0, np.array([0, 0, 0, 0.2, 0.2, 0, 0])

type _Found = tuple[Detections, list[float]]
"""A scene's detections and the heights of its floors."""


@dataclass(frozen=True, eq=False)
class Whole:
    """What a scan holds, in the coordinates of its source."""

    detections: Detections
    floors: list[float]
    """The height of each storey's floor, lowest first. Empty if no floor shows."""


def detect_whole(
    detector: Detector, scene: Scene, least: np.ndarray | None, square: bool, tiles: bool
) -> Whole:
    """Detects in a whole scan. `square` aligns each tile's walls.

    With the `least` score of each class, an object appears once. Without, every box stays.
    """
    detect = partial(_detect_by_level, detector, least=least, square=square)
    if not tiles or max(map(np.ptp, scene.points.T[:2])) <= _CORE + 2 * _MARGIN:
        found, floors = detect(scene)
    else:
        found, floors = _detect_in_tiles(detect, scene, once=least is not None)
    found = replace(found, boxes=moved(found.boxes, scene.origin))
    return Whole(found, storey_floors([floor + scene.origin[2] for floor in floors]))


def _detect_by_level(
    detector: Detector, scene: Scene, least: np.ndarray | None, square: bool
) -> _Found:
    """A method takes the lowest points that it is given for the floor, so it gets no others."""
    parts, found = levels(scene.points), []
    floors = floors_of(parts)
    if len(floors) == 1 and not detector.task.found_floors:
        parts = [Level(floors[0], np.arange(len(scene.points)))]
    for level in parts:
        part = scene if len(level.rows) == len(scene.points) else scene.subset(level.rows)
        own = replace(detect_in_frame(detector, part, 0, square).detections, masks=None)
        found.append(own if least is None else _listed(own, least, part.points))
    return Detections.join(found), floors


def _listed(found: Detections, least: np.ndarray, points: np.ndarray) -> Detections:
    found = found[found.scores >= least.min()]
    found = found[distinct(found.boxes, found.scores)]
    found = found[found.scores >= least[found.labels]]
    # A box that reaches from a lamp down to a chair holds two things with air between them.
    tall = np.flatnonzero(found.boxes[:, 5] > _WIDEST_GAP)
    rows, counts = points_in_boxes(points, found.boxes[tall] + _AROUND)
    heights = np.split(points[rows, 2], counts.cumsum())[:-1]
    gaps = np.array([np.diff(np.sort(each)).max(initial=0) for each in heights])
    return found[np.delete(np.arange(len(found)), tall[gaps > _WIDEST_GAP])]


def _detect_in_tiles(detect: Callable[[Scene], _Found], scene: Scene, once: bool) -> _Found:
    """Tiles on both sides of a seam report an object on it, and the better box stays."""
    middles, inner, on_seams, floors = _middles(scene.points), [], [], []
    for middle, tile in track(_tiles(scene, middles), "Tiles", len(middles)):
        found, own_floors = detect(tile)
        found = replace(found, boxes=moved(found.boxes, tile.origin))
        beyond = np.abs(found.boxes[:, :2]).max(1, initial=0) - _CORE / 2
        found = replace(found, boxes=moved(found.boxes, middle))
        inner.append(found[beyond < -3 * _SEAM])
        on_seams.append(found[(beyond >= -3 * _SEAM) & (beyond <= _SEAM)])
        floors += [floor + tile.origin[2] for floor in own_floors]
    shared = Detections.join(on_seams)
    boxes, labels, scores = map(torch.from_numpy, (shared.boxes, shared.labels, shared.scores))
    shared = shared[batched_nms(boxes, labels, scores, _SAME_OBJECT_IOU).numpy()]
    shared = shared[distinct(shared.boxes, shared.scores)] if once else shared
    return Detections.join([*inner, shared]), floors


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
