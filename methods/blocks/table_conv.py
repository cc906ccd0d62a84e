"""The table convolution as a layer."""

import torch
from torch import Tensor, nn

from bench.geometry.table_conv import table_conv


class TableConv(nn.Module):
    """`filled` is how many taps of a row usually hold a point, which scales the first weights."""

    def __init__(self, taps: int, inputs: int, outputs: int, filled: int | None = None) -> None:
        super().__init__()
        deviation = (2 / max(1, (filled or taps) * inputs)) ** 0.5
        self.weight = nn.Parameter(torch.randn(taps, inputs, outputs) * deviation)

    def forward(self, features: Tensor, table: Tensor) -> Tensor:
        return table_conv(features, table, self.weight)
