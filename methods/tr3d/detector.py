"""The detector: a sparse backbone, a neck and one head."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.squaring import detect_squared, squared
from bench.methods.blocks.surfaces import Surfaces, with_color_dropout
from bench.methods.detector import Detector, Stage, Task
from bench.methods.tr3d.assignment import Predictions
from bench.methods.tr3d.backbone import Backbone
from bench.methods.tr3d.config import PRESETS, Tr3dConfig
from bench.methods.tr3d.head import Head
from bench.methods.tr3d.neck import Neck


class Tr3d(Detector):
    """TR3D: a sparse-voxel ResNet whose sites each give a box and class scores."""

    presets = PRESETS
    config: Tr3dConfig

    def __init__(self, config: Tr3dConfig, task: Task) -> None:
        super().__init__(config, task)
        self.backbone = Backbone(config.backbone)
        self.neck = Neck(config.neck, config.backbone.widths)
        self.head = Head(config.head, config.neck, task)
        self.squares = config.square and task.oriented

    def stages(self) -> Sequence[Stage]:
        config = self.config
        return [Stage("network", self, config.schedule, self._loss, averaging=config.averaging)]

    def forward(self, surfaces: Surfaces) -> list[Predictions]:
        return self.head(self.neck(self.backbone(surfaces)))

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        if self.squares:
            return detect_squared(self._detect, scenes, self.device)
        return self._detect(scenes)

    def _detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        return list(map(self.head.detections, self(Surfaces.of(scenes, self.device))))

    def _loss(self, scenes: Sequence[Scene]) -> Tensor:
        if self.squares:
            scenes = [squared(scene, self.device)[0] for scene in scenes]
        surfaces = Surfaces.of(with_color_dropout(scenes, self.config.color_dropout), self.device)
        if self.config.point_share < 1:
            shares = torch.empty(len(scenes), device=self.device).uniform_(
                self.config.point_share, 1
            )
            surfaces = surfaces.thinned(shares)
        return self.head.loss(self(surfaces), [scene.labelled for scene in scenes])
