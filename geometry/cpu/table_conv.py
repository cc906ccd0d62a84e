"""The table convolution on the CPU.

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


def forward(features: Tensor, kernel_map: Tensor, weight: Tensor) -> Tensor:
    return _multiply(features, kernel_map, weight, len(kernel_map), transposed=False)


def feature_gradient(gradient: Tensor, kernel_map: Tensor, weight: Tensor, rows: int) -> Tensor:
    return _multiply(gradient, kernel_map, weight.mT, rows, transposed=True)


def weight_gradient(gradient: Tensor, kernel_map: Tensor, features: Tensor) -> Tensor:
    padded = _padded(gradient)
    out = features.new_zeros(kernel_map.shape[1], features.shape[1], padded.shape[1])
    _correlate(
        features.detach().numpy(), kernel_map.numpy(), padded, out.numpy(), get_num_threads()
    )
    return out[..., : gradient.shape[1]].contiguous()


def _multiply(
    source: Tensor, kernel_map: Tensor, weight: Tensor, rows: int, transposed: bool
) -> Tensor:
    if len(kernel_map) and not transposed and kernel_map.max() >= len(source):
        raise IndexError(f"the table points past the {len(source)} rows of the features")
    padded = _padded(weight)
    out = source.new_zeros(rows, padded.shape[2])
    arrays = source.detach().numpy(), kernel_map.numpy(), padded, out.numpy()
    _convolve(*arrays, transposed, get_num_threads())
    return out if out.shape[1] == weight.shape[2] else out[:, : weight.shape[2]].contiguous()


def _padded(matrix: Tensor) -> np.ndarray:
    missing = -matrix.shape[-1] % WIDTH
    return (
        (functional.pad(matrix, (0, missing)) if missing else matrix).detach().contiguous().numpy()
    )


@parallel_kernel
def _convolve(
    source: np.ndarray,
    kernel_map: np.ndarray,
    weight: np.ndarray,
    out: np.ndarray,
    transposed: bool,
    threads: int,
) -> None:
    for thread in prange(threads):
        low, high = len(out) * thread // threads, len(out) * (thread + 1) // threads
        _convolve_rows(source, kernel_map, weight, out, transposed, low, high)


@kernel
def _convolve_rows(
    source: np.ndarray,
    kernel_map: np.ndarray,
    weight: np.ndarray,
    out: np.ndarray,
    transposed: bool,
    low: int,
    high: int,
) -> None:
    """Fills `out[low:high]`. Transposed, the table's entries name the rows of `out`."""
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
def _correlate(
    features: np.ndarray,
    kernel_map: np.ndarray,
    gradient: np.ndarray,
    out: np.ndarray,
    threads: int,
) -> None:
    rows = out.shape[0] * out.shape[1]
    for thread in prange(threads):
        low, high = rows * thread // threads, rows * (thread + 1) // threads
        _correlate_rows(features, kernel_map, gradient, out, low, high)


@kernel
def _correlate_rows(
    features: np.ndarray,
    kernel_map: np.ndarray,
    gradient: np.ndarray,
    out: np.ndarray,
    low: int,
    high: int,
) -> None:
    """Fills the rows `low` to `high` of `out`, counted over its taps and channels."""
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
