"""IoU with gradients, and the distance-IoU loss (Zheng et al. 2020)."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import torch
from torch import Tensor

from bench.geometry.iou import pair_iou

_TINY = 1e-12
_PRIMITIVES: dict[str, Callable[..., Tensor]] = {
    "min": torch.clamp_max,
    "max": torch.clamp_min,
    "abs": torch.abs,
    "cos": torch.cos,
    "sin": torch.sin,
    "where": torch.where,
}


def paired_iou(a: Tensor, b: Tensor, oriented: bool) -> Tensor:
    """The (K,) IoU of each of (K, 7) boxes with its partner. Unless `oriented`, yaws count as 0."""
    if oriented:
        # The formula's guards against division by zero need float64 in the backward pass.
        first, second = a.double().T, b.double().T
        return _in_torch(pair_iou)(*(second[:3] - first[:3]), *first[3:], *second[3:]).to(a.dtype)
    reach = (a[:, 3:6] + b[:, 3:6]) / 2 - (a[:, :3] - b[:, :3]).abs()
    shared = reach.minimum(a[:, 3:6].minimum(b[:, 3:6])).clamp(min=0).prod(1)
    return shared / (a[:, 3:6].prod(1) + b[:, 3:6].prod(1) - shared).clamp(min=_TINY)


def diou_loss(a: Tensor, b: Tensor, oriented: bool, offsets: Tensor | None = None) -> Tensor:
    """The (K,) losses 1 − IoU + d²/c², for the centres' distance d and the bounds' diagonal c.

    With (K, 3) `offsets`, d is their length instead.
    """
    apart = (a[:, :3] - b[:, :3]).abs()
    first, second = (extents(each) if oriented else each[:, 3:6] for each in (a, b))
    bounds = ((first + second) / 2 + apart).maximum(first.maximum(second))
    offsets = apart if offsets is None else offsets
    distance = offsets.square().sum(1) / bounds.square().sum(1).clamp(min=_TINY)
    return 1 - paired_iou(a, b, oriented) + distance


def extents(boxes: Tensor) -> Tensor:
    """The (K, 3) lengths that boxes cover along x, y and z."""
    sides, yaw = boxes[:, 3:5], boxes[:, 6:]
    return torch.cat([sides * yaw.cos().abs() + sides.flip(1) * yaw.sin().abs(), boxes[:, 5:6]], 1)


@cache
def _in_torch(formula: Any) -> Callable[..., Tensor]:
    """The source of a `dispatch.formula`, run on tensors."""
    code, known = formula.py_func.__code__, formula.py_func.__globals__
    return FunctionType(
        code, {name: _PRIMITIVES.get(name) or _in_torch(known[name]) for name in code.co_names}
    )
