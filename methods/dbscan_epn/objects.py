"""Clusters as EPN sees them: a sample of points, a rough box, and a bird's-eye view (BEV)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.geometry.boxes import turned_xy
from bench.geometry.rows import count_each
from bench.geometry.transfers import download, upload_like
from bench.methods.blocks.refinement import in_frame, turned
from bench.methods.dbscan_epn import groups
from bench.methods.dbscan_epn.scan import Scan

BEV_SIDE = 24
BEV_CELL = 0.15
BEV_HEIGHTS = 0.08, 0.35, 0.6, 0.9, 1.4
"""The heights above the floor, in metres, that divide the bird's-eye view into layers."""
BEV_LAYERS = 2 * (len(BEV_HEIGHTS) + 1)

_DIRECTIONS = 30
_STRIP = 0.04
_STRIPS = 128
# The CPU wants its cache to hold them, and a GPU wants few launches.
_PAIRS_AT_ONCE = {"cpu": 2**20, "cuda": 2**25}

Grouping = tuple[Tensor, Tensor]
"""Each point's cluster id, and the ids of the clusters that are wanted."""


@dataclass(frozen=True, eq=False)
class Objects:
    points: Tensor
    """(K, N, 3) in the frame of each reference, except that z is the height above the floor."""
    distinct: Tensor
    """(K, N) which points are not repeats."""
    references: Tensor
    """(K, 7) each centroid as a box of no size or, if fitted, the box around the sample."""
    bev: Tensor
    """(K, BEV_LAYERS, side, side) the bird's-eye views. The side is 0 if none were asked for."""

    @classmethod
    def join(cls, parts: Sequence[Objects]) -> Objects:
        return cls(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


def crop(
    scan: Scan,
    groupings: Sequence[Grouping],
    count: int,
    fitted: bool,
    oriented: bool,
    with_bev: bool,
) -> Objects:
    """Samples `count` points of each chosen cluster, grouping after grouping."""
    samples = (groups.sample_each(*grouping, count) for grouping in groupings)
    rows, distinct = map(torch.cat, zip(*samples, strict=True))
    points = scan.points[rows]
    centroids = (points * distinct[..., None]).sum(1) / distinct.sum(1, keepdim=True)
    references = functional.pad(centroids, (0, 4))
    if fitted:
        if oriented:
            references[:, 6] = _direction(points - centroids[:, None])
        low, high = in_frame(points, references[:, None]).aminmax(dim=1)
        references[:, :3] += turned((low + high) / 2, references[:, 6])
        references[:, 3:6] = high - low
    local = torch.cat([in_frame(points, references[:, None])[..., :2], scan.signals[rows, :1]], 2)
    bev = points.new_zeros(len(rows), BEV_LAYERS, 0, 0)
    if with_bev:
        bev = _bev_maps(scan, groupings, rows[:, 0], references)
    return Objects(local, distinct, references, bev)


def _direction(points: Tensor) -> Tensor:
    """The yaw within ±45° at which (K, N, 3) points crowd most into strips along both axes.

    Furniture has upright faces at right angles, and a few stray points do not change the crowding.
    """
    steps = torch.arange(2 * _DIRECTIONS, device=points.device)
    yaws = steps / _DIRECTIONS * math.pi / 2 - math.pi / 4
    x, y, _ = points[:, None].unbind(3)
    along = x * yaws.cos()[:, None] + y * yaws.sin()[:, None]
    places = (along / _STRIP + _STRIPS / 2).clamp_(0, _STRIPS - 1)
    strips, share = places.long(), places.frac()
    counts = points.new_zeros(len(points), len(yaws), _STRIPS + 1)
    counts.scatter_add_(2, strips, 1 - share).scatter_add_(2, strips + 1, share)
    return yaws[counts.square().sum(2).unflatten(1, (2, -1)).sum(1).argmax(1)]


def _bev_maps(
    scan: Scan, groupings: Sequence[Grouping], rows: Tensor, references: Tensor
) -> Tensor:
    """Each cluster's bird's-eye view of its own scene. `rows` holds one point of each cluster."""
    ids, chosen = zip(*groupings, strict=True)
    clusters = torch.cat(chosen)[:, None]
    kinds = np.arange(len(chosen)).repeat(list(map(len, chosen)))
    [batch_index] = download(scan.clouds.batch_index[rows])
    bounds = upload_like(references, BEV_HEIGHTS)
    layers = torch.bucketize(scan.signals[:, 0].contiguous(), bounds, out_int32=True)
    bev = references.new_empty(len(rows), BEV_LAYERS, BEV_SIDE, BEV_SIDE)
    scenes = map(scan.clouds.split, (scan.points, layers, torch.stack(ids, 1).int()))
    for scene, (points, own_layers, own_ids) in enumerate(zip(*scenes, strict=True)):
        here = np.flatnonzero(batch_index == scene)
        at_once = max(1, _PAIRS_AT_ONCE[rows.device.type] // max(1, len(points)))
        for first in range(0, len(here), at_once):
            part = here[first : first + at_once]
            taken, kind = upload_like(rows, [part, kinds[part]])
            members = own_ids.T[kind] == clusters[taken]
            bev[taken] = _occupancy(points, own_layers, members, references[taken])
    return bev


def _occupancy(points: Tensor, layers: Tensor, members: Tensor, references: Tensor) -> Tensor:
    """The occupancy of the cells around each reference, by layer: other points, then its own."""
    reach = BEV_SIDE * BEV_CELL / 2
    x, y = (points[:, axis] - references[:, axis, None] for axis in (0, 1))
    x, y = turned_xy(x, y, references[:, 6:].cos(), -references[:, 6:].sin())
    # One more cell on each side takes all that is further away.
    i, j = (((each + reach) / BEV_CELL + 1).clamp_(0, BEV_SIDE + 1).int() for each in (x, y))
    shape = len(references), BEV_SIDE + 2, BEV_SIDE + 2, BEV_LAYERS
    own = torch.arange(len(references), device=x.device, dtype=torch.int32)[:, None]
    cells = layers.add(j.add_(i.add_(own, alpha=shape[1]), alpha=shape[2]), alpha=BEV_LAYERS)
    cells.add_(members, alpha=BEV_LAYERS // 2)
    counts = count_each(cells.flatten(), math.prod(shape)).view(shape)[:, 1:-1, 1:-1]
    return (counts.clamp(max=16).sqrt() / 4).movedim(3, 1)
