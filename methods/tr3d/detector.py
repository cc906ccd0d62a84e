"""The detector: a sparse backbone, a neck and one head."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from bench.geometry.boxes import snapped
from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import upload
from bench.methods.blocks.layers import SparseConv
from bench.methods.blocks.one_network import OneNetwork
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.detector import Losses, Stage, Task
from bench.methods.tr3d.assignment import Predictions
from bench.methods.tr3d.backbone import Backbone
from bench.methods.tr3d.checkpoints import Tr3dImporter
from bench.methods.tr3d.config import PRESETS, RECIPES, Tr3dConfig
from bench.methods.tr3d.head import Head
from bench.methods.tr3d.neck import Neck
from bench.methods.tr3d.tta import TtaTransform


class Tr3d(OneNetwork):
    """TR3D: a sparse-voxel ResNet whose sites each give a box and class scores."""

    presets = PRESETS
    preset_versions = {"paper": 2}
    recipes = RECIPES
    nearest_recipes = {False: "s3dis", True: "sunrgbd"}
    importers = (Tr3dImporter,)
    config: Tr3dConfig

    def __init__(self, config: Tr3dConfig, task: Task) -> None:
        super().__init__(config, task)
        self.backbone = Backbone(config.backbone)
        self.neck = Neck(config.neck, config.backbone.widths)
        self.head = Head(config.head, config.neck, task)
        if config.original_init:
            self._initialise_as_authors()

    @property
    def resolution(self) -> tuple[float, str]:
        backbone = self.config.backbone
        halvings = 1 + backbone.stem_pool + len(backbone.widths) - self.config.neck.steps
        return backbone.voxel_size * 2**halvings, "model.backbone.voxel_size"

    def unused_in_detection(self) -> Mapping[str, str]:
        unused = {"model.snap": "its boxes have a yaw"} if self.task.oriented else {}
        if self.config.sampling == "thinning":
            unused["model.points"] = "model.sampling is thinning"
        return unused

    def stages(self) -> Sequence[Stage]:
        prepare = self._sampled if self.config.sampling == "original" else None
        return [replace(stage, prepare=prepare) for stage in super().stages()]

    def forward(self, surfaces: Surfaces) -> list[Predictions]:
        return self.head(self.neck(self.backbone(surfaces)))

    def find(self, scenes: Sequence[Scene]) -> list[Detections]:
        config = self.config
        most = config.points if config.sampling == "original" else None
        surfaces = Surfaces.of(
            [each.thinned(most) if most else each for each in scenes], self.device
        )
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
        config = self.config
        if config.sampling == "thinning" and (config.points or config.point_share < 1):
            shares = upload(list(map(self._share, scenes)), self.device, torch.float32)
            surfaces = surfaces.thinned(shares)
        return self.head.loss(self(surfaces), [scene.labelled for scene in scenes])

    def _share(self, scene: Scene) -> float:
        drawn = torch.empty(()).uniform_(self.config.point_share, 1)
        return min(float(drawn), (self.config.points or math.inf) / max(1, len(scene.points)))

    def _sampled(self, scenes: Sequence[Scene], rng: np.random.Generator) -> list[Scene]:
        """Each scene's points are drawn without replacement if it has enough, and else with."""
        config, sampled = self.config, []
        for scene in scenes:
            size = len(scene.points)
            count = config.points or size
            if config.point_share < 1:
                count = min(count, int(size * rng.uniform(config.point_share, 1)))
            sampled.append(scene.subset(rng.choice(size, count if size else 0, count > size)))
        return sampled

    def _initialise_as_authors(self) -> None:
        """Kernels are scaled by their fan-out. Generative ones have MinkowskiEngine's default."""
        generative = {step.get_submodule("up.conv") for step in self.neck.steps}
        for layer in self.modules():
            if isinstance(layer, SparseConv):
                reach = (layer.weight.shape[0] * layer.weight.shape[2]) ** -0.5
                if layer in generative:
                    nn.init.uniform_(layer.weight, -reach, reach)
                else:
                    nn.init.normal_(layer.weight, std=2**0.5 * reach)
        reach = self.config.neck.width**-0.5
        nn.init.uniform_(self.head.boxes.bias, -reach, reach)
