"""Scenes as the cascade sees them: joined, so that a batch costs a GPU no more launches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.rows import count_each
from bench.geometry.scene import GroundTruth, Scene
from bench.geometry.tangent import tangent_images
from bench.geometry.transfers import upload, upload_like
from bench.geometry.voxels import Cells, grid_coordinates, voxelize
from bench.methods.blocks.instance_ids import NONE, smallest_boxes
from bench.methods.blocks.surfaces import Surfaces

SHAPE_FEATURES = 7

_SHAPE_VOXEL = 0.05


@dataclass(frozen=True, eq=False)
class Scan:
    """A batch of scenes. Points and true objects are numbered through all of them."""

    scenes: Sequence[Scene]
    clouds: Clouds
    signals: Tensor
    """(N, 4) height above the floor, then colour."""
    sources: Tensor
    """(N,) the index of each kept point among all of the scenes' points."""
    inverse: Tensor
    """The inverse map: for each of the scenes' points, the kept point that stands for it."""
    use_instances: bool

    @classmethod
    def of(
        cls,
        scenes: Sequence[Scene],
        spacing: float | None,
        use_instances: bool,
        device: torch.device,
    ) -> Scan:
        """Joins the scenes. With a `spacing`, it keeps one point for each voxel of that size."""
        whole = Surfaces.of(scenes, device)
        clouds, signals = whole.clouds, whole.signals
        sources = inverse = torch.arange(len(clouds), device=device)
        if spacing:
            cells = Cells.of(grid_coordinates(clouds.points, spacing), clouds)
            sources, inverse = cells.firsts, cells.parents
            clouds, signals = clouds.subset(sources), signals.index_select(0, sources)
        return cls(scenes, clouds, signals, sources, inverse, use_instances)

    def __len__(self) -> int:
        return len(self.clouds)

    @property
    def points(self) -> Tensor:
        return self.clouds.points

    @cached_property
    def present(self) -> Tensor:
        """The ids of the true objects that have at least one point."""
        return count_each(self.instance_ids + 1, len(self.boxes) + 1)[1:].nonzero()[:, 0]

    @cached_property
    def shapes(self) -> Tensor:
        """(N, 7) the products of the normal's components, which have no sign, and the roughness."""
        voxels = voxelize(self.clouds, _SHAPE_VOXEL)
        images = tangent_images(voxels)
        normals, roughness = images.normals, images.depth.abs().mean(1, keepdim=True) / _SHAPE_VOXEL
        shapes = torch.cat([normals.square(), 2 * normals * normals.roll(1, 1), roughness], 1)
        return shapes.index_select(0, voxels.children.parents)

    @cached_property
    def boxes(self) -> Tensor:
        return upload_like(self.points, np.concatenate([each.boxes for each in self._truths]))

    @cached_property
    def labels(self) -> Tensor:
        return upload_like(self.sources, np.concatenate([each.labels for each in self._truths]))

    @cached_property
    def instance_ids(self) -> Tensor:
        """Each point's true object, or `NONE` for background.

        A point in a box is foreground. It belongs to its labelled instance if it has one, and
        else to the smallest box that holds it. With `use_instances`, such labels alone decide.
        """
        clouds, counts = self.clouds, list(map(len, self._truths))
        labelled = torch.cat(list(map(self._instances, self.scenes)))[self.sources].long()
        parts = clouds.split(labelled), clouds.split(clouds.points), self.boxes.split(counts)
        within = torch.cat(list(map(self._ids_in_scene, self._truths, *parts, strict=True)))
        firsts = upload_like(within, np.cumsum([0, *counts]))
        return within.where(within == NONE, within + firsts[clouds.batch_index])

    @property
    def _truths(self) -> list[GroundTruth]:
        return [scene.labelled for scene in self.scenes]

    def _instances(self, scene: Scene) -> Tensor:
        if (instances := scene.labelled.instances) is None:
            return self.sources.new_full((len(scene.points),), NONE, dtype=torch.int32)
        return upload(instances, self.sources.device)

    def _ids_in_scene(
        self, truth: GroundTruth, labelled: Tensor, points: Tensor, boxes: Tensor
    ) -> Tensor:
        if self.use_instances and truth.instances is not None:
            return labelled
        return labelled.where(labelled != NONE, smallest_boxes(points, boxes))
