"""The table convolution as a layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.table_conv import table_conv


class SparseConv(nn.Module):
    """`filled` is how many taps of a row usually hold a point, which scales the first weights."""

    def __init__(self, kernel_volume: int, inputs: int, outputs: int, filled: int = 0) -> None:
        super().__init__()
        deviation = (2 / max(1, (filled or kernel_volume) * inputs)) ** 0.5
        self.weight = nn.Parameter(torch.randn(kernel_volume, inputs, outputs) * deviation)

    def forward(self, features: Tensor, kernel_map: Tensor) -> Tensor:
        return table_conv(features, kernel_map, self.weight)


class PointNorm(nn.BatchNorm1d):
    """Takes (N, C) features. With fewer than two rows it uses its running statistics."""

    def forward(self, input: Tensor) -> Tensor:
        if len(input) > 1:
            return super().forward(input)
        return functional.batch_norm(
            input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )
