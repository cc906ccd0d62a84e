"""The few nearest points on CUDA, by comparing every pair once for each rank."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from bench.geometry.cuda.sampling import ROUND_AS_THE_HOST, point, squared_distances

_QUERIES = 128
_CANDIDATES = 32


def nearest_keys(points: Tensor, queries: Tensor, k: int) -> Tensor:
    clouds, query_count, _ = queries.shape
    keys = points.new_empty((clouds, query_count, k), dtype=torch.int64)
    axes, asked = (each.detach().float().mT.contiguous() for each in (points, queries))
    _nearest[triton.cdiv(query_count, _QUERIES), clouds](
        axes, asked, keys, points.shape[1], query_count, k,
        QUERIES=_QUERIES, CANDIDATES=_CANDIDATES, **ROUND_AS_THE_HOST,
    )  # fmt: skip
    return keys


@triton.jit(do_not_specialize=["count", "query_count", "k"])
def _nearest(
    axes: tensor, queries: tensor, keys: tensor, count: int, query_count: int, k: int,
    QUERIES: tl.constexpr, CANDIDATES: tl.constexpr,
) -> None:  # fmt: skip
    cloud = tl.program_id(1).to(tl.int64)
    m = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)[:, None]
    x, y, z = point(queries + cloud * 3 * query_count, query_count, tl.minimum(m, query_count - 1))
    taken = tl.full((QUERIES, 1), -1, tl.int64)
    for rank in range(k):
        best = tl.full((QUERIES, CANDIDATES), 2**63 - 1, tl.int64)
        for start in range(0, count, CANDIDATES):
            j = start + tl.arange(0, CANDIDATES)[None, :]
            distances = squared_distances(axes + cloud * 3 * count, count, j, x, y, z)
            key = distances.to(tl.int32, bitcast=True).to(tl.int64) << 32 | j
            best = tl.where(key > taken, tl.minimum(best, key), best)
        taken = tl.min(best, 1, keep_dims=True)
        tl.store(keys + (cloud * query_count + m) * k + rank, taken, m < query_count)
