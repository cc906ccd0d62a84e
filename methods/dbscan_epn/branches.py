"""EPN's two feature extractors: PointNet++ on the points, and a CNN on their edges."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks.pointnet2 import (
    Abstraction,
    AbstractionConfig,
    Level,
    SharedMLP,
    max_over,
)
from bench.methods.dbscan_epn import groups
from bench.methods.dbscan_epn.edges import MAP_SIDE, PLANES, EdgeConfig, binary_maps, find_edges
from bench.methods.dbscan_epn.scan import Scan
from bench.settings import setting

_PAPER_ABSTRACTION = AbstractionConfig(
    (512, 128), (0.2, 0.4), (64, 64), ((64, 64, 128), (128, 128, 256))
)


@dataclass(frozen=True)
class BranchesConfig:
    abstraction: AbstractionConfig = _PAPER_ABSTRACTION
    global_widths: tuple[int, ...] = setting((256, 512, 1024), "The MLP over all points.", 1, 4096)
    use_edges: bool = setting(True, "Without edges, there is no CNN and no edge channel.")
    edges: EdgeConfig = field(default_factory=EdgeConfig)
    filters: tuple[int, int] = setting((64, 128), "The CNN's two 5×5 convolutions.", 1, 1024)
    dense_widths: tuple[int, int] = setting((2048, 1024), "The CNN's dense layers.", 1, 8192)

    def __post_init__(self) -> None:
        if not self.global_widths:
            raise ValueError("global_widths needs a value")


@dataclass(frozen=True, eq=False)
class Objects:
    points: Tensor
    """(K, N, 3) about each centroid, except that z is the height above the floor."""
    distinct: Tensor
    """(K, N) which points are not repeats."""
    centroids: Tensor

    @classmethod
    def cut(cls, scan: Scan, numbers: Tensor, chosen: Tensor, count: int) -> "Objects":
        """`count` points of each `chosen` cluster. `numbers` gives each point's cluster."""
        rows, distinct = groups.sample_each(numbers, chosen, count)
        points = scan.points[rows]
        centroids = (points * distinct[..., None]).sum(1) / distinct.sum(1, keepdim=True)
        local = torch.cat([(points - centroids[:, None])[..., :2], scan.signals[rows, :1]], 2)
        return cls(local, distinct, centroids)

    @classmethod
    def join(cls, parts: Sequence["Objects"]) -> "Objects":
        return cls(
            *(torch.cat([getattr(part, each.name) for part in parts]) for each in fields(cls))
        )

    def __getitem__(self, rows: Tensor) -> "Objects":
        return Objects(self.points[rows], self.distinct[rows], self.centroids[rows])


class DropoutMLP(nn.ModuleList):
    """Linear, ReLU and dropout for each width after the first."""

    def __init__(self, widths: Sequence[int], dropout: float) -> None:
        super().__init__(nn.Linear(*step) for step in pairwise(widths))
        self.dropout = dropout

    def forward(self, features: Tensor, sampling: bool, passes: int | None = None) -> Tensor:
        """With `passes`, they lead the axes from the first dropout on."""
        for k, layer in enumerate(self):
            features = layer(features).relu()
            if passes and k == 0:
                features = features.expand(passes, *features.shape)
            features = functional.dropout(features, self.dropout, self.training or sampling)
        return features


class Branches(nn.Module):
    def __init__(self, config: BranchesConfig, dropout: float) -> None:
        super().__init__()
        self.config, self.width = config, config.global_widths[-1]
        layers = len(config.edges.multipliers) * config.use_edges
        self.down = Abstraction(3 + layers, config.abstraction)
        self.whole = SharedMLP([3 + self.down.widths[-1], *config.global_widths])
        if config.use_edges:
            self.cnn = nn.Sequential()
            for inputs, outputs in pairwise([len(PLANES) * layers, *config.filters]):
                conv = nn.Conv2d(inputs, outputs, 5, padding=2, bias=False)
                self.cnn.extend(
                    nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))
                )
            self.dense = DropoutMLP(
                [config.filters[-1] * (MAP_SIDE // 4) ** 2, *config.dense_widths], dropout
            )
            self.width += config.dense_widths[-1]

    def forward(self, objects: Objects, passes: int | None) -> Tensor:
        """(K, width) features, or with `passes` that many. Nothing before a dropout repeats."""
        points, features, seen = objects.points, objects.points, []
        if self.config.use_edges:
            edges = find_edges(points, objects.distinct, self.config.edges)
            features = torch.cat([points, edges], 2)
            maps = binary_maps(points, edges).contiguous(memory_format=torch.channels_last)
            seen.append(self.dense(self.cnn(maps).flatten(1), (passes or 1) > 1, passes))
        last = self.down(Level(points, features))[-1]
        shape = max_over(self.whole(torch.cat([last.points, last.features], 2)), 1)
        return torch.cat([shape.expand(passes, -1, -1) if passes else shape, *seen], -1)
