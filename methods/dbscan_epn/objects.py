"""Clusters as EPN sees them: a sample of points, a rough box, and a view from above."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional

from bench.methods.blocks.refinement import in_frame, turned
from bench.methods.dbscan_epn import groups
from bench.methods.dbscan_epn.scan import Scan

VIEW_SIDE = 24
VIEW_CELL = 0.15
VIEW_HEIGHTS = 0.08, 0.35, 0.6, 0.9, 1.4
"""In metres above the floor. They divide the view's layers."""
VIEW_LAYERS = 2 * (len(VIEW_HEIGHTS) + 1)

_DIRECTIONS = 30
_STRIP = 0.04
_STRIPS = 128
_PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Objects:
    points: Tensor
    """(K, N, 3) in the frame of each reference, except that z is the height above the floor."""
    distinct: Tensor
    """(K, N) which points are not repeats."""
    references: Tensor
    """(K, 7) each centroid as a box of no size or, if fitted, the box around the sample."""
    views: Tensor
    """(K, VIEW_LAYERS, side, side), where the side is 0 if they were not asked for."""

    @classmethod
    def cut(
        cls,
        scan: Scan,
        numbers: Tensor,
        chosen: Tensor,
        count: int,
        fitted: bool,
        oriented: bool,
        viewed: bool,
    ) -> "Objects":
        """`count` points of each `chosen` cluster. `numbers` gives each point's cluster."""
        rows, distinct = groups.sample_each(numbers, chosen, count)
        points = scan.points[rows]
        centroids = (points * distinct[..., None]).sum(1) / distinct.sum(1, keepdim=True)
        references = functional.pad(centroids, (0, 4))
        if fitted:
            if oriented:
                references[:, 6] = _direction(points - centroids[:, None])
            low, high = in_frame(points, references[:, None]).aminmax(dim=1)
            references[:, :3] += turned((low + high) / 2, references[:, 6])
            references[:, 3:6] = high - low
        local = torch.cat(
            [in_frame(points, references[:, None])[..., :2], scan.signals[rows, :1]], 2
        )
        views = points.new_zeros(len(chosen), VIEW_LAYERS, 0, 0)
        if viewed:
            at_once = max(1, _PAIRS_AT_ONCE // max(1, len(scan)))
            parts = zip(chosen.split(at_once), references.split(at_once), strict=True)
            views = torch.cat(
                [_views(scan, numbers == own[:, None], boxes) for own, boxes in parts]
            )
        return cls(local, distinct, references, views)

    @classmethod
    def join(cls, parts: Sequence["Objects"]) -> "Objects":
        return cls(
            *(torch.cat([getattr(part, each.name) for part in parts]) for each in fields(cls))
        )

    def __getitem__(self, rows: Tensor) -> "Objects":
        return Objects(*(getattr(self, each.name)[rows] for each in fields(self)))


def _direction(points: Tensor) -> Tensor:
    """The yaw within ±45° at which (K, N, 3) points crowd most into strips along both axes.

    Furniture has upright faces at right angles, and a few stray points do not change the crowding.
    """
    yaws = (
        torch.arange(2 * _DIRECTIONS, device=points.device) / _DIRECTIONS * math.pi / 2
        - math.pi / 4
    )
    along = (
        points[:, None, :, 0] * yaws.cos()[:, None] + points[:, None, :, 1] * yaws.sin()[:, None]
    )
    places = (along / _STRIP + _STRIPS / 2).clamp_(0, _STRIPS - 1)
    strips, share = places.long(), places.frac()
    counts = points.new_zeros(len(points), len(yaws), _STRIPS + 1)
    counts.scatter_add_(2, strips, 1 - share).scatter_add_(2, strips + 1, share)
    return yaws[counts.square().sum(2).unflatten(1, (2, -1)).sum(1).argmax(1)]


def _views(scan: Scan, members: Tensor, references: Tensor) -> Tensor:
    """How full the cells around each reference are, by height: of other points, then its own."""
    reach = VIEW_SIDE * VIEW_CELL / 2
    x, y = (scan.points[:, axis] - references[:, axis, None] for axis in (0, 1))
    cos, sin = references[:, 6:].cos(), references[:, 6:].sin()
    # One more cell on each side takes all that is further away.
    i, j = (
        ((each + reach) / VIEW_CELL + 1).clamp_(0, VIEW_SIDE + 1).int()
        for each in (x * cos + y * sin, y * cos - x * sin)
    )
    layers = torch.bucketize(
        scan.signals[:, 0].contiguous(), x.new_tensor(VIEW_HEIGHTS), out_int32=True
    )
    shape = len(references), VIEW_SIDE + 2, VIEW_SIDE + 2, VIEW_LAYERS
    own = torch.arange(len(references), device=x.device, dtype=torch.int32)[:, None]
    cells = (
        ((own * shape[1] + i) * shape[2] + j) * VIEW_LAYERS
        + layers
        + members.int() * (VIEW_LAYERS // 2)
    )
    counts = cells.flatten().bincount(minlength=math.prod(shape)).view(shape)[:, 1:-1, 1:-1]
    return (counts.clamp(max=16).sqrt() / 4).movedim(3, 1)
