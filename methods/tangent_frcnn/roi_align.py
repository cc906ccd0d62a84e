"""Cuts regions out of their scenes and lays them on one grid (thesis, 4.3)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bench.geometry.boxes import points_in_boxes
from bench.geometry.clouds import Clouds
from bench.geometry.rows import repeat_each
from bench.geometry.voxels import Voxels
from bench.methods.blocks.refinement import in_frame, turned


@dataclass(frozen=True, eq=False)
class Aligned:
    clouds: Clouds
    """One cloud for each region, scene after scene."""
    rows: Tensor
    """The index of each of those points among the scenes' points."""


def align(scenes: Clouds, regions: Sequence[Tensor], extent: float) -> Aligned:
    """Each region's lowest corner moves to the origin, and its sides turn onto the axes.

    Nothing is scaled, since size tells classes apart, and points beyond `extent` are dropped.
    """
    boxes = torch.cat(list(regions))
    sizes = boxes[:, 3:6].clamp(max=extent)
    centres = boxes[:, :3] + turned((sizes - boxes[:, 3:6]) / 2, boxes[:, 6])
    clipped = torch.cat([centres, sizes, boxes[:, 6:]], 1)
    by_scene = clipped.split(list(map(len, regions)))
    cuts = list(map(points_in_boxes, scenes.split(scenes.points), by_scene, strict=True))
    rows = torch.cat([own + first for (own, _), first in zip(cuts, scenes.offsets, strict=False)])
    batch_index = repeat_each(torch.cat([counts for _, counts in cuts]), len(rows))
    frames = clipped.index_select(0, batch_index)
    points = in_frame(scenes.points.index_select(0, rows), frames) + frames[:, 3:6] / 2
    # Points on a face stay on the grid.
    return Aligned(Clouds(points.clamp_(0, extent * (1 - 1e-5)), batch_index, len(boxes)), rows)


def raster(voxels: Voxels, side: int) -> Tensor:
    """The (regions, side³) kernel map: the voxel in each cell of a region's grid, or −1."""
    [rows] = (voxels.coordinates < side).all(1).nonzero().T
    x, y, z = voxels.coordinates[rows].unbind(1)
    kernel_map = x.new_full((voxels.clouds.count, side**3), -1)
    kernel_map[voxels.clouds.batch_index[rows], (x * side + y) * side + z] = rows
    return kernel_map
