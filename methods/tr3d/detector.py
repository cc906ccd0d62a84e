"""The detector: a sparse backbone, a neck and one head."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.one_network import OneNetwork
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.detector import Task
from bench.methods.tr3d.assignment import Predictions
from bench.methods.tr3d.backbone import Backbone
from bench.methods.tr3d.config import PRESETS, RECIPES, Tr3dConfig
from bench.methods.tr3d.head import Head
from bench.methods.tr3d.neck import Neck


class Tr3d(OneNetwork):
    """TR3D: a sparse-voxel ResNet whose sites each give a box and class scores."""

    presets = PRESETS
    recipes = RECIPES
    config: Tr3dConfig

    def __init__(self, config: Tr3dConfig, task: Task) -> None:
        super().__init__(config, task)
        self.backbone = Backbone(config.backbone)
        self.neck = Neck(config.neck, config.backbone.widths)
        self.head = Head(config.head, config.neck, task)

    def forward(self, surfaces: Surfaces) -> list[Predictions]:
        return self.head(self.neck(self.backbone(surfaces)))

    def find(self, scenes: Sequence[Scene]) -> list[Detections]:
        return list(map(self.head.detections, self(Surfaces.of(scenes, self.device))))

    def loss(self, scenes: Sequence[Scene]) -> Tensor:
        surfaces = Surfaces.of(scenes, self.device)
        if self.config.points or self.config.point_share < 1:
            surfaces = surfaces.thinned(torch.stack(list(map(self._share, scenes))).to(self.device))
        return self.head.loss(self(surfaces), [scene.labelled for scene in scenes])

    def _share(self, scene: Scene) -> Tensor:
        drawn = torch.empty(()).uniform_(self.config.point_share, 1)
        return drawn.clamp(max=(self.config.points or math.inf) / max(1, len(scene.points)))
