"""Methods that use the optional parts of the interface."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from bench.geometry.knn import k_nearest
from bench.geometry.scene import Detections
from bench.methods.detector import Detector, Schedule, Stage


class Base(Detector):
    presets = {"default": Schedule(1, 10, learning_rate=1)}

    def __init__(self, config, task):
        super().__init__(config, task)
        self.a, self.b = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def stages(self):
        return [Stage("only", self, self.config, self.loss)]

    def loss(self, scenes):
        """Adam takes both down by its rate at each step."""
        return {"first": self.a + 3, "loss_second": self.b.sum() * 2}

    def detect(self, scenes):
        return [Detections.empty() for _ in scenes]


class BadLoss(Base):
    def loss(self, scenes):
        return {
            "first": self.a,
            "second": {"nan": self.b / 0, "many": self.b.expand(2), "plain": 1.0}[
                os.environ["FAULT"]
            ],
        }


@dataclass(frozen=True)
class Grouped(Schedule):
    def parameter_groups(self, parameters):
        return [{"params": [parameters["a"]], "lr": 0.1}, {"params": [parameters["b"]]}]


class Groups(Base):
    presets = {"default": Grouped(1, 10, learning_rate=1)}


@dataclass(frozen=True)
class FirstGroupEmpty(Schedule):
    def parameter_groups(self, parameters):
        return [{"params": [], "lr": 0.1}, {"params": list(parameters.values())}]


class EmptyGroup(Base):
    presets = {"default": FirstGroupEmpty(1, batch_size=2, learning_rate=1, micro_batches=2)}


@dataclass(frozen=True)
class Sgd(Schedule):
    def optimizer(self, parameters):
        return torch.optim.SGD(parameters, self.learning_rate)


class Mean(Base):
    """Plain SGD, so that a wrong scale of the gradient shows. It notes each pass's size."""

    presets = {"default": Sgd(2, batch_size=5, learning_rate=0.1)}

    def loss(self, scenes):
        with Path("passes").open("a") as file:
            file.write(f"{len(scenes)}\n")
        means = torch.tensor([float(scene.points[:, 2].mean()) for scene in scenes])
        return {"a": (self.a - means).square().mean(), "b": (self.b - 2 * means).square().mean()}


class Momentum(Base):
    """`pull` is in no checkpoint, while `teacher` is."""

    def __init__(self, config, task):
        super().__init__(config, task)
        self.pull = 1.0
        self.register_buffer("teacher", torch.zeros(1))

    def stages(self):
        return [Stage("only", self, self.config, self.loss, after_step=self.after_step)]

    def loss(self, scenes):
        return self.a * self.pull + self.b

    def after_step(self, progress):
        self.pull = 1 - 3 * progress
        self.teacher += progress


@dataclass(frozen=True)
class Batch:
    process: int
    values: np.ndarray


class Prepared(Base):
    def stages(self):
        return [Stage("only", self, self.config, self.loss, prepare=self.prepare)]

    def prepare(self, scenes, rng):
        points = torch.tensor(scenes[0].points[:500])[None]
        gaps = k_nearest(points, points, 2)[1] if points.shape[1] else torch.zeros(1)
        return Batch(os.getpid(), rng.random(1)), {"gap": gaps.mean() + torch.rand(1)}

    def loss(self, prepared):
        batch, tensors = prepared
        Path("in a worker" if batch.process != os.getpid() else "in the main process").touch()
        return (self.a - batch.values[0]).square() + (self.b - tensors["gap"]).square()


class Normals(Base):
    """Its one score is the share of points whose normal is that of a floor or a table's top."""

    required_channels = ("normal", "superpoint")

    def loss(self, scenes):
        assert scenes[0].channels.keys() >= set(self.required_channels)
        return super().loss(scenes)

    def detect(self, scenes):
        shares = (
            np.mean(each.channels["normal"][:, 2] > 0.9 if len(each.points) else 0)
            for each in scenes
        )
        return [Detections([[0, 0, 0, 1, 1, 1, 0]], [0], [share]) for share in shares]


class Intensity(Normals):
    required_channels = ("normal", "intensity")
