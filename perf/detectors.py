"""The detectors end to end: from points in host memory to boxes, and one training step."""

from collections.abc import Iterator
from functools import partial

import torch

from bench.config import configure
from bench.geometry.scene import Scene
from bench.methods.detector import Detector, Stage, Task
from perf.timing import Case

# The weights are random, so these make a method yield as many boxes as a trained one does.
_REALISTIC = {"tangent_frcnn": {"model.rpn.min_objectness": 0, "model.rpn.proposals": 64}}


def cases(scene: Scene, device: torch.device) -> Iterator[Case]:
    truth = scene.labelled
    task = Task([str(k) for k in range(18)], False, truth.boxes[:, 3:6], truth.labels)
    for method, settings in _REALISTIC.items():
        for preset in configure(method, "demo").method.cls.presets:
            config = configure(method, "demo", preset, settings)
            torch.manual_seed(0)
            detector = config.method.cls(config.settings.model, task).to(device).eval()
            boxes = _detect(detector, scene)
            name = f"{method} {preset}"
            yield Case(
                f"{name}: detect, {boxes} boxes", scene.id, partial(_detect, detector, scene)
            )
            for stage in detector.stages():
                detector.eval().requires_grad_(False)
                stage.module.train().requires_grad_(True)
                optimizer = stage.schedule.optimizer(stage.module.parameters())
                step = partial(_step, stage, optimizer, scene, device)
                yield Case(f"{name}: {stage.name} training step", scene.id, step)


@torch.no_grad()
def _detect(detector: Detector, scene: Scene) -> int:
    return len(detector.detect([scene.without_truth()])[0])


def _step(
    stage: Stage, optimizer: torch.optim.Optimizer, scene: Scene, device: torch.device
) -> None:
    optimizer.zero_grad()
    with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
        loss = stage.loss([scene])
    loss.backward()
    optimizer.step()
