"""The detector: a sparse backbone, a neck and one head."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from bench.geometry.boxes import snapped
from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import upload
from bench.methods.blocks.one_network import OneNetwork
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.detector import Losses, Task
from bench.methods.tr3d.assignment import Predictions
from bench.methods.tr3d.backbone import Backbone
from bench.methods.tr3d.config import PRESETS, RECIPES, Tr3dConfig
from bench.methods.tr3d.head import Head
from bench.methods.tr3d.neck import Neck
from bench.methods.tr3d.tta import TtaTransform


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

    @property
    def resolution(self) -> tuple[float, str]:
        backbone = self.config.backbone
        halvings = 1 + backbone.stem_pool + len(backbone.widths) - self.config.neck.steps
        return backbone.voxel_size * 2**halvings, "model.backbone.voxel_size"

    def forward(self, surfaces: Surfaces) -> list[Predictions]:
        return self.head(self.neck(self.backbone(surfaces)))

    def find(self, scenes: Sequence[Scene]) -> list[Detections]:
        config, surfaces = self.config, Surfaces.of(scenes, self.device)
        augmented = [
            [
                replace(each, boxes=transform.invert(each.boxes))
                for each in self(transform.apply(surfaces))
            ]
            for transform in (
                TtaTransform(k, 4 * config.backbone.voxel_size) for k in range(config.views)
            )
        ]
        found = list(map(self.head.detections, zip(*augmented, strict=True)))
        if config.snap is None or self.task.oriented:
            return found
        return [
            replace(each, boxes=snapped(each.boxes, scene.points, config.snap))
            for each, scene in zip(found, scenes, strict=True)
        ]

    def loss(self, scenes: Sequence[Scene]) -> Losses:
        surfaces = Surfaces.of(scenes, self.device)
        if self.config.points or self.config.point_share < 1:
            shares = upload(list(map(self._share, scenes)), self.device, torch.float32)
            surfaces = surfaces.thinned(shares)
        return self.head.loss(self(surfaces), [scene.labelled for scene in scenes])

    def _share(self, scene: Scene) -> float:
        drawn = torch.empty(()).uniform_(self.config.point_share, 1)
        return min(float(drawn), (self.config.points or math.inf) / max(1, len(scene.points)))
