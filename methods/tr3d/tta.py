"""Test-time augmentation: the same scene mirrored, turned and moved against the voxel grid."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bench.geometry.boxes import turned_xy
from bench.geometry.transfers import upload_like
from bench.methods.blocks.refinement import swapped_sides
from bench.methods.blocks.surfaces import Surfaces

MOST_TRANSFORMS = 8
_QUARTER_TURNS = (1, 0), (-1, 0), (0, 1), (0, -1)
# Multiples of these spread evenly over a cell.
_STEPS = 0.382, 0.618, 0.27


@dataclass(frozen=True)
class TtaTransform:
    """Number 0 is the scene itself, and number 1 its mirror image, which suits any camera."""

    number: int
    cell_size: float

    def apply(self, surfaces: Surfaces) -> Surfaces:
        if not self.number:
            return surfaces
        x, y, z = surfaces.clouds.points.T
        x, y = turned_xy(x * self._side, y, *_QUARTER_TURNS[self.number // 2])
        points = torch.stack([x, y, z], 1) + self._shift(x)
        return replace(surfaces, clouds=replace(surfaces.clouds, points=points))

    def invert(self, boxes: Tensor) -> Tensor:
        x, y, z = (boxes[:, :3] - self._shift(boxes)).T
        cos, sin = _QUARTER_TURNS[self.number // 2]
        x, y = turned_xy(x, y, cos, -sin)
        centres = torch.stack([x * self._side, y, z], 1)
        sizes = swapped_sides(boxes) if sin else boxes[:, 3:6]
        return torch.cat([centres, sizes, boxes[:, 6:] * self._side], 1)

    @property
    def _side(self) -> int:
        return -1 if self.number % 2 else 1

    def _shift(self, like: Tensor) -> Tensor:
        return upload_like(like, [self.number * step % 1 for step in _STEPS]) * self.cell_size
