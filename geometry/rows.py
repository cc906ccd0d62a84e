"""Taking and counting rows by index, with exact sums and without waiting for a GPU."""

from typing import Any

import torch
from torch import Tensor


def summable(values: Tensor) -> Tensor:
    """Returns `values` in at least float32, since a GPU rounds a scattered sum after every term."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def take_rows(values: Tensor, rows: Tensor) -> Tensor:
    """`values[rows]`, whose gradient is summed in float32 even if they are in half precision."""
    if values.requires_grad and values.element_size() < 4:
        return _TakeRows.apply(values, rows)
    return values.index_select(0, rows)


def count_each(indices: Tensor, size: int) -> Tensor:
    """The (size,) count of each index, as from `bincount`, which waits twice for a GPU."""
    if not indices.is_cuda:
        return indices.bincount(minlength=size)
    counts = indices.new_zeros(size, dtype=torch.int64)
    return counts.index_add_(0, indices, counts.new_ones(1).expand(len(indices)))


def repeat_each(counts: Tensor, total: int) -> Tensor:
    """Repeats each index k `counts[k]` times. Knowing their `total` saves the wait for a GPU."""
    if not counts.is_cuda:
        return torch.repeat_interleave(counts)
    places = torch.arange(total, device=counts.device)
    return torch.searchsorted(counts.cumsum(0), places, right=True)


class _TakeRows(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(rows)
        context.shape = values.shape
        return values.index_select(0, rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        [rows], sums = context.saved_tensors, gradient.new_zeros(context.shape, dtype=torch.float32)
        return sums.index_add_(0, rows, gradient.float()).to(gradient.dtype), None
