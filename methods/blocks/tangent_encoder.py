"""Blocks of tangent convolutions with average pooling between them (thesis, Figures 8 and 10)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.rows import take_rows
from bench.geometry.tangent import PIXELS, TangentImages, tangent_images
from bench.geometry.transfers import upload
from bench.geometry.voxels import Voxels, voxel_pyramid
from bench.methods.blocks.layers import PointNorm, SparseConv
from bench.methods.blocks.surfaces import Surfaces
from bench.settings import setting

LEAKY_SLOPE = 0.2


@dataclass(frozen=True)
class Signals:
    depth: bool = setting(True, "Each pixel's distance from the tangent plane.", affects="weights")
    height: bool = setting(True, "Height above the floor.", affects="weights")
    normal: bool = setting(True, "The tangent plane's normal.", affects="weights")
    color: bool = setting(True, "Colour. A scene without it counts as grey.", affects="weights")

    def __post_init__(self) -> None:
        if not (self.depth or self.height or self.normal or self.color):
            raise ValueError("keep at least one signal on")


@dataclass(frozen=True)
class EncoderConfig:
    voxel_size: float = setting(
        0.05, "The first scale's voxel, m. Each next one doubles.", 0.01, 1, affects="weights"
    )
    widths: tuple[tuple[int, ...], ...] = setting(
        ((32, 32), (64, 64), (128, 64)), "For each scale, the width of each convolution.", 1, 2048
    )
    frames: Literal["eigenvectors", "upright"] = setting(
        "eigenvectors",
        "Whether a tangent image's axes come from its points or from gravity.",
        affects="weights",
    )
    depth_limit: float = setting(
        0.1, "Depth is clipped to this many metres, either way.", 1e-3, affects="weights"
    )
    geometry_at_every_scale: bool = setting(
        False, "Feed depth and normals to each scale, with the depth limit doubling."
    )
    batch_norm: bool = setting(False, "Normalise after each convolution.")
    residual: bool = setting(
        False, "Add a convolution's input to its output if widths agree.", affects="weights"
    )
    decoder: tuple[int, ...] = setting(
        (), "The widths of a decoder, which goes back one scale for each.", 1, 2048, since=2
    )

    def __post_init__(self) -> None:
        if not (self.widths and all(self.widths) and len(self.widths) <= 8):
            raise ValueError("widths needs one to eight scales, each with a convolution")
        if len(self.decoder) >= len(self.widths):
            raise ValueError("decoder needs fewer entries than widths has scales")

    @property
    def stride(self) -> int:
        """The side of an output voxel, counted in voxels of the first scale."""
        return 2 ** (len(self.widths) - len(self.decoder) - 1)


class TangentConv(nn.Module):
    """A tangent convolution. Depth belongs to a pixel, not a point, so it has its own weights."""

    def __init__(self, inputs: int, outputs: int, config: EncoderConfig, depth: bool) -> None:
        super().__init__()
        self.conv = SparseConv(PIXELS, inputs, outputs)
        self.depth = nn.Linear(PIXELS, outputs, bias=False) if depth else None
        self.norm = PointNorm(outputs) if config.batch_norm else None
        self.bias = None if config.batch_norm else nn.Parameter(torch.zeros(outputs))
        self.residual = config.residual and inputs == outputs

    def forward(self, features: Tensor, images: TangentImages, depth_limit: float) -> Tensor:
        out = self.conv(features, images.table)
        if self.depth:
            out = out + self.depth((images.depth / depth_limit).clamp_(-1, 1))
        out = self.norm(out) if self.norm else out + self.bias
        return functional.leaky_relu_(out + features if self.residual else out, LEAKY_SLOPE)


@dataclass(frozen=True, eq=False)
class Encoded:
    inputs: Surfaces
    """The input points, with only the signals that are turned on."""
    pyramid: Sequence[Voxels]
    """The scales up to the one that the encoder ends on."""
    finest: Tensor
    """The features of the first scale's voxels."""
    features: Tensor
    """The features of the voxels of the scale that the encoder ends on."""

    @property
    def voxels(self) -> Voxels:
        return self.pyramid[-1]

    def voxel_of_points(self) -> Tensor:
        """For each input point, its row of `features`."""
        parents = [voxels.children.parents for voxels in self.pyramid]
        return reduce(lambda finer, coarser: coarser[finer], parents)


class Encoder(nn.Module):
    """A backbone of tangent convolutions. `extra` input signals follow height and colour."""

    def __init__(self, config: EncoderConfig, signals: Signals, extra: int = 0) -> None:
        super().__init__()
        self.config, self.signals = config, signals
        self.columns = [0] * signals.height + [1, 2, 3] * signals.color + [*range(4, 4 + extra)]
        self.width = len(self.columns)
        self.blocks, self.back = nn.ModuleList(), nn.ModuleList()
        for scale, widths in enumerate(config.widths):
            fed = self._is_fed(scale)
            block, depth = nn.ModuleList(), fed and signals.depth
            for step in pairwise([self.width + 3 * (fed and signals.normal), *widths]):
                block.append(TangentConv(*step, config, depth=depth and not block))
            self.blocks.append(block)
            self.width = widths[-1]
        for width, skipped in zip(config.decoder, config.widths[-2::-1], strict=False):
            self.back.append(TangentConv(self.width + skipped[-1], width, config, depth=False))
            self.width = width

    def forward(self, surfaces: Surfaces) -> tuple[Voxels, Tensor]:
        """The last scale's voxels and their (M, width) features."""
        encoded = self.encode(surfaces)
        return encoded.voxels, encoded.features

    def encode(self, surfaces: Surfaces) -> Encoded:
        columns = upload(self.columns, surfaces.signals.device, torch.int64)
        inputs = Surfaces(surfaces.clouds, surfaces.signals[:, columns])
        config, features, skips = self.config, inputs.signals, []
        pyramid = voxel_pyramid(surfaces.clouds, config.voxel_size, len(self.blocks))
        for scale, (voxels, block) in enumerate(zip(pyramid, self.blocks, strict=True)):
            features = voxels.pool(features)
            images = tangent_images(voxels, config.frames == "upright")
            if self.signals.normal and self._is_fed(scale):
                features = torch.cat([features, images.normals], 1)
            for conv in block.children():
                features = conv(features, images, config.depth_limit * 2**scale)
            skips.append((features, images))
        for conv, (skipped, images) in zip(self.back, skips[-2::-1], strict=False):
            spread = take_rows(features, pyramid.pop().children.parents)
            features = conv(torch.cat([spread, skipped], 1), images, config.depth_limit)
        return Encoded(inputs, pyramid, skips[0][0], features)

    def _is_fed(self, scale: int) -> bool:
        return scale == 0 or self.config.geometry_at_every_scale
