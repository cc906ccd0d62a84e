"""The sparse convolution on the CPU.

Rows are taken in chunks that stay in cache, and empty entries cost no arithmetic. Each sum
belongs to one thread and is added in a fixed order, whatever the number of threads.
"""

import numpy as np
from numba import get_num_threads, prange
from torch import Tensor
from torch.nn import functional

from bench.geometry.cpu.indirect_gemm import WIDTH, add_product
from bench.geometry.dispatch import kernel, parallel_kernel

_CHUNK = 192

_Operands = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The rows that are read, the kernel map, the other factor, and the output."""


def forward(features: Tensor, kernel_map: Tensor, weight: Tensor) -> Tensor:
    return _multiply(features, kernel_map, weight, len(kernel_map), transposed=False)


def feature_gradient(gradient: Tensor, kernel_map: Tensor, weight: Tensor, rows: int) -> Tensor:
    return _multiply(gradient, kernel_map, weight.mT, rows, transposed=True)


def weight_gradient(gradient: Tensor, kernel_map: Tensor, features: Tensor) -> Tensor:
    padded = _padded(gradient)
    out = features.new_zeros(kernel_map.shape[1], features.shape[1], padded.shape[1])
    operands = features.detach().numpy(), kernel_map.numpy(), padded, out.numpy()
    _correlate(operands, get_num_threads())
    return out[..., : gradient.shape[1]].contiguous()


def _multiply(
    source: Tensor, kernel_map: Tensor, weight: Tensor, rows: int, transposed: bool
) -> Tensor:
    if len(kernel_map) and not transposed and kernel_map.max() >= len(source):
        raise IndexError(f"the kernel map points past the {len(source)} rows of the features")
    padded = _padded(weight)
    out = source.new_zeros(rows, padded.shape[2])
    operands = source.detach().numpy(), kernel_map.numpy(), padded, out.numpy()
    _convolve(operands, transposed, get_num_threads())
    return out if out.shape[1] == weight.shape[2] else out[:, : weight.shape[2]].contiguous()


def _padded(matrix: Tensor) -> np.ndarray:
    if missing := -matrix.shape[-1] % WIDTH:
        matrix = functional.pad(matrix, (0, missing))
    return matrix.detach().contiguous().numpy()


@parallel_kernel
def _convolve(operands: _Operands, transposed: bool, threads: int) -> None:
    rows = len(operands[3])
    for thread in prange(threads):
        low, high = rows * thread // threads, rows * (thread + 1) // threads
        _convolve_rows(operands, transposed, low, high)


@kernel
def _convolve_rows(operands: _Operands, transposed: bool, low: int, high: int) -> None:
    """Fills `out[low:high]`. If `transposed`, the kernel map's entries are rows of `out`."""
    source, kernel_map, weight, out = operands
    kernel_volume, channels, columns = weight.shape
    terms = np.arange(channels)
    weight_rows = terms * columns
    reads, writes = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.int64)
    first, last = (0, len(kernel_map)) if transposed else (low, high)
    for start in range(first, last, _CHUNK):
        for offset in range(kernel_volume):
            count = 0
            for row in range(start, min(start + _CHUNK, last)):
                entry = int(kernel_map[row, offset])
                read, write = (row, entry) if transposed else (entry, row)
                reads[count], writes[count] = read * channels, write * columns
                count += (entry >= 0) & (low <= write) & (write < high)
            add_product(
                out, writes[:count], source, reads, terms, weight[offset], weight_rows, columns
            )


@parallel_kernel
def _correlate(operands: _Operands, threads: int) -> None:
    rows = operands[3].shape[0] * operands[3].shape[1]
    for thread in prange(threads):
        low, high = rows * thread // threads, rows * (thread + 1) // threads
        _correlate_rows(operands, low, high)


@kernel
def _correlate_rows(operands: _Operands, low: int, high: int) -> None:
    """Fills the rows `low` to `high` of `out`, counted over its kernel offsets and channels."""
    features, kernel_map, gradient, out = operands
    _, channels, columns = out.shape
    own = np.arange(channels)
    out_rows = own * columns
    reads, gradients = np.empty(_CHUNK, np.int64), np.empty(_CHUNK, np.int64)
    for start in range(0, len(kernel_map), _CHUNK):
        for offset in range(low // channels, (high + channels - 1) // channels):
            count = 0
            for row in range(start, min(start + _CHUNK, len(kernel_map))):
                reads[count], gradients[count] = kernel_map[row, offset] * channels, row * columns
                count += kernel_map[row, offset] >= 0
            if count:
                part = slice(max(low - offset * channels, 0), high - offset * channels)
                add_product(
                    out[offset], out_rows[part], features, own[part], reads[:count],
                    gradient, gradients, columns,
                )  # fmt: skip
