"""The few nearest points at any distance, and interpolation from them."""

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from bench.geometry.cpu.z_order import z_order
from bench.geometry.dispatch import inlined, kernel, on_host, operator, parallel_kernel
from bench.geometry.rows import summable

_LEAF = 32
_QUERIES = 128
_NONE = 2**63 - 1


def k_nearest(points: Tensor, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """For (B, M, 3) queries, the (B, M, k) indices of the nearest of (B, N, 3) points.

    Also returns their squared distances. Nearest first; of equally near points, the first.
    The cost grows with k: for dozens, use `neighbours.nearest_neighbours`.
    """
    if not 0 < k <= points.shape[1]:
        raise ValueError(f"cannot take {k} of {points.shape[1]} points")
    keys = _nearest_keys(points, queries, k)
    return keys & 0xFFFFFFFF, (keys >> 32).int().view(torch.float32)


def interpolate(
    points: Tensor, features: Tensor, queries: Tensor, k: int = 3, power: int = 2
) -> Tensor:
    """(B, M, C) means of the k nearest points' (B, N, C) features, weighted by 1 / distance.

    `power`, 1 or 2, is that of the distance. Differentiable in the features.
    """
    indices, distances = k_nearest(points, queries, min(k, points.shape[1]))
    weights = 1 / ((distances if power == 2 else distances.sqrt()) + 1e-8)
    rows = rows_in_batch(indices, points.shape[1]).flatten(0, 1)
    wide = summable(features).flatten(0, 1)
    shares = (weights / weights.sum(2, keepdim=True)).to(wide.dtype).flatten(0, 1)
    means = functional.embedding_bag(rows, wide, mode="sum", per_sample_weights=shares)
    return means.unflatten(0, queries.shape[:2]).to(features.dtype)


def rows_in_batch(indices: Tensor, size: int) -> Tensor:
    """Turns (B, M, K) indices within clouds of `size` points into rows of the flattened batch."""
    return indices + size * torch.arange(len(indices), device=indices.device)[:, None, None]


@operator("k_nearest", cuda="knn:nearest_keys")
def _nearest_keys(points: Tensor, queries: Tensor, k: int) -> Tensor:
    """A key is a squared distance's bits above an index, so keys order as the result must."""
    keys = np.empty((*queries.shape[:2], k), np.int64)
    clouds = on_host(points, np.float32), on_host(queries, np.float32), keys
    for cloud, own_queries, own_keys in zip(*clouds, strict=True):
        order = z_order(cloud)
        _search(*_leaves(cloud, order), order, own_queries, own_keys)
    return torch.from_numpy(keys)


@kernel
def _leaves(points: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (3, N) points in `order`, and the (6, L) bounds of each run of `_LEAF` of them."""
    axes = np.empty((3, len(points)), np.float32)
    bounds = np.empty((6, (len(points) + _LEAF - 1) // _LEAF), np.float32)
    bounds[:3], bounds[3:] = np.inf, -np.inf
    for i in range(len(points)):
        for axis in range(3):
            axes[axis, i] = value = points[order[i], axis]
            bounds[axis, i // _LEAF] = min(bounds[axis, i // _LEAF], value)
            bounds[3 + axis, i // _LEAF] = max(bounds[3 + axis, i // _LEAF], value)
    return axes, bounds


@parallel_kernel
def _search(
    axes: np.ndarray, bounds: np.ndarray, order: np.ndarray, queries: np.ndarray, keys: np.ndarray
) -> None:
    for block in prange((len(queries) + _QUERIES - 1) // _QUERIES):
        part = slice(block * _QUERIES, (block + 1) * _QUERIES)
        _search_block(axes, bounds, order, queries[part], keys[part])


@kernel
def _search_block(
    axes: np.ndarray, bounds: np.ndarray, order: np.ndarray, queries: np.ndarray, keys: np.ndarray
) -> None:
    gaps, zero = np.empty(bounds.shape[1], np.int64), np.float32(0)
    found, last = np.empty(_LEAF, np.int64), keys.shape[1] - 1
    for q in range(len(queries)):
        x, y, z, nearest = queries[q, 0], queries[q, 1], queries[q, 2], _NONE
        for leaf in range(len(gaps)):
            dx = max(max(bounds[0, leaf] - x, x - bounds[3, leaf]), zero)
            dy = max(max(bounds[1, leaf] - y, y - bounds[4, leaf]), zero)
            dz = max(max(bounds[2, leaf] - z, z - bounds[5, leaf]), zero)
            gaps[leaf] = gap = _key(dx, dy, dz, leaf)
            nearest = min(nearest, gap)
        keys[q] = _NONE
        # Leaves in order of their distance, until none can hold a nearer point.
        while nearest != _NONE and nearest >> 32 <= keys[q, last] >> 32:
            leaf = nearest & 0xFFFFFFFF
            size = min(_LEAF, len(order) - leaf * _LEAF)
            for slot in range(size):
                j = np.uint64(leaf * _LEAF + slot)
                found[slot] = _key(axes[0, j] - x, axes[1, j] - y, axes[2, j] - z, order[j])
            for slot in range(size):
                key = found[slot]
                if key < keys[q, last]:
                    for rank in range(last + 1):
                        keys[q, rank], key = min(keys[q, rank], key), max(keys[q, rank], key)
            gaps[leaf] = _NONE
            nearest = _smallest(gaps)


@inlined
def _key(x: np.float32, y: np.float32, z: np.float32, index: int) -> int:
    return int(np.int64(np.float32(x * x + y * y + z * z).view(np.int32))) << 32 | index


@inlined
def _smallest(keys: np.ndarray) -> int:
    smallest = _NONE
    for i in range(len(keys)):
        smallest = min(smallest, keys[i])
    return smallest
