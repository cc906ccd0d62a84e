"""The sparse convolution: gather rows by a kernel map (an index table), then multiply.

Tangent convolutions, sparse voxel convolutions and dense layers over sparse grids differ only
in their kernel maps.
"""

from typing import Any

import torch
from torch import Tensor

from bench.geometry import dispatch, table_conv_torch
from bench.geometry.cpu import table_conv as table_conv_cpu
from bench.geometry.dispatch import Operator
from bench.geometry.flops import counted_as


def table_conv(features: Tensor, table: Tensor, weight: Tensor) -> Tensor:
    """Returns the (M, D) `out[m] = Σₖ features[table[m, k]] @ weight[k]`; −1 adds nothing.

    `features` is (N, C) and `weight` (K, C, D), for a kernel volume of K. `table` is the (M, K)
    kernel map, with entries below N. Differentiable in `features` and `weight`. Sums are float32;
    on CUDA the products follow autocast.
    """
    if weight.shape[:2] != (table.shape[1], features.shape[1]):
        raise ValueError(
            f"weight {tuple(weight.shape)} does not fit a kernel volume of {table.shape[1]} "
            f"and {features.shape[1]} channels"
        )
    dtype = torch.float32
    if dispatch.on_cuda(features):
        mixed = torch.is_autocast_enabled("cuda")
        asked = torch.get_autocast_dtype("cuda") if mixed else features.dtype
        dtype = asked if asked in (torch.bfloat16, torch.float16) else dtype
    features, weight = features.to(dtype).contiguous(), weight.to(dtype).contiguous()
    with counted_as(lambda: 2 * int((table >= 0).sum()) * weight[0].numel()):
        return _TableConv.apply(features, table.int().contiguous(), weight)


def _operator(name: str) -> Operator:
    host, fallback = getattr(table_conv_cpu, name), getattr(table_conv_torch, name)
    return Operator("table_conv", host, f"table_conv:{name}", fallback)


_forward, _feature_gradient, _weight_gradient = map(
    _operator, ("forward", "feature_gradient", "weight_gradient")
)


class _TableConv(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, kernel_map: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(features, kernel_map, weight)
        return _forward(features, kernel_map, weight)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor | None]:
        (features, kernel_map, weight), gradient = context.saved_tensors, gradient.contiguous()
        for_features, _, for_weight = context.needs_input_grad
        rows = len(features)
        inputs = _feature_gradient(gradient, kernel_map, weight, rows) if for_features else None
        weights = _weight_gradient(gradient, kernel_map, features) if for_weight else None
        return inputs, None, weights
