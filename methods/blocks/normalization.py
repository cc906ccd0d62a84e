"""Batch normalisation over rows of points."""

from torch import Tensor, nn
from torch.nn import functional


class PointNorm(nn.BatchNorm1d):
    """Takes (N, C) features. With fewer than two rows it uses its running statistics."""

    def forward(self, input: Tensor) -> Tensor:
        if len(input) > 1:
            return super().forward(input)
        return functional.batch_norm(
            input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )
