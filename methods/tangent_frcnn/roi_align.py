"""Cuts regions out of their scenes and lays them on one grid (thesis, 4.3)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bench.geometry.boxes import points_in_boxes
from bench.geometry.clouds import Clouds
from bench.geometry.voxels import Voxels
from bench.methods.blocks.surfaces import Surfaces


def align(scenes: Surfaces, regions: Sequence[Tensor], extent: float) -> Surfaces:
    """One cloud for each axis-aligned region, scene after scene.

    The region's lowest corner moves to the origin. Nothing is scaled, since size tells classes
    apart, and points beyond `extent` are dropped.
    """
    boxes = torch.cat(list(regions))
    corners = boxes[:, :3] - boxes[:, 3:6] / 2
    sizes = boxes[:, 3:6].clamp(max=extent)
    clipped = torch.cat([corners + sizes / 2, sizes, boxes[:, 6:]], 1)
    clouds = scenes.clouds
    cuts = list(
        map(points_in_boxes, clouds.split(clouds.points), clipped.split([len(r) for r in regions]))
    )
    rows = torch.cat([own + first for (own, _), first in zip(cuts, clouds.offsets, strict=False)])
    owners = torch.repeat_interleave(torch.cat([counts for _, counts in cuts]))
    points = clouds.points.index_select(0, rows) - corners.index_select(0, owners)
    # Points on a face stay on the grid.
    points = points.clamp_(0, extent * (1 - 1e-5))
    return Surfaces(Clouds(points, owners, len(boxes)), scenes.signals.index_select(0, rows))


def raster(voxels: Voxels, side: int) -> Tensor:
    """The (regions, side³) table of the voxel in each cell of the grid, or −1."""
    x, y, z = voxels.coordinates.unbind(1)
    table = x.new_full((voxels.clouds.count, side**3), -1)
    table[voxels.clouds.owners, (x * side + y) * side + z] = torch.arange(len(x), device=x.device)
    return table
