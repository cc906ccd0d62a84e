"""The backbone that makes seeds of points, and the seeds' votes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.sampling import farthest_points
from bench.geometry.scene import Scene
from bench.geometry.transfers import upload_like
from bench.methods.blocks import pointnet2
from bench.methods.blocks.draws import sample
from bench.methods.blocks.losses import object_weights
from bench.methods.blocks.pointnet2 import Level, SetAbstractionConfig, SharedMLP
from bench.methods.blocks.surfaces import Surfaces
from bench.settings import setting

_ABSTRACTION = SetAbstractionConfig(
    (2048, 1024, 512, 256),
    (0.2, 0.4, 0.8, 1.2),
    (64, 32, 16, 16),
    ((64, 64, 128), (128, 128, 256), (128, 128, 256), (128, 128, 256)),
)


@dataclass(frozen=True)
class VotingConfig:
    points: int = setting(
        40_000, "How many points are sampled from each scene.", 1, 2**20, affects="detection"
    )
    features: Literal["height", "height and colour"] = setting("height", "The input features.")
    abstraction: SetAbstractionConfig = _ABSTRACTION
    propagation: tuple[tuple[int, ...], ...] = setting(
        ((256, 256), (256, 256)), "Each feature propagation's MLP. The last has the seeds.", 1, 4096
    )
    offsets: bool = setting(False, "In propagation, a point learns where it lies from those above.")
    widths: tuple[int, ...] = setting((256, 256), "The MLP that votes.", 1, 4096)
    foreground: bool = setting(
        False, "Seeds learn whether they are on an object, and only those lead clusters."
    )
    interpolation_power: Literal[1, 2] = setting(
        2,
        "Propagation weighs points by the inverse of their distance to this power.",
        since=3,
        affects="weights",
    )
    original_input: bool = setting(
        False,
        "Find the floor and draw the points exactly as the authors do.",
        since=3,
        affects="weights",
    )

    def __post_init__(self) -> None:
        centres = self.abstraction.centres
        if not (0 < len(self.propagation) < len(centres) and all(self.propagation)):
            raise ValueError("propagation needs at least one MLP, and fewer than there are levels")
        if list(centres) != sorted(centres, reverse=True):
            raise ValueError("a level cannot have more centres than the one before it")


@dataclass(frozen=True, eq=False)
class Votes(Level):
    """The positions and features of the votes of S seeds in each of B scenes."""

    cloud: Tensor
    """(B, N, 3) the sampled points."""
    samples: Tensor
    """(B, N) their indices among each scene's points."""
    seeds: Tensor
    """(B, S) the seeds' indices among the sampled points."""
    foreground: Tensor | None
    """(B, S) the logit of each seed lying on an object, if that is learnt."""


class Voting(nn.Module):
    def __init__(self, config: VotingConfig) -> None:
        super().__init__()
        self.config, self.width = config, config.propagation[-1][-1]
        self.inputs = 1 if config.features == "height" else 4
        self.down = pointnet2.SetAbstractionStack(self.inputs, config.abstraction)
        self.up = pointnet2.FeaturePropagation(
            self.down, config.propagation, config.offsets, config.interpolation_power
        )
        widths = self.width, *config.widths
        self.hidden = SharedMLP(widths)
        self.output = nn.Linear(widths[-1], 3 + self.width + config.foreground)

    def forward(self, scenes: Sequence[Scene]) -> Votes:
        """Samples points from each scene, which must have one, and returns its seeds' votes."""
        surfaces = Surfaces.of(scenes, self.output.weight.device)
        samples = torch.stack([self._sample(len(each.points)) for each in scenes])
        rows = samples + upload_like(samples, surfaces.clouds.offsets[:-1])[:, None]
        sampled = Level(surfaces.clouds.points[rows], surfaces.signals[rows][..., : self.inputs])
        if self.config.original_input:
            rises = [each.floor - np.percentile(each.points[:, 2], 0.99) for each in scenes]
            sampled.features[..., 0] += upload_like(sampled.points, rises)[:, None]
        order = farthest_points(sampled.points, self.config.abstraction.centres[0])
        seeds = self.up(self.down(sampled, order))
        outputs = self.output(self.hidden(seeds.features)).float()
        changes = outputs[..., 3 : 3 + self.width]
        return Votes(
            seeds.points + outputs[..., :3],
            functional.normalize(seeds.features + changes, dim=2),
            sampled.points,
            samples,
            order[:, : seeds.points.shape[1]],
            outputs[..., -1] if self.config.foreground else None,
        )

    def _sample(self, size: int) -> Tensor:
        """The indices of `points` points among `size`."""
        count, device = self.config.points, self.output.weight.device
        if not self.config.original_input or size > count:
            return sample(size, count, device)
        if self.training and size < count:
            return (torch.rand(count, device=device) * size).long().clamp_(max=size - 1)
        return torch.arange(count, device=device) % size

    def loss(self, votes: Votes, instance_ids: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        """The vote loss. The (B, S) `instance_ids` are the seeds' rows in `boxes`, or −1."""
        on_object = instance_ids >= 0
        voting = on_object.nonzero(as_tuple=True)
        errors = (votes.points[voting] - boxes[instance_ids[voting], :3]).abs().sum(1)
        if votes.foreground is None:
            return {"vote": errors.sum() / max(1, len(errors))}
        weighted = (errors * object_weights(instance_ids[voting], len(boxes))).sum()
        foreground = functional.binary_cross_entropy_with_logits(
            votes.foreground, on_object.float()
        )
        return {"vote": weighted / max(1, len(errors)), "foreground": foreground}
