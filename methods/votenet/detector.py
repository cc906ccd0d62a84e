"""The detector: seeds vote, and clusters of votes propose boxes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import upload, upload_like
from bench.methods.blocks.draws import each_as_if_alone
from bench.methods.blocks.instance_ids import NONE, point_instance_ids
from bench.methods.blocks.losses import no_loss
from bench.methods.blocks.one_network import OneNetwork
from bench.methods.blocks.pointnet2 import kaiming_normal
from bench.methods.detector import Losses, Stage, Task
from bench.methods.votenet.checkpoints import AuthorsImporter, MMDetection3DImporter
from bench.methods.votenet.config import PRESETS, RECIPES, VoteNetConfig
from bench.methods.votenet.original_losses import original_losses
from bench.methods.votenet.proposals import ProposalModule
from bench.methods.votenet.voting import Votes, Voting

_LOSS_SCALE = 10
_LEAST_MOMENTUM = 0.001


class VoteNet(OneNetwork):
    """VoteNet: PointNet++ seeds vote for centres, and clusters of votes give the boxes."""

    presets = PRESETS
    preset_versions = {"paper": 2}
    recipes = RECIPES
    nearest_recipes = {False: "scannet", True: "sunrgbd"}
    importers = AuthorsImporter, MMDetection3DImporter
    config: VoteNetConfig

    def __init__(self, config: VoteNetConfig, task: Task) -> None:
        super().__init__(config, task)
        self.voting = Voting(config.voting)
        self.proposals = ProposalModule(config.proposals, self.voting.width, task)
        if config.original_init:
            for part in self.voting.down, self.voting.up, self.proposals.cluster:
                kaiming_normal(part)
        self._set_momentum(0)

    @property
    def resolution(self) -> tuple[float, str]:
        return self.config.voting.abstraction.radii[0], "model.voting.abstraction.radii"

    def class_rows(self) -> Mapping[nn.Module, Sequence[Hashable]]:
        """Each class has a size anchor of its own."""
        return {self.proposals.boxes: self.proposals.coder.outputs(self.task.classes)}

    def stages(self) -> Sequence[Stage]:
        [stage] = super().stages()
        # In the loader, this leaves `loss` nothing to cut.
        prepare = (lambda scenes, _: self._stored(scenes)) if self.config.stored_points else None
        return [replace(stage, prepare=prepare, after_step=self._set_momentum)]

    def find(self, scenes: Sequence[Scene]) -> list[Detections]:
        return each_as_if_alone(self._find, self._stored(scenes), self.device)

    def _find(self, scene: Scene) -> Detections:
        if not len(scene.points):
            return Detections.empty()
        votes = self.voting([scene])
        return self.proposals.detections(self.proposals(votes, testing=True), votes.cloud[0])

    def loss(self, scenes: Sequence[Scene]) -> Losses:
        if not (scenes := [scene for scene in self._stored(scenes) if len(scene.points)]):
            return no_loss(self)
        votes = self.voting(scenes)
        if self.config.proposals.original:
            truths = [scene.labelled for scene in scenes]
            terms = original_losses(self.proposals, votes, self.proposals(votes), truths)
        else:
            terms = self._losses(scenes, votes)
        return {name: _LOSS_SCALE * term for name, term in terms.items()}

    def _losses(self, scenes: Sequence[Scene], votes: Votes) -> dict[str, Tensor]:
        truths, seeds = [scene.labelled for scene in scenes], votes.samples.gather(1, votes.seeds)
        counts = np.array([len(truth) for truth in truths])
        boxes = upload_like(votes.points, np.concatenate([truth.boxes for truth in truths]))
        labels = upload_like(votes.seeds, np.concatenate([truth.labels for truth in truths]))
        own = torch.stack(list(map(self._seed_ids, scenes, seeds.numpy(force=True), strict=True)))
        firsts = upload_like(own, counts.cumsum() - counts)
        instance_ids = torch.where(own == NONE, NONE, own + firsts[:, None])
        batch_index = upload_like(own, np.arange(len(counts)).repeat(counts))
        proposing = self.proposals.loss(
            self.proposals(votes), instance_ids, boxes, labels, batch_index
        )
        return self.voting.loss(votes, instance_ids, boxes) | proposing

    def _seed_ids(self, scene: Scene, seeds: np.ndarray) -> Tensor:
        chosen = scene.subset(seeds)
        return point_instance_ids(chosen.labelled, upload(chosen.points, self.device))

    def _stored(self, scenes: Sequence[Scene]) -> list[Scene]:
        most = self.config.stored_points
        return [scene.thinned(most) if most else scene for scene in scenes]

    def _set_momentum(self, progress: float) -> None:
        if periods := self.config.momentum_periods:
            # Rounding keeps a period's first step from counting to the one before.
            momentum = max(0.5 ** (1 + int(round(progress * periods, 9))), _LEAST_MOMENTUM)
            for layer in self.modules():
                if isinstance(layer, nn.BatchNorm1d):
                    layer.momentum = momentum
