"""Methods as a user would write them in a file."""

import os
import signal
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from bench.geometry.scene import Detections
from bench.methods.detector import Detector, Schedule, Stage

if os.environ.get("FAULT") == "import" and os.environ.get("RANK") == "1":
    os._exit(1)


class Constant(Detector):
    """Learns nothing, and finds one cube in every scene."""

    def detect(self, scenes):
        print("chatter")
        assert all(scene.truth is None for scene in scenes)
        return [Detections([[0, 0, 0.5, 1, 1, 1, 0]], [3], [torch.rand(()).item()]) for _ in scenes]


class WrongLabel(Detector):
    def detect(self, scenes):
        return [Detections([[0, 0, 0.5, 1, 1, 1, 0]], [-1], [1]) for _ in scenes]


class Unfinished(Detector):
    pass


@dataclass(frozen=True)
class TwoStageConfig:
    schedule: Schedule = field(default_factory=lambda: Schedule(3, 0, 2, 0.01, decay="cosine"))
    loss_scale: float = 1.0


class TwoStage(Detector):
    """Random, stateful and quick. `FAIL_AT_STEP` counts steps over both stages."""

    presets = {"small": TwoStageConfig()}

    def __init__(self, config, task):
        super().__init__(config, task)
        self.first = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout())
        self.second = nn.Linear(8, 1)
        self.steps = 0

    def stages(self):
        return [
            Stage(name, getattr(self, name), self.config.schedule, self.loss)
            for name in ("first", "second")
        ]

    def loss(self, scenes):
        self.steps += 1
        if os.environ.get("FAIL_AT_STEP") == str(self.steps):
            raise OSError("the machine went away")
        return sum(self.forward(scene).square().mean() for scene in scenes) * self.config.loss_scale

    def forward(self, scene):
        return self.second(self.first(torch.tensor(scene.points[::500], device=self.device)))

    def detect(self, scenes):
        return [
            Detections([[0, 0, 0, 1, 1, 1, 0]], [0], [self(each).mean().item()]) for each in scenes
        ]


class Forgetful(Detector):
    """Learns a number that is in no parameter or buffer."""

    def __init__(self, config, task):
        super().__init__(config, task)
        self.layer, self.steps = nn.Linear(1, 1), 0

    def stages(self):
        return [Stage("only", self.layer, Schedule(), self.loss)]

    def loss(self, scenes):
        self.steps += 1
        return self.layer.bias.sum() * self.steps

    def detect(self, scenes):
        return [Detections([[0, 0, 0, 1, 1, 1, 0]], [0], [self.steps]) for _ in scenes]


class Stateful(Forgetful):
    def detect(self, scenes):
        return [Detections.empty() for _ in scenes]


class Homebound(Detector):
    """Leaves its input on the host."""

    def __init__(self, config, task):
        super().__init__(config, task)
        self.layer = nn.Linear(3, 1)

    def detect(self, scenes):
        return [Detections.empty() for each in scenes if self.layer(torch.tensor(each.points)).ndim]


class Bounds(Detector):
    """Finds all that is over 10 cm above the floor as one turned object, and a weak copy."""

    def detect(self, scenes):
        found = []
        for scene in scenes:
            raised = scene.points[scene.points[:, 2] > scene.floor + 0.1]
            box = [*raised.mean(0), 2, 1, 0.5, 0.5]
            found.append(Detections([box, box], [1, 2], [0.1, 0.9], None, {"box": [7, 8]}))
        return found


class Timid(Detector):
    """Is sure of a crate, unsure of an extinguisher, and tells the floor that it was given."""

    def detect(self, scenes):
        crate, extinguisher = [1.5, 1.5, 0.5, 1, 1, 1, 0], [0.1, 3, 1, 0.2, 0.2, 0.5, 0]
        boxes = [crate, crate, [3, 1, 0.5, 1, 1, 1, 0], extinguisher, [3, 3, 1, 0.2, 0.2, 0.5, 0]]
        labels, scores = [0, 1, 0, 1, 1], [0.9, 0.6, 0.5, 0.2, 0.1]
        return [Detections(boxes, labels, scores, None, {"floor": [s.floor] * 5}) for s in scenes]


class Averaged(Detector):
    """Adam takes its bias from 0 down by 1 at each of ten steps, and four of them are averaged."""

    def __init__(self, config, task):
        super().__init__(config, task)
        self.bias = nn.Parameter(torch.zeros(1))

    def stages(self):
        schedule = Schedule(epochs=1, min_steps=10, learning_rate=1)
        return [Stage("only", self, schedule, lambda _: self.bias.sum(), averaging=0.4)]

    def detect(self, scenes):
        return [Detections.empty() for _ in scenes]


class Plain(Detector):
    """No dropout and no normalisation, and a loss that is a mean over scenes.

    It notes its process and scenes in the file `CALLS`, and `FAULT` plants an error.
    """

    presets = {"small": TwoStageConfig(Schedule(2, 0, 3, 0.01))}

    def __init__(self, config, task):
        super().__init__(config, task)
        self.layer = nn.Linear(3, 1)

    def stages(self):
        return [Stage("only", self.layer, self.config.schedule, self.loss)]

    def loss(self, scenes):
        self.note("train", scenes)
        loss = sum(self(scene).square().mean() for scene in scenes) / len(scenes)
        match os.environ.get("FAULT"):
            case "loss" if os.environ.get("RANK") == "1":
                return loss / 0
            case "gradient":
                return loss + (self.layer.bias * 0).sqrt().sum()
            case "memory":
                raise torch.OutOfMemoryError("CUDA out of memory")
            case "death" if os.environ.get("RANK") == "1":
                os._exit(1)
            case "backward" if os.environ.get("RANK") == "1":
                loss.register_hook(lambda _: os._exit(1))
        return loss

    def forward(self, scene):
        return self.layer(torch.tensor(scene.points[::500], device=self.device))

    def detect(self, scenes):
        self.note("detect", scenes)
        if os.environ.get("FAULT") == "scoring":
            os.kill(os.getpid(), signal.SIGKILL)
        if os.environ.get("FAULT") == "memory":
            raise torch.OutOfMemoryError("CUDA out of memory")
        cube, chair = [[0.5, 0.5, 0.5, 1, 1, 1, 0]], self.task.classes.index("chair")
        return [Detections(cube, [chair], [0.9])[: int(each.id.endswith("a_1"))] for each in scenes]

    def note(self, kind, scenes):
        if "CALLS" in os.environ:
            with Path(os.environ["CALLS"]).open("a") as file:
                file.writelines(f"{kind} {os.getpid()} {scene.id}\n" for scene in scenes)
