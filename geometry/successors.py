"""Finds the cells around each cell of a grid, from their ascending keys."""

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from bench.geometry import dispatch
from bench.geometry.dispatch import kernel, parallel_kernel

_ROWS_AT_ONCE = 512
_BEYOND = 2**63 - 1


def successors(source: Tensor, keys: Tensor, steps: Tensor) -> Tensor:
    """For M keys and S steps, the (M, S) int32 first row of `source` that is ≥ key + step."""
    if dispatch.on_cuda(keys):
        return torch.searchsorted(source, keys[:, None] + steps, out_int32=True)
    return _on_host(source, keys, steps, exact=False)


def rows_of(source: Tensor, keys: Tensor, steps: Tensor) -> Tensor:
    """The (M, S) int32 row of `source` that equals each key plus each step, or −1 if none does."""
    if dispatch.on_cuda(keys):
        rows, padded = successors(source, keys, steps), functional.pad(source, (0, 1), value=-1)
        return rows.masked_fill_(padded[rows] != keys[:, None] + steps, -1)
    return _on_host(source, keys, steps, exact=True)


def _on_host(source: Tensor, keys: Tensor, steps: Tensor, exact: bool) -> Tensor:
    rows = keys.new_empty(len(keys), len(steps), dtype=torch.int32)
    padded = np.append(source.numpy(), [_BEYOND] * 3)
    _merge(padded, keys.numpy(), steps.numpy(), exact, rows.numpy())
    return rows


@parallel_kernel
def _merge(
    source: np.ndarray, keys: np.ndarray, steps: np.ndarray, exact: bool, rows: np.ndarray
) -> None:
    for block in prange((len(keys) + _ROWS_AT_ONCE - 1) // _ROWS_AT_ONCE):
        part = slice(block * _ROWS_AT_ONCE, (block + 1) * _ROWS_AT_ONCE)
        _merge_rows(source, keys[part], steps, exact, rows[part])


@kernel
def _merge_rows(
    source: np.ndarray, keys: np.ndarray, steps: np.ndarray, exact: bool, rows: np.ndarray
) -> None:
    """Both lists ascend, so each step's place only moves on, and mostly by less than three."""
    places = np.searchsorted(source, keys[0] + steps).astype(np.uint64)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for row in range(len(keys)):
        for k in range(len(steps)):
            wanted, place = keys[row] + steps[k], places[k]
            while source[place + two] < wanted:
                place += three
            place += np.uint64(source[place] < wanted) + np.uint64(source[place + one] < wanted)
            places[k] = place
            rows[row, k] = np.int64(place) | -np.int64(exact & (source[place] != wanted))
