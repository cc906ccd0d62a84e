"""The mask branch: which of a region's points belong to its object (thesis, 6.2)."""

from torch import Tensor, nn

from bench.geometry.rows import take_rows
from bench.methods.blocks.layers import PointNorm
from bench.methods.blocks.tangent_encoder import Encoded, Encoder


class MaskBranch(nn.Module):
    """A point sees its own signals, its voxels of the first and the last scale, and its region."""

    def __init__(self, encoder: Encoder, region_width: int, width: int) -> None:
        super().__init__()
        widths = len(encoder.columns), encoder.config.widths[0][-1], encoder.width, region_width
        self.inputs = nn.ModuleList(nn.Linear(each, width, bias=False) for each in widths)
        self.layers = nn.Sequential(
            PointNorm(width),
            nn.ReLU(inplace=True),
            nn.Linear(width, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, 1),
        )

    def forward(self, encoded: Encoded, hidden: Tensor) -> Tensor:
        """A logit for each point of the regions."""
        own, *coarser = self.inputs
        sources = (
            (encoded.finest, encoded.pyramid[0].children.parents),
            (encoded.features, encoded.voxel_of_points()),
            (hidden, encoded.inputs.clouds.batch_index),
        )
        features = own(encoded.inputs.signals)
        for layer, (values, rows) in zip(coarser, sources, strict=True):
            features = features + take_rows(layer(values), rows)
        return self.layers(features)[:, 0].float()
