"""Instant methods for test-time settings, ablations and longer runs."""

from dataclasses import dataclass

import torch
from torch import nn

from bench.geometry.scene import Detections
from bench.methods.detector import Detector, Schedule, Stage


@dataclass(frozen=True)
class Config:
    """As a plugin has them that says nothing about its settings."""

    gain: float = 1.0
    widths: tuple[int, ...] = (2,)
    loss_weight: float = 1.0
    cell: float = 1.0
    anchor: float = 1.0
    unread: int = 0
    learning: Schedule = Schedule(epochs=4, learning_rate=1)


class Querying(Detector):
    """Hands a view of its learnt queries to an attention layer, as a DETR does."""

    def __init__(self, config, task):
        super().__init__(config, task)
        self.queries = nn.Parameter(torch.zeros(4, 8))
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def detect(self, scenes):
        self.attention(*[self.queries[None]] * 3, need_weights=False)
        return [Detections.empty() for _ in scenes]


class Walker(Detector):
    """Adam takes `steps` up by 1 at each step. Its box is the unit cube after step 2 alone."""

    presets = {"small": Config()}

    def __init__(self, config, task):
        super().__init__(config, task)
        self.steps = nn.Parameter(torch.zeros(()))
        self.layer = nn.Linear(1, sum(config.widths))
        self.register_buffer("anchor", torch.tensor(config.anchor))
        self.loss_weight = config.loss_weight

    def stages(self):
        return [Stage("only", self, self.config.learning, self.loss)]

    def loss(self, scenes):
        return -self.steps * self.loss_weight * self.config.cell

    def detect(self, scenes):
        box = [round(self.steps.item()) - 2, 0, 0.5, self.config.cell, 1, 1, 0]
        return [Detections([box], [3], [0.8 * self.config.gain]) for _ in scenes]
