"""Stops at a scan whose numbers cannot be what they are taken for."""

from pathlib import Path

import numpy as np

from bench.errors import UserError
from bench.geometry.boxes import Boxes
from bench.geometry.coordinates import AXES
from bench.geometry.scene import Scene
from bench.geometry.survey import Survey, extents, indoor_units
from bench.geometry.upright import by_storey, candidate

_COARSEST = 0.01
_MOST_POINTS = 300_000
_STRAY_METRES, _STRAY_SHARE = 10_000, 0.01
_LEANING, _ON_THE_FLOOR = 25, 0.2
_RESTING, _DOUBT = 10, 4
"""In log-odds: the weight of all boxes resting on the floor, and the lead that stops a scan."""


def check_precision(source: str, point: np.ndarray, metres_per_unit: float) -> None:
    if (
        point.dtype == np.float32
        and (step := np.spacing(np.abs(point).max()) * metres_per_unit) > _COARSEST
    ):
        raise UserError(
            f"{source} stores coordinates of {np.abs(point).max():.0f} as float32, which rounds "
            f"them to {step:.2g} m. Export it again in double precision, or with an offset taken "
            "off."
        )


def strays(points: np.ndarray) -> np.ndarray:
    """The indices of a few points so far from the rest that no grid could hold both."""
    middle = np.median(points[:: len(points) // _MOST_POINTS + 1], axis=0)
    if max(points.max() - middle.min(), middle.max() - points.min()) <= _STRAY_METRES:
        return np.zeros(0, np.int64)
    beyond = (np.abs(axis - at) > _STRAY_METRES for axis, at in zip(points.T, middle, strict=True))
    far = np.flatnonzero(np.any(list(beyond), axis=0))
    return far if len(far) <= _STRAY_SHARE * len(points) else far[:0]


def check_units(path: Path, points: np.ndarray) -> None:
    """A room in feet looks like a hall in metres, so only the user can tell of feet."""
    sides = extents(points)
    if "m" not in indoor_units(sides.min(), sides.max()):
        raise UserError(
            f"{path} spans {' × '.join(f'{each:.4g}' for each in sides)}, which is no room or "
            "building in metres. Give its units, as in `--set dataset.units=mm`: one of m, cm, mm, "
            "in and ft."
        )


def check_up(path: Path, scene: Scene, boxes: Boxes, assumed: str) -> None:
    """The scene and its labels are in metres, turned so that the file's `assumed` axis is z."""
    points, patches = scene.points, Survey(scene).patches
    other, direction = ("y", AXES["y"]) if assumed == "z" else ("z", AXES["-y"])

    def evidence(up: np.ndarray) -> float:
        heights = points[:: len(points) // _MOST_POINTS + 1] @ up
        bottoms = boxes[:, :3] @ up - boxes[:, 3:6] @ np.abs(up) / 2
        resting = np.abs(bottoms - np.percentile(heights, 1)) < _ON_THE_FLOOR
        own = by_storey(candidate(patches, patches.nearest_axis(up, _LEANING)), patches, points)
        return own.evidence + _RESTING * resting.sum() / (len(boxes) + 1)

    if patches.axes and evidence(direction) > evidence(AXES["z"]) + _DOUBT:
        raise UserError(
            f"The floor of {path} seems to lie across {other}, not {assumed}. Give "
            f"`--set dataset.up={other}`, or `--set dataset.up={assumed}` if {assumed} is up "
            "after all."
        )
