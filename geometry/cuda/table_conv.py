"""The sparse convolution on CUDA: gathering and multiplying in one kernel, on tensor cores."""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

_ROWS = 64
_MOST_SLABS = 64


def forward(features: Tensor, kernel_map: Tensor, weight: Tensor) -> Tensor:
    out = features.new_empty(len(kernel_map), weight.shape[2])
    layer = _layer(weight.shape, weight.dtype, summed="IN_BLOCK")
    grid = triton.cdiv(len(kernel_map), _ROWS), triton.cdiv(layer["OUT"], layer["OUT_BLOCK"])
    _forward[grid](features, kernel_map, weight, out, len(kernel_map), **layer)
    return out


def feature_gradient(gradient: Tensor, kernel_map: Tensor, weight: Tensor, rows: int) -> Tensor:
    out = gradient.new_zeros((rows, weight.shape[1]), dtype=torch.float32)
    layer = _layer(weight.shape, weight.dtype, summed="OUT_BLOCK")
    tiles = triton.cdiv(len(kernel_map), _ROWS), triton.cdiv(layer["IN"], layer["IN_BLOCK"])
    grid = *tiles, layer["KERNEL_VOLUME"]
    _feature_gradient[grid](gradient, kernel_map, weight, out, len(kernel_map), **layer)
    return out.to(weight.dtype)


def weight_gradient(gradient: Tensor, kernel_map: Tensor, features: Tensor) -> Tensor:
    shape = kernel_map.shape[1], features.shape[1], gradient.shape[1]
    layer = _layer(shape, features.dtype, summed="ROWS")
    slabs = min(max(1, len(kernel_map) // (16 * _ROWS)), _MOST_SLABS)
    sums = gradient.new_empty((slabs, *shape), dtype=torch.float32)
    tiles = triton.cdiv(shape[1], layer["IN_BLOCK"]) * triton.cdiv(shape[2], layer["OUT_BLOCK"])
    grid = tiles, slabs, shape[0]
    _weight_gradient[grid](gradient, kernel_map, features, sums, len(kernel_map), **layer)
    return sums.sum(0).to(features.dtype)


def _layer(shape: Sequence[int], dtype: torch.dtype, summed: str) -> dict[str, Any]:
    """A kernel's constants. `summed` names the block that its products sum over."""
    kernel_volume, channels_in, channels_out = shape
    blocks = {"ROWS": _ROWS, "IN_BLOCK": _block(channels_in), "OUT_BLOCK": _block(channels_out)}
    warps = 8 if max(channels_in, channels_out) > 32 else 4
    if dtype == torch.float32:
        # Each operand is held in two parts, and any more of them would not fit the registers.
        blocks[summed] = 16 if channels_in % 32 or channels_out % 32 else 32
    # Three TF32 passes give float32's accuracy, but ROCm has none. Half precision ignores this.
    precision = "ieee" if torch.version.hip else "tf32x3"
    sizes = {"KERNEL_VOLUME": kernel_volume, "IN": channels_in, "OUT": channels_out}
    return {**sizes, **blocks, "PRECISION": precision, "num_warps": warps}


def _block(channels: int) -> int:
    return min(max(16, triton.next_power_of_2(channels)), 64)


@triton.jit
def _tile(matrix: tensor, rows: tensor, columns: tensor, WIDTH: tl.constexpr) -> tensor:
    """Addresses of a tile, and which of them exist. A row of −1 does not."""
    exists = (rows >= 0)[:, None] & (columns < WIDTH)[None, :]
    return matrix + rows[:, None].to(tl.int64) * WIDTH + columns[None, :], exists


@triton.jit
def _load(matrix: tensor, rows: tensor, columns: tensor, WIDTH: tl.constexpr) -> tensor:
    addresses, exists = _tile(matrix, rows, columns, WIDTH)
    return tl.load(addresses, exists, 0.0)


@triton.jit
def _span(first: tensor, end: tensor, LENGTH: tl.constexpr) -> tensor:
    indices = first + tl.arange(0, LENGTH)
    return tl.where(indices < end, indices, -1)


@triton.jit
def _entries(
    kernel_map: tensor, rows: tensor, offset: tensor, KERNEL_VOLUME: tl.constexpr
) -> tensor:
    return tl.load(kernel_map + rows.to(tl.int64) * KERNEL_VOLUME + offset, rows >= 0, -1)


@triton.jit(do_not_specialize=["count"])
def _forward(
    features: tensor, kernel_map: tensor, weight: tensor, out: tensor, count: int,
    KERNEL_VOLUME: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr, ROWS: tl.constexpr,
    IN_BLOCK: tl.constexpr, OUT_BLOCK: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    rows = _span(tl.program_id(0) * ROWS, count, ROWS)
    outputs = tl.program_id(1) * OUT_BLOCK + tl.arange(0, OUT_BLOCK)
    total = tl.zeros((ROWS, OUT_BLOCK), tl.float32)
    for offset in range(KERNEL_VOLUME):
        entries = _entries(kernel_map, rows, offset, KERNEL_VOLUME)
        for first in range(0, IN, IN_BLOCK):
            left = _load(features, entries, first + tl.arange(0, IN_BLOCK), IN)
            right = _load(weight + offset * IN * OUT, _span(first, IN, IN_BLOCK), outputs, OUT)
            total = tl.dot(left, right, total, input_precision=PRECISION)
    addresses, exists = _tile(out, rows, outputs, OUT)
    tl.store(addresses, total, exists)


@triton.jit(do_not_specialize=["count"])
def _feature_gradient(
    gradient: tensor, kernel_map: tensor, weight: tensor, out: tensor, count: int,
    KERNEL_VOLUME: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr, ROWS: tl.constexpr,
    IN_BLOCK: tl.constexpr, OUT_BLOCK: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    rows, offset = _span(tl.program_id(0) * ROWS, count, ROWS), tl.program_id(2)
    first_input = tl.program_id(1) * IN_BLOCK
    total = tl.zeros((ROWS, IN_BLOCK), tl.float32)
    for first in range(0, OUT, OUT_BLOCK):
        outputs = first + tl.arange(0, OUT_BLOCK)
        left = _load(gradient, rows, outputs, OUT)
        right = _load(weight + offset * IN * OUT, _span(first_input, IN, IN_BLOCK), outputs, OUT)
        total = tl.dot(left, tl.trans(right), total, input_precision=PRECISION)
    inputs = first_input + tl.arange(0, IN_BLOCK)
    addresses, exists = _tile(out, _entries(kernel_map, rows, offset, KERNEL_VOLUME), inputs, IN)
    tl.atomic_add(addresses, total, exists, sem="relaxed")


@triton.jit(do_not_specialize=["count"])
def _weight_gradient(
    gradient: tensor, kernel_map: tensor, features: tensor, sums: tensor, count: int,
    KERNEL_VOLUME: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr, ROWS: tl.constexpr,
    IN_BLOCK: tl.constexpr, OUT_BLOCK: tl.constexpr, PRECISION: tl.constexpr,
) -> None:  # fmt: skip
    tile, slab, offset = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    first_input = tile // tl.cdiv(OUT, OUT_BLOCK) * IN_BLOCK
    inputs = first_input + tl.arange(0, IN_BLOCK)
    outputs = tile % tl.cdiv(OUT, OUT_BLOCK) * OUT_BLOCK + tl.arange(0, OUT_BLOCK)
    total = tl.zeros((IN_BLOCK, OUT_BLOCK), tl.float32)
    for first in range(slab * ROWS, count, tl.num_programs(1) * ROWS):
        rows = _span(first, count, ROWS)
        left = _load(features, _entries(kernel_map, rows, offset, KERNEL_VOLUME), inputs, IN)
        right = _load(gradient, rows, outputs, OUT)
        total = tl.dot(tl.trans(left), right, total, input_precision=PRECISION)
    own = sums + (slab * KERNEL_VOLUME + offset).to(tl.int64) * IN * OUT
    addresses, exists = _tile(own, _span(first_input, IN, IN_BLOCK), outputs, OUT)
    tl.store(addresses, total, exists)
