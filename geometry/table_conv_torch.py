"""The sparse convolution as torch's gather and matmul, for a GPU on which its kernels fail."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

_GATHERED_AT_ONCE = 2**26


def forward(features: Tensor, kernel_map: Tensor, weight: Tensor) -> Tensor:
    return torch.cat([rows @ weight.flatten(0, 1) for rows in _gathered(features, kernel_map)])


def feature_gradient(gradient: Tensor, kernel_map: Tensor, weight: Tensor, rows: int) -> Tensor:
    sums = gradient.new_zeros((rows + 1, weight.shape[1]), dtype=torch.float32)
    at_once = _rows_at_once(kernel_map, weight.shape[1])
    for entries, own in zip(kernel_map.split(at_once), gradient.split(at_once), strict=True):
        terms = (own @ weight.flatten(0, 1).T).view(entries.numel(), weight.shape[1])
        sums.index_add_(0, entries.flatten() + 1, terms.float())
    return sums[1:].to(weight.dtype)


def weight_gradient(gradient: Tensor, kernel_map: Tensor, features: Tensor) -> Tensor:
    shape = kernel_map.shape[1], features.shape[1], gradient.shape[1]
    sums = gradient.new_zeros(shape, dtype=torch.float32)
    parts = gradient.split(_rows_at_once(kernel_map, features.shape[1]))
    for rows, own in zip(_gathered(features, kernel_map), parts, strict=True):
        sums += (rows.T @ own).view(shape)
    return sums.to(features.dtype)


def _gathered(features: Tensor, kernel_map: Tensor) -> Iterator[Tensor]:
    """Yields the (m, kernel volume × channels) inputs of one run of rows after another."""
    padded = functional.pad(features, (0, 0, 1, 0))
    for entries in kernel_map.split(_rows_at_once(kernel_map, features.shape[1])):
        yield padded[entries + 1].flatten(1)


def _rows_at_once(kernel_map: Tensor, channels: int) -> int:
    return max(1, _GATHERED_AT_ONCE // max(1, kernel_map.shape[1] * channels))
