"""Module 2: class-agnostic instances from DBSCAN's clusters (paper, 3.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor, nn

from bench.geometry.clouds import Clouds
from bench.geometry.dbscan import NOISE, dbscan
from bench.methods.blocks.losses import no_loss, object_weights
from bench.methods.blocks.owners import NONE
from bench.methods.dbscan_epn import groups
from bench.methods.dbscan_epn.merging import merge_centres
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.dbscan_epn.segmenter import Segmenter, SegmenterConfig, total_variance
from bench.methods.detector import Schedule
from bench.settings import setting


@dataclass(frozen=True)
class InstanceConfig:
    dbscan_radius: float = setting(0.1, "DBSCAN's neighbourhood, in metres.", 1e-3, 2)
    dbscan_min_points: int = setting(5, "Neighbours that make a core point.", 1)
    points: int = setting(5000, "Points sampled for the network.", 1, 2**18)
    network: SegmenterConfig = field(default_factory=SegmenterConfig)
    offset_from: Literal["cluster", "point"] = setting(
        "cluster", "The offset to the centre starts at the cluster's centroid, or at the point."
    )
    merge_radius: float = setting(0.95, "Predicted centres within this many metres merge.", 0.01)
    upsampling_neighbours: int = setting(3, "Sampled points that vote on each other point.", 1, 16)
    proposals: int = setting(15, "The largest so many instances are kept.", 1, 1000)
    balance_objects: bool = setting(False, "Weight up objects with few points.")
    schedule: Schedule = field(default_factory=lambda: Schedule(batch_size=16))
    more_radii: tuple[float, ...] = setting(
        (), "Merge at these radii too, for more proposals.", 0.01, since=2
    )


@dataclass(frozen=True, eq=False)
class Clustered:
    members: Tensor
    """The scan's points that are in a cluster."""
    samples: Tensor
    """The scan's points that the network sees, some from every cluster."""
    origins: Tensor
    """Where each sample's offset starts."""


@dataclass(frozen=True, eq=False)
class Instances:
    numbers: Tensor
    """(N,) each point's proposal, the largest being 0, or `NONE`."""
    count: int
    variance: Tensor
    """(N,) of each point's predicted centre, in m². NaN outside the clusters."""

    @property
    def proposals(self) -> Tensor:
        return torch.arange(self.count, device=self.numbers.device)


class InstanceModule(nn.Module):
    def __init__(self, config: InstanceConfig, passes: int) -> None:
        super().__init__()
        self.config, self.passes = config, passes
        self.network = Segmenter(config.network, 3)

    def loss(self, scans: Sequence[Scan]) -> Tensor:
        """Equation 3, on the true foreground."""
        pairs = [(scan, self._cluster(scan, scan.owners != NONE)) for scan in scans]
        found = [(scan, clustered) for scan, clustered in pairs if clustered]
        if not found:
            return no_loss(self)
        features = self.network([scan for scan, _ in found], [each.samples for _, each in found])
        targets = [scan.boxes[scan.owners[each.samples], :3] - each.origins for scan, each in found]
        errors = (self.network.predict(features) - torch.stack(targets)).norm(dim=2)
        if self.config.balance_objects:
            errors = errors * torch.stack(
                [object_weights(scan.owners[each.samples]) for scan, each in found]
            )
        return errors.mean()

    def forward(self, scan: Scan, foreground: Tensor) -> list[Instances]:
        """For each radius, `merge_radius` first."""
        config = self.config
        numbers, variance = torch.full_like(scan.sources, NONE), scan.points[:, 0] + torch.nan
        if not (clustered := self._cluster(scan, foreground)):
            return [Instances(numbers, 0, variance)]
        distinct = slice(len(clustered.members))
        features = self.network([scan], [clustered.samples])[0, distinct]
        offsets = self.network.passes(features, self.passes)
        centres = clustered.origins[distinct] + offsets.mean(0).T

        samples, members = scan.points[clustered.samples[distinct]], scan.points[clustered.members]
        near = groups.nearest_samples(samples, members, config.upsampling_neighbours)
        variance[clustered.members] = total_variance(offsets, 1)[near[:, 0]]
        found = []
        for radius in config.merge_radius, *config.more_radii:
            spread = groups.majority(merge_centres(centres, radius)[near])
            sizes, largest = spread.bincount().sort(descending=True, stable=True)
            count = min(int(sizes.count_nonzero()), config.proposals)
            places = largest.argsort()
            own = torch.where(places < count, places, NONE)[spread]
            found.append(Instances(numbers.index_put([clustered.members], own), count, variance))
        return found

    def _cluster(self, scan: Scan, foreground: Tensor) -> Clustered | None:
        config, members = self.config, foreground.nonzero()[:, 0]
        clusters = dbscan(
            Clouds.join([scan.points[members]]), config.dbscan_radius, config.dbscan_min_points
        )
        members, clusters = members[clusters != NOISE], clusters[clusters != NOISE]
        if not len(members):
            return None
        chosen, points = groups.sample_across(clusters, config.points), scan.points[members]
        origins = points[chosen]
        if config.offset_from == "cluster":
            origins = groups.centroids(points, clusters)[clusters[chosen]]
        return Clustered(members, members[chosen], origins)
