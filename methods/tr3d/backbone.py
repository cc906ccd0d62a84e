"""The sparse ResNet."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from bench.geometry.sparse import CENTRE_OFFSET, KERNEL_VOLUME, LARGEST_STRIDE, Sites
from bench.geometry.voxels import voxelize
from bench.methods.blocks.layers import PointNorm, SparseConv
from bench.methods.blocks.surfaces import Surfaces
from bench.settings import setting


@dataclass(frozen=True)
class BackboneConfig:
    voxel_size: float = setting(
        0.01, "The side of an input voxel, in metres.", 1e-3, 1, affects="weights"
    )
    geometry: bool = setting(False, "Beside colour, a voxel has its height and its points' offset.")
    stem_width: int = setting(64, "The width of the first convolution, of stride 2.", 1, 1024)
    stem_blocks: int = setting(0, "How many BasicBlocks follow the first convolution.", 0, 64)
    stem_pool: bool = setting(True, "End the stem with a max pool of stride 2.", affects="weights")
    widths: tuple[int, ...] = setting((64, 128, 128, 128), "Each stage's width.", 1, 1024)
    blocks: tuple[int, ...] = setting((3, 4, 6, 3), "BasicBlocks in each stage of stride 2.", 1, 64)
    voxel_color: Literal["mean", "first"] = setting(
        "mean",
        "A voxel has the mean colour of its points, or that of one.",
        since=3,
        affects="weights",
    )

    def __post_init__(self) -> None:
        if len(self.widths) != len(self.blocks):
            raise ValueError("widths and blocks need one entry for each stage")
        if 4 << len(self.widths) > LARGEST_STRIDE:
            raise ValueError("there can be at most 8 stages")


@dataclass(frozen=True, eq=False)
class Level:
    sites: Sites
    features: Tensor


class NormedConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel_volume: int = KERNEL_VOLUME) -> None:
        super().__init__()
        self.conv, self.norm = SparseConv(kernel_volume, inputs, outputs), PointNorm(outputs)

    def forward(self, features: Tensor, kernel_map: Tensor) -> Tensor:
        return self.norm(self.conv(features, kernel_map))


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, strided: bool = False) -> None:
        super().__init__()
        self.first, self.second = NormedConv(inputs, outputs), NormedConv(outputs, outputs)
        self.shortcut = NormedConv(inputs, outputs, kernel_volume=1) if strided else None

    def forward(self, level: Level) -> Level:
        sites, skipped = level.sites, level.features
        if self.shortcut is None:
            kernel_map = sites.neighbours
        else:
            sites, _ = sites.coarser()
            kernel_map = sites.table_from(level.sites)
            skipped = self.shortcut(skipped, kernel_map[:, CENTRE_OFFSET, None])
        hidden = self.first(level.features, kernel_map).relu_()
        return Level(sites, self.second(hidden, sites.neighbours).add_(skipped).relu_())


class Backbone(nn.Module):
    def __init__(self, config: BackboneConfig) -> None:
        super().__init__()
        self.config, width = config, config.stem_width
        self.stem = NormedConv(8 if config.geometry else 3, width)
        self.stem_blocks, self.stages = _blocks(width, config.stem_blocks), nn.ModuleList()
        for outputs, count in zip(config.widths, config.blocks, strict=True):
            first = BasicBlock(width, outputs, strided=True)
            self.stages.append(nn.Sequential(first, *_blocks(outputs, count - 1)))
            width = outputs

    def forward(self, surfaces: Surfaces) -> list[Level]:
        """Returns the output of each stage, finest first."""
        voxels = self._voxels(surfaces)
        sites, _ = voxels.sites.coarser()
        features = self.stem(voxels.features, sites.table_from(voxels.sites)).relu_()
        level = self.stem_blocks(Level(sites, features))
        levels = [_max_pooled(level) if self.config.stem_pool else level]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]

    def _voxels(self, surfaces: Surfaces) -> Level:
        voxels = voxelize(surfaces.clouds, self.config.voxel_size)
        if self.config.voxel_color == "mean":
            signals = voxels.pool(surfaces.signals)
        else:
            signals = surfaces.signals[voxels.children.firsts]
        if not self.config.geometry:
            # From 0 to 1, so that a grey voxel differs from an empty one.
            return Level(Sites.of(voxels), (signals[:, 1:] + 1) / 2)
        offsets = 2 * (voxels.clouds.points / voxels.size - voxels.coordinates) - 1
        occupied = torch.ones_like(signals[:, :1])
        return Level(Sites.of(voxels), torch.cat([signals, offsets, occupied], 1))


def _blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(BasicBlock(width, width) for _ in range(count)))


def _max_pooled(level: Level) -> Level:
    """Max pooling with stride 2. The features must not be negative."""
    (sites, parents), features = level.sites.coarser(), level.features
    zeros = features.new_zeros(len(sites), features.shape[1])
    rows = parents[:, None].expand_as(features)
    return Level(sites, zeros.scatter_reduce(0, rows, features, "amax"))
