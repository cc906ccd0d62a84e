"""The detectors end to end: from points in host memory to boxes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from bench.config import configure
from bench.geometry.scene import Scene
from bench.methods.detector import Detector, Task
from perf.timing import Case

# The weights are random, so these make a method yield as many boxes as a trained one does.
REALISTIC: dict[str, dict[str, object]] = {
    "tangent_frcnn": {"model.rpn.min_objectness": 0, "model.rpn.proposals": 64},
    "dbscan_epn": {"model.instances.offset_from": "point", "model.instances.merge_radius": 0.2},
    "votenet": {},
    "tr3d": {"model.head.min_score": 1e-5},
}
_TASK = Task(
    [str(k) for k in range(18)], True, np.geomspace(0.3, 2, 12).reshape(4, 3), np.arange(4)
)


def cases(scene: Scene, device: torch.device) -> Iterator[Case]:
    for method in REALISTIC:
        for preset in "paper", "quick":
            yield _detection(f"{method} {preset}", untrained(method, preset, device), scene)


def dropout_cases(frame: Scene, device: torch.device) -> Iterator[Case]:
    for preset in "paper", "quick":
        ten, one = (untrained("dbscan_epn", preset, device, {"model.passes": n}) for n in (10, 1))
        case = _detection(f"dbscan_epn {preset}, 10 passes", ten, frame)
        yield replace(case, peers={"one pass": partial(partial, _detect, one, frame)})


def untrained(
    method: str, preset: str, device: torch.device, more: dict[str, object] | None = None
) -> Detector:
    config = configure(method, "demo", preset, REALISTIC[method] | (more or {}))
    torch.manual_seed(0)
    detector = config.method.cls(config.settings.model, _TASK).to(device).eval()
    if method == "dbscan_epn":
        # The worst case: every point is foreground.
        detector.foreground.network.output.bias.data[1] = 5
    if method == "tr3d":
        # Each of the best sites is detected as two classes.
        detector.head.classes.bias.data[2:] = -20
    return detector


def _detection(name: str, detector: Detector, scene: Scene) -> Case:
    boxes = _detect(detector, scene)
    work = partial(_detect, detector, scene)
    return Case(f"{name}: detect, {boxes} boxes", scene.id, work, parts=detector)


@torch.no_grad()
def _detect(detector: Detector, scene: Scene) -> int:
    return len(detector.detect([scene.without_truth()])[0])
