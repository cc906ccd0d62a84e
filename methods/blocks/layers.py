"""Convolution and batch normalisation on (N, C) rows of points or voxels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.table_conv import table_conv


class SparseConv(nn.Module):
    """A `table_conv` layer, initialised for `filled` non-empty offsets a row, by default all."""

    def __init__(self, kernel_volume: int, inputs: int, outputs: int, filled: int = 0) -> None:
        super().__init__()
        deviation = (2 / max(1, (filled or kernel_volume) * inputs)) ** 0.5
        self.weight = nn.Parameter(torch.randn(kernel_volume, inputs, outputs) * deviation)

    def forward(self, features: Tensor, kernel_map: Tensor) -> Tensor:
        return table_conv(features, kernel_map, self.weight)


class PointNorm(nn.BatchNorm1d):
    """Batch norm on (N, C) features. With fewer than two rows it uses its running statistics."""

    def forward(self, input: Tensor) -> Tensor:
        if len(input) > 1:
            return super().forward(input)
        return functional.batch_norm(
            input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )
