"""The bundled model's confidence in a scene, by which the frame of a scan is chosen."""

from functools import cache

import numpy as np

from bench.config import BUNDLED, configure
from bench.devices import machine
from bench.engine.evaluation import detect_scene
from bench.geometry.scene import Scene
from bench.methods.detector import Detector
from bench.metrics.thresholds import distinct
from bench.store.run_folder import RunFolder

_ONE_PASS = {"model.views": 1, "model.snap": None, "model.square": False}
_ON_WALLS = "door", "window", "picture", "curtain", "shower curtain"


def confidence(scene: Scene, device: str = "auto") -> float:
    """The mean score of its best five objects and, at half the weight, its best two furnishings.

    What hangs on a wall looks alike upside down.
    """
    detector = _model(device)
    found = detect_scene(detector, scene, 0).detections
    found = found[distinct(found.boxes, found.scores)]
    furniture = found[~np.isin(detector.task.classes, _ON_WALLS)[found.labels]]
    return float(2 * found.scores[:5].sum() / 5 + furniture.scores[:2].sum() / 2) / 3


@cache
def _model(device: str) -> Detector:
    folder = RunFolder(BUNDLED)
    config = configure(None, "demo", settings=_ONE_PASS, file=folder.config)
    return folder.detector(config).to(machine.choose_device(device)).eval()
