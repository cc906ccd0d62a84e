"""Superpoints: Felzenszwalb and Huttenlocher's graph segmentation, as ScanNet uses it."""

import numpy as np

from bench.geometry.dbscan import find_root
from bench.geometry.dispatch import kernel

_TOLERANCE = 0.01
_LEAST_SIZE = 20


def segment_graph(points: np.ndarray, normals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The (N,) segment of each point, numbered from 0 without gaps.

    `edges` are (E, 2) indices of points. Segments grow across those whose ends have like normals,
    and more readily where the surface is convex. Those of under 20 points then join a neighbour.
    """
    weights = _weights(points, normals, edges)
    order = weights.argsort(kind="stable")
    return np.unique(_roots(len(points), edges[order], weights[order]), return_inverse=True)[1]


@kernel
def _weights(points: np.ndarray, normals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    weights = np.empty(len(edges), np.float32)
    for k in range(len(edges)):
        a, b = edges[k, 0], edges[k, 1]
        bend, convexity = 1.0, 0.0
        for axis in range(3):
            bend -= normals[a, axis] * normals[b, axis]
            convexity += normals[b, axis] * (points[b, axis] - points[a, axis])
        weights[k] = bend * bend if convexity > 0 else bend
    return weights


@kernel
def _roots(count: int, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Union–find over the edges, in the order of their weights."""
    parents, sizes = np.arange(count), np.ones(count, np.int64)
    limits = np.full(count, _TOLERANCE, np.float32)
    for absorbing in False, True:
        for k in range(len(edges)):
            a, b = find_root(parents, edges[k, 0]), find_root(parents, edges[k, 1])
            small = min(sizes[a], sizes[b]) < _LEAST_SIZE
            if a != b and (small if absorbing else weights[k] <= min(limits[a], limits[b])):
                parents[b], sizes[a] = a, sizes[a] + sizes[b]
                limits[a] = weights[k] + _TOLERANCE / sizes[a]
    for k in range(count):
        parents[k] = find_root(parents, k)
    return parents
