"""The detectors end to end: from points in host memory to boxes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch

from bench.doctor.untrained import REALISTIC, untrained
from bench.geometry.scene import Scene
from bench.methods.detector import Detector
from perf.timing import Case


def cases(scene: Scene, device: torch.device) -> Iterator[Case]:
    for method in REALISTIC:
        for preset in "paper", "quick":
            yield _detection(f"{method} {preset}", untrained(method, preset, device), scene)


def dropout_cases(frame: Scene, device: torch.device) -> Iterator[Case]:
    for preset in "paper", "quick":
        ten, one = (untrained("dbscan_epn", preset, device, {"model.passes": n}) for n in (10, 1))
        case = _detection(f"dbscan_epn {preset}, 10 passes", ten, frame)
        yield replace(case, peers={"one pass": partial(partial, _detect, one, frame)})


def _detection(name: str, detector: Detector, scene: Scene) -> Case:
    boxes = _detect(detector, scene)
    work = partial(_detect, detector, scene)
    return Case(f"{name}: detect, {boxes} boxes", scene.id, work, parts=detector)


@torch.no_grad()
def _detect(detector: Detector, scene: Scene) -> int:
    return len(detector.detect([scene.without_truth()])[0])
