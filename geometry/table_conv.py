"""The table convolution: gather rows by an index table, then multiply.

Tangent convolutions, sparse voxel convolutions and dense layers over sparse grids differ only
in their tables.
"""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from bench.geometry import dispatch, table_conv_cpu


def table_conv(features: Tensor, table: Tensor, weight: Tensor) -> Tensor:
    """`out[m] = Σₖ features[table[m, k]] @ weight[k]`, where an index of −1 adds nothing.

    `features` is (N, C), `table` (M, K) with entries below N, and `weight` (K, C, D).
    Differentiable in `features` and `weight`. Sums are float32; on CUDA the products follow
    autocast.
    """
    if weight.shape[:2] != (table.shape[1], features.shape[1]):
        raise ValueError(
            f"weight {tuple(weight.shape)} does not fit {table.shape[1]} taps "
            f"and {features.shape[1]} channels"
        )
    dtype = torch.float32
    if dispatch.on_cuda(features):
        mixed = torch.is_autocast_enabled("cuda")
        dtype = torch.get_autocast_dtype("cuda") if mixed else features.dtype
    return _TableConv.apply(
        features.to(dtype).contiguous(), table.int().contiguous(), weight.to(dtype).contiguous()
    )


def _backend(features: Tensor) -> ModuleType:
    if dispatch.on_cuda(features):
        from bench.geometry.cuda import table_conv as cuda

        return cuda
    return table_conv_cpu


class _TableConv(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, table: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(features, table, weight)
        return _backend(features).forward(features, table, weight)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        features, table, weight = context.saved_tensors
        backend, gradient = _backend(features), gradient.contiguous()
        for_features, _, for_weight = context.needs_input_grad
        return (
            backend.feature_gradient(gradient, table, weight, len(features))
            if for_features
            else None,
            None,
            backend.weight_gradient(gradient, table, features) if for_weight else None,
        )
