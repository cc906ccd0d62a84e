"""The thesis's baseline for the classifier: 3D convolutions on an occupancy grid (5.4.2)."""

from itertools import pairwise

from torch import Tensor, nn

from bench.geometry.clouds import Clouds
from bench.geometry.voxels import grid_coordinates
from bench.methods.blocks.tangent_encoder import LEAKY_SLOPE, EncoderConfig


class OccupancyNetwork(nn.Module):
    """As many convolutions and poolings as the tangent encoder of `config`, then a dense layer."""

    def __init__(self, config: EncoderConfig, last_side: int, outputs: int) -> None:
        super().__init__()
        self.voxel_size, self.side = config.voxel_size, last_side * 2 ** (len(config.widths) - 1)
        self.layers, width = nn.Sequential(), 1
        for scale, widths in enumerate(config.widths):
            if scale:
                self.layers.append(nn.AvgPool3d(2))
            for step in pairwise([width, *widths]):
                conv = nn.Conv3d(*step, 3, padding=1)
                nn.init.kaiming_normal_(conv.weight, LEAKY_SLOPE)
                norm = nn.BatchNorm3d(step[1]) if config.batch_norm else nn.Identity()
                self.layers += nn.Sequential(conv, norm, nn.LeakyReLU(LEAKY_SLOPE, inplace=True))
            width = widths[-1]
        self.dense = nn.Linear(width * last_side**3, outputs)

    def forward(self, regions: Clouds) -> Tensor:
        """The (regions, outputs) features of aligned regions, which must lie within the grid."""
        grids = regions.points.new_zeros(regions.count, *[self.side] * 3, 1)
        x, y, z = grid_coordinates(regions.points, self.voxel_size).unbind(1)
        grids[regions.batch_index, x, y, z] = grids.new_ones(())
        return self.dense(self.layers(grids.movedim(4, 1)).flatten(1))
