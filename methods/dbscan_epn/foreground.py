"""Module 1: objects against background (paper, 3.1 and 3.5)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks.losses import no_loss, object_weights
from bench.methods.blocks.owners import NONE
from bench.methods.dbscan_epn import groups
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.dbscan_epn.segmenter import Segmenter, SegmenterConfig, total_variance
from bench.methods.detector import Schedule
from bench.settings import setting

# Later modules can reject a stray point, but never recover a dropped object.
_OBJECT_WEIGHT = 2.0


@dataclass(frozen=True)
class ForegroundConfig:
    points: int = setting(10_000, "Points sampled for the network.", 1, 2**18)
    network: SegmenterConfig = field(default_factory=SegmenterConfig)
    variance_threshold: float = setting(0.2, "Points with a higher variance are dropped.", 0, 0.5)
    upsampling_neighbours: int = setting(3, "Sampled points that vote on each other point.", 1, 16)
    balance_objects: bool = setting(False, "Weight up objects, and small ones most.")
    schedule: Schedule = field(default_factory=lambda: Schedule(batch_size=16))


@dataclass(frozen=True, eq=False)
class SampledForeground:
    rows: Tensor
    probability: Tensor
    """Of foreground, as the mean of the passes."""
    variance: Tensor
    plain_probability: Tensor
    """Without dropout."""


@dataclass(frozen=True, eq=False)
class Foreground:
    kept: Tensor
    """(N,) whether each point of the scan is confidently foreground."""
    variance: Tensor


class ForegroundModule(nn.Module):
    def __init__(self, config: ForegroundConfig, passes: int) -> None:
        super().__init__()
        self.config, self.passes = config, passes
        self.network = Segmenter(config.network, 2)

    def loss(self, scans: Sequence[Scan]) -> Tensor:
        if not (scans := [scan for scan in scans if len(scan)]):
            return no_loss(self)
        samples = [self._sample(scan) for scan in scans]
        logits = self.network.predict(self.network(scans, samples))
        owners = torch.stack([scan.owners[rows] for scan, rows in zip(scans, samples, strict=True)])
        losses = functional.cross_entropy(logits.mT, (owners != NONE).long(), reduction="none")
        weights = torch.ones_like(losses)
        for own, of_scene in (
            zip(owners, weights, strict=True) if self.config.balance_objects else ()
        ):
            of_scene[own != NONE] = _OBJECT_WEIGHT * object_weights(own[own != NONE])
        return (losses * weights).mean()

    def sampled(self, scan: Scan) -> SampledForeground:
        """The network's view of distinct sampled points. The scan must have a point."""
        rows = self._sample(scan)
        features = self.network([scan], [rows])[0, : len(scan)]
        passes = self.network.passes(features, self.passes).softmax(1)
        plain = self.network.predict(features).softmax(1)[:, 1]
        return SampledForeground(
            rows[: len(scan)], passes[:, 1].mean(0), total_variance(passes, 1), plain
        )

    def forward(self, scan: Scan) -> Foreground:
        if not len(scan):
            return Foreground(scan.sources > 0, scan.points[:, 0])
        config, found = self.config, self.sampled(scan)
        near = groups.nearest_samples(
            scan.points[found.rows], scan.points, config.upsampling_neighbours
        )
        variance = found.variance[near[:, 0]]
        is_foreground = groups.majority((found.probability > 0.5)[near])
        return Foreground(is_foreground & (variance <= config.variance_threshold), variance)

    def _sample(self, scan: Scan) -> Tensor:
        return groups.sample(len(scan), self.config.points, scan.points.device)
