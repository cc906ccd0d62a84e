"""PointNet++ (Qi et al. 2017) on batches of clouds of one size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.knn import interpolate, rows_in_batch
from bench.geometry.rows import take_rows
from bench.geometry.sampling import ball_query, farthest_points
from bench.methods.blocks.layers import PointNorm
from bench.settings import setting

_CACHED_ROWS = 8192


@dataclass(frozen=True)
class SetAbstractionConfig:
    centres: tuple[int, ...] = setting(
        (1024, 256, 64, 16), "Points left at each level.", 1, 2**16, affects="weights"
    )
    radii: tuple[float, ...] = setting(
        (0.1, 0.2, 0.4, 0.8), "Each level's ball radius, m.", 1e-3, affects="weights"
    )
    neighbours: tuple[int, ...] = setting(
        (32, 32, 32, 32), "Points in each ball.", 1, 1024, affects="weights"
    )
    widths: tuple[tuple[int, ...], ...] = setting(
        ((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)), "MLP widths.", 1, 4096
    )

    def __post_init__(self) -> None:
        lengths = set(map(len, (self.centres, self.radii, self.neighbours, self.widths)))
        if len(lengths) > 1 or not (self.widths and all(self.widths)):
            raise ValueError("centres, radii, neighbours and widths need one entry for each level")


@dataclass(frozen=True, eq=False)
class Level:
    points: Tensor
    """(B, N, 3) the points of one level of the network."""
    features: Tensor
    """(B, N, C) their features."""


class RowLinear(nn.Linear):
    """A bias-free linear layer on (N, C) rows. On the CPU, a 1×1 convolution is twice as fast."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or not input.numel():
            return super().forward(input)
        image = input.contiguous()[None, :, None].permute(0, 3, 1, 2)
        product = functional.conv2d(image, self.weight[..., None, None])
        return product.permute(0, 2, 3, 1).reshape(len(input), -1)


class SharedMLP(nn.Sequential):
    """Linear, batch norm and ReLU for each width after the first, on the last axis."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        for inputs, outputs in pairwise(widths):
            self.extend(nn.Sequential(RowLinear(inputs, outputs), *_activation(outputs)))

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).unflatten(0, input.shape[:-1])


class SetAbstraction(nn.Module):
    def __init__(self, inputs: int, config: SetAbstractionConfig, level: int) -> None:
        super().__init__()
        self.centres, self.radius = config.centres[level], config.radii[level]
        self.neighbours, widths = config.neighbours[level], config.widths[level]
        # The first layer is linear, so its feature part can run once a point, before grouping.
        self.from_features = nn.Linear(inputs, widths[0], bias=False)
        self.from_offsets = nn.Linear(3, widths[0], bias=False)
        self.mlp = nn.Sequential(*_activation(widths[0]), SharedMLP(widths))

    def forward(self, level: Level, chosen: Tensor | None = None) -> Level:
        """Pools a ball around each of the (B, M) `chosen` points, by default the farthest ones."""
        points = level.points
        if chosen is None:
            chosen = farthest_points(points, self.centres)
        centres = points.gather(1, chosen[..., None].expand(-1, -1, 3))
        groups = ball_query(points, centres, self.radius, self.neighbours)
        rows = rows_in_batch(groups, points.shape[1]).flatten(0, 1)
        sources = Level(points.flatten(0, 1), self.from_features(level.features).flatten(0, 1))
        # Batch norm learns from all balls at once. Otherwise a few at a time stay in the cache.
        at_once = len(rows) if self.training or points.is_cuda else _CACHED_ROWS // self.neighbours
        parts = zip(rows.split(at_once), centres.flatten(0, 1).split(at_once), strict=True)
        pooled = torch.cat([self._pool(sources, *part) for part in parts])
        return Level(centres, pooled.unflatten(0, groups.shape[:2]))

    def _pool(self, sources: Level, rows: Tensor, centres: Tensor) -> Tensor:
        members = sources.points.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        offsets = ((members - centres[:, None]) / self.radius).flatten(0, 1)
        features = take_rows(sources.features, rows.flatten()).add_(self.from_offsets(offsets))
        *first, shared = self.mlp
        *layers, relu = *first, *shared.children()
        for layer in layers:
            features = layer(features)
        # The last ReLU gives the same after the maximum, where there is far less to do.
        return relu(max_over(features.unflatten(0, rows.shape), 1))


class SetAbstractionStack(nn.ModuleList):
    """Set-abstraction layers, one after another."""

    def __init__(self, inputs: int, config: SetAbstractionConfig) -> None:
        self.config = config
        self.widths = [inputs, *(widths[-1] for widths in config.widths)]
        super().__init__(
            SetAbstraction(width, config, k) for k, width in enumerate(self.widths[:-1])
        )

    def forward(self, level: Level, chosen: Tensor | None = None) -> list[Level]:
        """Returns the input and each level. `chosen` are the first level's centres, if known."""
        first, *later = self
        levels = [level, first(level, chosen)]
        for layer, count in zip(later, self.config.centres[1:], strict=True):
            # Centres come in the order of their sampling, so the farthest of them are the first.
            clouds, available, _ = levels[-1].points.shape
            prefix = torch.arange(count, device=level.points.device)
            levels.append(layer(levels[-1], (prefix * (prefix < available)).expand(clouds, -1)))
        return levels


class FeaturePropagation(nn.ModuleList):
    """Feature-propagation layers, which each go back up one level.

    With `offsets`, a point also learns where it lies from the points that feed it. Those
    count by the inverse of their distance to the `power`.
    """

    def __init__(
        self,
        down: SetAbstractionStack,
        widths: Sequence[Sequence[int]],
        offsets: bool,
        power: int = 2,
    ) -> None:
        coarser, more = [down.widths[-1], *(each[-1] for each in widths)], 3 * offsets
        steps = zip(coarser, reversed(down.widths[:-1]), widths, strict=False)
        super().__init__(SharedMLP([coarse + skip + more, *own]) for coarse, skip, own in steps)
        self.radii = down.config.radii if offsets else None
        self.interpolate = partial(interpolate, power=power)

    def forward(self, levels: Sequence[Level]) -> Level:
        coarse = levels[-1]
        for k, (mlp, fine) in enumerate(zip(self, reversed(levels[:-1]), strict=False), 1):
            if self.radii:
                sources = torch.cat([coarse.features.float(), coarse.points], 2)
                spread = self.interpolate(coarse.points, sources, fine.points)
                offsets = (fine.points - spread[..., -3:].detach()) * (4 / self.radii[-k])
                parts = [spread[..., :-3], offsets]
            else:
                parts = [self.interpolate(coarse.points, coarse.features, fine.points)]
            coarse = Level(fine.points, mlp(torch.cat([*parts, fine.features], 2)))
        return coarse


def kaiming_normal(module: nn.Module) -> None:
    """Draws its layers' weights anew. A set abstraction's first two count as one layer."""
    for layer in module.modules():
        if isinstance(layer, RowLinear):
            nn.init.kaiming_normal_(layer.weight)
        elif isinstance(layer, SetAbstraction):
            for part in layer.from_offsets, layer.from_features:
                nn.init.normal_(part.weight, std=(2 / (3 + layer.from_features.in_features)) ** 0.5)


def max_over(features: Tensor, axis: int) -> Tensor:
    # `max` keeps indices, which make its backward pass cheap and its forward pass slow.
    return features.max(axis).values if features.requires_grad else features.amax(axis)


def _activation(width: int) -> tuple[nn.Module, nn.Module]:
    return PointNorm(width), nn.ReLU(inplace=True)
