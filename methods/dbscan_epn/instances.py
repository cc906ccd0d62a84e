"""Module 2: class-agnostic instances from DBSCAN's clusters (paper, 3.2)."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from bench.geometry.clouds import Clouds
from bench.geometry.dbscan import NOISE, dbscan
from bench.geometry.rows import count_each
from bench.methods.blocks.instance_ids import NONE
from bench.methods.blocks.losses import no_loss, object_weights
from bench.methods.dbscan_epn import groups
from bench.methods.dbscan_epn.merging import merge_centres
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.dbscan_epn.segmenter import Segmenter, SegmenterConfig, total_variance
from bench.methods.detector import Losses, Schedule
from bench.settings import setting


@dataclass(frozen=True)
class InstanceConfig:
    dbscan_radius: float = setting(
        0.1, "DBSCAN's neighbourhood, in metres.", 1e-3, 2, affects="detection"
    )
    dbscan_min_points: int = setting(
        5, "Neighbours that make a core point.", 1, affects="detection"
    )
    points: int = setting(5000, "Points sampled for the network.", 1, 2**18, affects="detection")
    network: SegmenterConfig = SegmenterConfig()
    offset_from: Literal["cluster", "point"] = setting(
        "cluster",
        "The offset to the centre starts at the cluster's centroid, or at the point.",
        affects="weights",
    )
    merge_radius: float = setting(
        0.95, "Predicted centres within this many metres merge.", 0.01, affects="detection"
    )
    upsampling_neighbours: int = setting(
        3, "Sampled points that vote on each other point.", 1, 16, affects="detection"
    )
    proposals: int = setting(
        15, "How many of the largest instances are kept.", 1, 1000, affects="detection"
    )
    balance_objects: bool = setting(False, "Weight up objects with few points.", affects="training")
    schedule: Schedule = Schedule(batch_size=16)
    more_radii: tuple[float, ...] = setting(
        (), "Merge at these radii too, for more proposals.", 0.01, since=2, affects="detection"
    )
    sees_centroid: bool = setting(
        False, "Give the network each point's offset from its cluster's centroid.", since=3
    )


@dataclass(frozen=True, eq=False)
class Clustered:
    members: Tensor
    """The rows of the scan's points that are in a DBSCAN cluster."""
    clouds: Clouds
    """The coordinates of those points, by scene."""
    samples: Tensor
    """(B, N) the members that the network sees, some from every cluster."""
    origins: Tensor
    """(B, N, 3) where each sample's offset starts."""
    from_centroid: Tensor | None
    """(B, N, 3) each sample's offset from its cluster's centroid, if the network sees that."""


@dataclass(frozen=True, eq=False)
class Instances:
    ids: Tensor
    """(N,) each point's proposal, or `NONE`. They are numbered by scene, and then largest first."""
    count: int
    variance: Tensor
    """(N,) the variance of each point's predicted centre in m², or NaN outside the clusters."""

    @property
    def proposals(self) -> Tensor:
        return torch.arange(self.count, device=self.ids.device)


class InstanceModule(nn.Module):
    def __init__(self, config: InstanceConfig, passes: int) -> None:
        super().__init__()
        self.config, self.passes = config, passes
        self.network = Segmenter(config.network, 3, extra_inputs=3 * config.sees_centroid)

    def loss(self, scan: Scan) -> Losses:
        """The offset loss of Equation 3, on the true foreground."""
        if not (clustered := self._cluster(scan, scan.instance_ids != NONE)):
            return no_loss(self)
        rows = clustered.members[clustered.samples]
        instance_ids = scan.instance_ids[rows]
        offsets = self.network.predict(self.network(scan, rows, clustered.from_centroid))
        errors = (offsets - (scan.boxes[instance_ids, :3] - clustered.origins)).norm(dim=2)
        if self.config.balance_objects:
            errors = errors * object_weights(instance_ids, len(scan.boxes))
        return {"offset": errors.mean()}

    def forward(self, scan: Scan, foreground: Tensor) -> list[Instances]:
        """The instances that each merge radius gives, `merge_radius` first."""
        config = self.config
        ids, variance = torch.full_like(scan.sources, NONE), scan.points[:, 0] + torch.nan
        if not (clustered := self._cluster(scan, foreground)):
            return [Instances(ids, 0, variance)]
        members, clouds = clustered.members, clustered.clouds
        features = self.network(scan, members[clustered.samples], clustered.from_centroid)
        offsets = self.network.passes(features, self.passes)
        predicted = clustered.origins + offsets.mean(0).mT
        centres = Clouds.join(groups.without_repeats(clouds, predicted))
        near = groups.nearest_samples(clouds, clustered.samples, config.upsampling_neighbours)
        variances = torch.cat(groups.without_repeats(clouds, total_variance(offsets, 2)))
        variance[members] = variances[near[:, 0]]
        found = []
        for radius in config.merge_radius, *config.more_radii:
            spread = groups.majority(merge_centres(centres, radius)[near])
            own, count = self._largest(spread, clouds, len(centres))
            found.append(Instances(ids.index_put([members], own), count, variance))
        return found

    def _largest(self, instances: Tensor, clouds: Clouds, most: int) -> tuple[Tensor, int]:
        """Each point's proposal, from its instance below `most`, and the number of proposals."""
        sizes = count_each(instances, most)
        batch_index = torch.zeros_like(sizes).scatter_(0, instances, clouds.batch_index)
        order = (batch_index * (len(clouds) + 1) - sizes).argsort(stable=True)
        batch_index = batch_index[order]
        ranks = torch.arange(most, device=order.device) - torch.searchsorted(
            batch_index, batch_index
        )
        kept = (ranks < self.config.proposals) & (sizes[order] > 0)
        counted = kept.cumsum(0)
        ids = torch.empty_like(order).scatter_(0, order, (counted - 1).where(kept, NONE))
        return ids[instances], int(counted[-1])

    def _cluster(self, scan: Scan, foreground: Tensor) -> Clustered | None:
        config, members = self.config, foreground.nonzero()[:, 0]
        candidates = scan.clouds.subset(members)
        clusters = dbscan(candidates, config.dbscan_radius, config.dbscan_min_points)
        if not len(kept := (clusters != NOISE).nonzero()[:, 0]):
            return None
        members, clusters = members[kept], clusters[kept]
        clouds = scan.clouds.subset(members)
        samples = groups.sample_across(clouds, clusters, config.points)
        points = clouds.points[samples]
        if config.offset_from == "point" and not config.sees_centroid:
            return Clustered(members, clouds, samples, points, None)
        centroids = groups.centroids(clouds.points, clusters)[clusters[samples]]
        origins = centroids if config.offset_from == "cluster" else points
        from_centroid = points - centroids if config.sees_centroid else None
        return Clustered(members, clouds, samples, origins, from_centroid)
