"""EPN's feature extractors: PointNet++ on the points, and CNNs on their edges and surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.transfers import upload
from bench.methods.blocks import pointnet2
from bench.methods.blocks.layers import PointNorm
from bench.methods.blocks.pointnet2 import Level, SetAbstractionConfig, SharedMLP, max_over
from bench.methods.dbscan_epn.edges import MAP_SIDE, PLANES, EdgeConfig, binary_maps, find_edges
from bench.methods.dbscan_epn.objects import BEV_LAYERS, BEV_SIDE, Objects
from bench.settings import setting

_SHARES = 0.01, 0.025, 0.05, 0.1, 0.2, 0.4
_PAPER_ABSTRACTION = SetAbstractionConfig(
    (512, 128), (0.2, 0.4), (64, 64), ((64, 64, 128), (128, 128, 256))
)


@dataclass(frozen=True)
class BranchesConfig:
    abstraction: SetAbstractionConfig = _PAPER_ABSTRACTION
    global_widths: tuple[int, ...] = setting((256, 512, 1024), "The MLP over all points.", 1, 4096)
    use_edges: bool = setting(True, "Without edges, there is no CNN and no edge channel.")
    edges: EdgeConfig = EdgeConfig()
    filters: tuple[int, int] = setting((64, 128), "The CNN's two 5×5 convolutions.", 1, 1024)
    dense_widths: tuple[int, int] = setting((2048, 1024), "The CNN's dense layers.", 1, 8192)
    view_filters: tuple[int, ...] = setting(
        (), "A CNN on the bird's-eye view of the cluster. Each layer halves it.", 1, 1024, since=2
    )

    def __post_init__(self) -> None:
        if not self.global_widths:
            raise ValueError("global_widths needs a value")


class NormedLinear(nn.Sequential):
    """Linear and batch norm, on the last axis."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(nn.Linear(inputs, outputs, bias=False), PointNorm(outputs))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).unflatten(0, input.shape[:-1])


class DropoutMLP(nn.ModuleList):
    """Linear, optional batch norm, ReLU and dropout for each width after the first."""

    def __init__(self, widths: Sequence[int], dropout: float, batch_norm: bool) -> None:
        layer = NormedLinear if batch_norm else nn.Linear
        super().__init__(layer(*step) for step in pairwise(widths))
        self.dropout = dropout

    def forward(self, features: Tensor, sampling: bool, passes: int | None = None) -> Tensor:
        """Applies the layers. With `passes`, the result has a first axis of that length."""
        for k, layer in enumerate(self):
            features = layer(features).relu()
            if passes and k == 0:
                features = features.expand(passes, *features.shape)
            features = functional.dropout(features, self.dropout, self.training or sampling)
        return features


class Surroundings(nn.Module):
    """A CNN on the bird's-eye view, where walls and occluders show how far an object may reach."""

    def __init__(self, filters: Sequence[int]) -> None:
        super().__init__()
        self.cnn, side = nn.Sequential(), BEV_SIDE
        for inputs, outputs in pairwise([BEV_LAYERS, *filters]):
            conv = nn.Conv2d(inputs, outputs, 4 - side % 2, stride=2, padding=1, bias=False)
            self.cnn += nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
            side = -(-side // 2)
        width, measures = 2 * filters[-1], 5 + 6 * len(_SHARES)
        self.from_view = nn.Linear(filters[-1] * side**2, width, bias=False)
        self.from_box = nn.Linear(measures, width, bias=False)
        self.norm, self.width = PointNorm(width), width + measures

    def forward(self, objects: Objects) -> Tensor:
        view = self.cnn(objects.bev.contiguous(memory_format=torch.channels_last)).flatten(1)
        # Stray points show as a face that lies far from the bulk of the points.
        ranked = objects.points.sort(1).values
        ranks = upload([int(share * ranked.shape[1]) for share in _SHARES], ranked.device)
        gaps = [3 * (each[:, ranks] - each[:, :1]).abs() for each in (ranked, ranked.flip(1))]
        flat = torch.cat(gaps, 1).flatten(1)
        box = torch.cat([objects.references[:, 3:], ranked[:, 0, 2:], flat], 1)
        return torch.cat([self.norm(self.from_view(view) + self.from_box(box)).relu(), box], 1)


class Branches(nn.Module):
    """With `dense_norm`, batch norm follows the edge CNN's dense layers, not its convolutions."""

    def __init__(self, config: BranchesConfig, dropout: float, dense_norm: bool) -> None:
        super().__init__()
        self.config, self.width = config, config.global_widths[-1]
        layers = len(config.edges.multipliers) * config.use_edges
        self.down = pointnet2.SetAbstractionStack(3 + layers, config.abstraction)
        self.whole = SharedMLP([3 + self.down.widths[-1], *config.global_widths])
        if config.use_edges:
            self.cnn = nn.Sequential()
            for inputs, outputs in pairwise([len(PLANES) * layers, *config.filters]):
                conv = nn.Conv2d(inputs, outputs, 5, padding=2, bias=dense_norm)
                norm = nn.Identity() if dense_norm else nn.BatchNorm2d(outputs)
                self.cnn += nn.Sequential(conv, norm, nn.ReLU(), nn.MaxPool2d(2))
            flattened = config.filters[-1] * (MAP_SIDE // 4) ** 2
            self.dense = DropoutMLP([flattened, *config.dense_widths], dropout, dense_norm)
            self.width += config.dense_widths[-1]
        if config.view_filters:
            self.surroundings = Surroundings(config.view_filters)
            self.width += self.surroundings.width

    def forward(self, objects: Objects, passes: int | None) -> Tensor:
        """The (K, width) or (passes, K, width) features. What precedes a dropout runs once."""
        points, features, seen = objects.points, objects.points, []
        if self.config.use_edges:
            edges = find_edges(points, objects.distinct, self.config.edges)
            features = torch.cat([points, edges], 2)
            maps = binary_maps(points, edges).contiguous(memory_format=torch.channels_last)
            seen.append(self.dense(self.cnn(maps).flatten(1), (passes or 1) > 1, passes))
        last = self.down(Level(points, features))[-1]
        shape = max_over(self.whole(torch.cat([last.points, last.features], 2)), 1)
        if self.config.view_filters:
            shape = torch.cat([shape, self.surroundings(objects)], 1)
        return torch.cat([shape.expand(passes, -1, -1) if passes else shape, *seen], -1)
