"""Copies between the host and a GPU that make the host wait as seldom as possible."""

from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def upload(values: ArrayLike, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """A copy of `values` on `device`. Unlike `torch.tensor`, it does not wait for a GPU's queue.

    A training batch's arrays are pinned already and are read later, so do not change them in place.
    """
    tensor = torch.as_tensor(np.require(values, requirements=["C", "W"]), dtype=dtype, device="cpu")
    if torch.device(device).type != "cuda":
        return tensor.to(device, copy=True)
    return (tensor.pin_memory() if can_pin() else tensor).to(device, non_blocking=True)


def upload_like(model: Tensor, values: ArrayLike) -> Tensor:
    """Does what `model.new_tensor(values)` does, without waiting for a GPU."""
    return upload(values, model.device, model.dtype)


def download(*tensors: Tensor) -> list[np.ndarray]:
    """Tensors of one device as NumPy arrays, after a single wait for all of them."""
    if not tensors[0].is_cuda:
        return [each.numpy(force=True) for each in tensors]
    copies = [each.detach().to("cpu", non_blocking=True) for each in tensors]
    torch.cuda.synchronize(tensors[0].device)
    # Results are kept for long, and pinned memory is scarce.
    return [each.numpy().copy() for each in copies]


@cache
def can_pin() -> bool:
    """Whether there is page-locked memory, which a GPU can read and write by itself."""
    try:
        return torch.empty(1, device="cpu").pin_memory().is_pinned()
    except RuntimeError:
        return False


def moved_to(device: torch.device | str, value: Any) -> Any:
    """`value` with each tensor in it, or in its tuples and dataclasses, on `device`."""
    if isinstance(value, Tensor):
        return value.to(device)
    if isinstance(value, tuple):
        return tuple(moved_to(device, each) for each in value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {each.name: moved_to(device, getattr(value, each.name)) for each in fields(value)}
        return replace(value, **parts)
    return value
