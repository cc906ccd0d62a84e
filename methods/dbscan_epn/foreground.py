"""Module 1: objects against background (paper, 3.1 and 3.5)."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks.instance_ids import NONE
from bench.methods.blocks.losses import no_loss, object_weights
from bench.methods.dbscan_epn import groups
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.dbscan_epn.segmenter import Segmenter, SegmenterConfig, total_variance
from bench.methods.detector import Losses, Schedule
from bench.settings import setting

# Later modules can reject a stray point, but never recover a dropped object.
_OBJECT_WEIGHT = 2.0

Variance = Literal["dropout", "label"]


@dataclass(frozen=True)
class ForegroundConfig:
    points: int = setting(10_000, "Points sampled for the network.", 1, 2**18, affects="detection")
    network: SegmenterConfig = SegmenterConfig()
    variance_threshold: float = setting(
        0.2, "Points with a higher variance are dropped.", 0, 0.5, affects="detection"
    )
    upsampling_neighbours: int = setting(
        3, "Sampled points that vote on each other point.", 1, 16, affects="detection"
    )
    balance_objects: bool = setting(
        False, "Weight up objects, and small ones most.", affects="training"
    )
    schedule: Schedule = Schedule(batch_size=16)
    variance: Variance = setting(
        "dropout",
        "Filter by the predicted label's variance, or only by dropout's part.",
        since=3,
        affects="detection",
    )


@dataclass(frozen=True, eq=False)
class SampledForeground:
    rows: Tensor
    probability: Tensor
    """Each sampled point's probability of being foreground, as the mean of the passes."""
    dropout_variance: Tensor
    plain_probability: Tensor
    """The same probability from one pass without dropout."""

    @property
    def variances(self) -> dict[Variance, Tensor]:
        return {"label": label_variance(self.probability), "dropout": self.dropout_variance}


@dataclass(frozen=True, eq=False)
class Foreground:
    kept: Tensor
    """(N,) whether each point of the scan is confidently foreground."""
    label_variance: Tensor
    dropout_variance: Tensor


class ForegroundModule(nn.Module):
    def __init__(self, config: ForegroundConfig, passes: int) -> None:
        super().__init__()
        self.config, self.passes = config, passes
        self.network = Segmenter(config.network, 2)

    def loss(self, scan: Scan) -> Losses:
        if not len(scan):
            return no_loss(self)
        samples = groups.sample_clouds(scan.clouds, self.config.points)
        logits = self.network.predict(self.network(scan, samples))
        on_object = (instance_ids := scan.instance_ids[samples]) != NONE
        losses = functional.cross_entropy(logits.mT, on_object.long(), reduction="none")
        if self.config.balance_objects:
            weights = _OBJECT_WEIGHT * object_weights(instance_ids, len(scan.boxes))
            losses = losses * weights.where(on_object, 1)
        return {"segmentation": losses.mean()}

    def sampled(self, scan: Scan) -> SampledForeground:
        """Runs the network on distinct sampled points. The scan must have a point."""
        samples, features, *found = self._passes(scan)
        plain = self.network.predict(features).softmax(2)[..., 1]
        parts = (groups.without_repeats(scan.clouds, each) for each in (samples, *found, plain))
        return SampledForeground(*map(torch.cat, parts))

    def forward(self, scan: Scan) -> Foreground:
        if not len(scan):
            return Foreground(scan.sources > 0, scan.points[:, 0], scan.points[:, 0])
        config, (samples, _, *found) = self.config, self._passes(scan)
        probability, dropout = (torch.cat(groups.without_repeats(scan.clouds, p)) for p in found)
        near = groups.nearest_samples(scan.clouds, samples, config.upsampling_neighbours)
        is_foreground = groups.majority((probability > 0.5)[near])
        label, dropout = label_variance(probability)[near[:, 0]], dropout[near[:, 0]]
        certain = (label if config.variance == "label" else dropout) <= config.variance_threshold
        return Foreground(is_foreground & certain, label, dropout)

    def _passes(self, scan: Scan) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """(B, N) samples, with their features, probabilities and variances under dropout."""
        samples = groups.sample_clouds(scan.clouds, self.config.points)
        features = self.network(scan, samples)
        passes = self.network.passes(features, self.passes).softmax(2)
        return samples, features, passes[:, :, 1].mean(0), total_variance(passes, 2)


def label_variance(probability: Tensor) -> Tensor:
    """Equation 6 for a label of 0 or 1, from the passes' mean `probability`. It is at most 0.25.

    This is the total predictive variance: that of p over the passes, plus the mean of p(1 − p).
    """
    return probability * (1 - probability)
