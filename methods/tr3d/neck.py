"""The neck, which goes back from the coarsest level to the ones that have a head."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import nn

from bench.geometry.sparse import CENTRE_OFFSET
from bench.methods.tr3d.backbone import Level, NormedConv
from bench.settings import setting


@dataclass(frozen=True)
class NeckConfig:
    steps: int = setting(2, "How many levels the neck upsamples, from the coarsest.", 1, 7)
    generative: bool = setting(
        True, "Each step also creates sites in empty space.", affects="weights"
    )
    heads: int = setting(
        2, "How many of the finest levels the head reads.", 1, 2, affects="weights"
    )
    width: int = setting(128, "The width of the features that the head reads.", 1, 1024)

    def __post_init__(self) -> None:
        if self.heads > self.steps:
            raise ValueError("there cannot be more heads than steps")


class UpBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, generative: bool) -> None:
        super().__init__()
        self.up, self.merge = NormedConv(inputs, outputs), NormedConv(outputs, outputs)
        self.generative = generative

    def forward(self, coarse: Level, fine: Level) -> Level:
        sites = coarse.sites.generated() if self.generative else fine.sites
        spread = self.up(coarse.features, sites.table_from(coarse.sites)).relu_()
        if self.generative:
            summed = spread.index_add(
                0, fine.sites.table_from(sites)[:, CENTRE_OFFSET], fine.features
            )
        else:
            summed = spread + fine.features
        return Level(sites, self.merge(summed, sites.neighbours).relu_())


class Neck(nn.Module):
    def __init__(self, config: NeckConfig, widths: Sequence[int]) -> None:
        super().__init__()
        back = widths[::-1][: config.steps + 1]
        self.steps = nn.ModuleList(
            UpBlock(back[k], back[k + 1], config.generative) for k in range(config.steps)
        )
        self.outputs = nn.ModuleList(
            NormedConv(width, config.width) for width in back[::-1][: config.heads]
        )

    def forward(self, levels: Sequence[Level]) -> list[Level]:
        """The levels for the head, finest first."""
        merged = [levels[-1]]
        for step, fine in zip(self.steps, reversed(levels[:-1]), strict=False):
            merged.insert(0, step(merged[0], fine))
        return [
            Level(level.sites, output(level.features, level.sites.neighbours).relu_())
            for output, level in zip(self.outputs, merged, strict=False)
        ]
