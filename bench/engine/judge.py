"""The bundled model's confidence in a scene, by which the frame of a scan is chosen."""

from functools import cache

import numpy as np

from bench.config import BUNDLED, configure
from bench.devices import machine
from bench.engine.evaluation import detect_scene
from bench.geometry.scene import Scene
from bench.methods.detector import Detector
from bench.store.run_folder import RunFolder

_ONE_PASS = {"model.views": 1, "model.snap": None, "model.square": False}
_ON_WALLS = "door", "window", "picture", "curtain", "shower curtain"
_BEST = 3


def confidence(scene: Scene, device: str = "auto") -> float:
    """The mean score of its best boxes. Things on walls count half: they look alike upside down."""
    detector = _model(device)
    found = detect_scene(detector, scene, 0).detections
    on_walls = np.isin(detector.task.classes, _ON_WALLS)[found.labels]
    best = (np.sort(scores)[-_BEST:].sum() for scores in (found.scores, found.scores[~on_walls]))
    return float(sum(best)) / (2 * _BEST)


@cache
def _model(device: str) -> Detector:
    folder = RunFolder(BUNDLED)
    config = configure(None, "demo", settings=_ONE_PASS, file=folder.config)
    return folder.detector(config).to(machine.choose_device(device)).eval()
