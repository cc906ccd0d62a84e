"""Blocks of tangent convolutions with average pooling between them (thesis, Figures 8 and 10)."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.tangent import PIXELS, TangentImages, tangent_images
from bench.geometry.voxels import Voxels, voxel_pyramid
from bench.methods.blocks.normalization import PointNorm
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.blocks.table_conv import TableConv
from bench.settings import setting

LEAKY_SLOPE = 0.2


@dataclass(frozen=True)
class Signals:
    depth: bool = setting(True, "Each pixel's distance from the tangent plane.")
    height: bool = setting(True, "Height above the floor.")
    normal: bool = setting(True, "The tangent plane's normal.")
    color: bool = setting(True, "Colour. A scene without it counts as grey.")

    def __post_init__(self) -> None:
        if not (self.depth or self.height or self.normal or self.color):
            raise ValueError("keep at least one signal on")


@dataclass(frozen=True)
class EncoderConfig:
    voxel_size: float = setting(0.05, "The first scale, in metres. Each next one doubles.", 0.01, 1)
    widths: tuple[tuple[int, ...], ...] = setting(
        ((32, 32), (64, 64), (128, 64)), "For each scale, the width of each convolution.", 1, 2048
    )
    frames: Literal["eigenvectors", "upright"] = setting(
        "eigenvectors", "Whether a tangent image's axes come from its points or from gravity."
    )
    depth_limit: float = setting(0.1, "Depth is clipped to this many metres, either way.", 1e-3)
    geometry_at_every_scale: bool = setting(
        False, "Feed depth and normals to each scale, with the depth limit doubling."
    )
    batch_norm: bool = setting(False, "Normalise after each convolution.")
    residual: bool = setting(False, "Add a convolution's input to its output if widths agree.")

    def __post_init__(self) -> None:
        if not (self.widths and all(self.widths) and len(self.widths) <= 8):
            raise ValueError("widths needs one to eight scales, each with a convolution")


class TangentConv(nn.Module):
    """Depth belongs to a pixel and not to a point, so it has weights of its own."""

    def __init__(self, inputs: int, outputs: int, config: EncoderConfig, depth: bool) -> None:
        super().__init__()
        self.conv = TableConv(PIXELS, inputs, outputs)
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


class Encoder(nn.Module):
    def __init__(self, config: EncoderConfig, signals: Signals) -> None:
        super().__init__()
        self.config, self.signals = config, signals
        self.width = signals.height + 3 * signals.color
        self.blocks = nn.ModuleList()
        for scale, widths in enumerate(config.widths):
            fed = self._is_fed(scale)
            steps = pairwise([self.width + 3 * (fed and signals.normal), *widths])
            self.blocks.append(
                nn.ModuleList(
                    TangentConv(*step, config, depth=fed and signals.depth and k == 0)
                    for k, step in enumerate(steps)
                )
            )
            self.width = widths[-1]

    def forward(self, surfaces: Surfaces) -> tuple[Voxels, Tensor]:
        """The last scale's voxels and their (M, width) features."""
        config, signals = self.config, self.signals
        pyramid = voxel_pyramid(surfaces.clouds, config.voxel_size, len(self.blocks))
        features = surfaces.signals[:, 1 - signals.height : 1 + 3 * signals.color].contiguous()
        for scale, (voxels, block) in enumerate(zip(pyramid, self.blocks, strict=True)):
            features = voxels.pool(features)
            images = tangent_images(voxels, config.frames == "upright")
            if signals.normal and self._is_fed(scale):
                features = torch.cat([features, images.normals], 1)
            for conv in block.children():
                features = conv(features, images, config.depth_limit * 2**scale)
        return pyramid[-1], features

    def _is_fed(self, scale: int) -> bool:
        return scale == 0 or self.config.geometry_at_every_scale
