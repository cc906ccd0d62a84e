"""The detector: seeds vote, and clusters of votes propose boxes."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import upload, upload_like
from bench.methods.blocks.draws import each_as_if_alone
from bench.methods.blocks.instance_ids import NONE, point_instance_ids
from bench.methods.blocks.losses import no_loss
from bench.methods.blocks.one_network import OneNetwork
from bench.methods.detector import Losses, Task
from bench.methods.votenet.config import PRESETS, RECIPES, VoteNetConfig
from bench.methods.votenet.proposals import ProposalModule
from bench.methods.votenet.voting import Voting

_LOSS_SCALE = 10


class VoteNet(OneNetwork):
    """VoteNet: PointNet++ seeds vote for centres, and clusters of votes give the boxes."""

    presets = PRESETS
    recipes = RECIPES
    config: VoteNetConfig

    def __init__(self, config: VoteNetConfig, task: Task) -> None:
        super().__init__(config, task)
        self.voting = Voting(config.voting)
        self.proposals = ProposalModule(config.proposals, self.voting.width, task)

    @property
    def resolution(self) -> tuple[float, str]:
        return self.config.voting.abstraction.radii[0], "model.voting.abstraction.radii"

    def class_rows(self) -> Mapping[nn.Module, Sequence[Hashable]]:
        """Each class has a size anchor of its own."""
        return {self.proposals.boxes: self.proposals.coder.outputs(self.task.classes)}

    def find(self, scenes: Sequence[Scene]) -> list[Detections]:
        return each_as_if_alone(self._find, scenes, self.device)

    def _find(self, scene: Scene) -> Detections:
        if not len(scene.points):
            return Detections.empty()
        return self.proposals.detections(self.proposals(self.voting([scene])))

    def loss(self, scenes: Sequence[Scene]) -> Losses:
        if not (scenes := [scene for scene in scenes if len(scene.points)]):
            return no_loss(self)
        votes = self.voting(scenes)
        truths = [scene.labelled for scene in scenes]
        counts = np.array([len(truth) for truth in truths])
        boxes = upload_like(votes.points, np.concatenate([truth.boxes for truth in truths]))
        labels = upload_like(votes.seeds, np.concatenate([truth.labels for truth in truths]))
        own = torch.stack(
            list(map(self._seed_ids, scenes, votes.seeds.numpy(force=True), strict=True))
        )
        firsts = upload_like(own, counts.cumsum() - counts)
        instance_ids = torch.where(own == NONE, NONE, own + firsts[:, None])
        batch_index = upload_like(own, np.arange(len(counts)).repeat(counts))
        proposing = self.proposals.loss(
            self.proposals(votes), instance_ids, boxes, labels, batch_index
        )
        terms = self.voting.loss(votes, instance_ids, boxes) | proposing
        return {name: _LOSS_SCALE * term for name, term in terms.items()}

    def _seed_ids(self, scene: Scene, seeds: np.ndarray) -> Tensor:
        chosen = scene.subset(seeds)
        return point_instance_ids(chosen.labelled, upload(chosen.points, self.device))
