"""One scene as the cascade sees it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.scene import Scene
from bench.geometry.tangent import tangent_images
from bench.geometry.voxels import Cells, grid_coordinates, voxelize
from bench.methods.blocks.owners import NONE, smallest_boxes
from bench.methods.blocks.surfaces import Surfaces

SHAPE_FEATURES = 7

_SHAPE_VOXEL = 0.05


@dataclass(frozen=True, eq=False)
class Scan:
    scene: Scene
    points: Tensor
    signals: Tensor
    """(N, 4) height above the floor, then colour."""
    sources: Tensor
    """(N,) which of the scene's points these are."""
    stand_ins: Tensor
    """For each of the scene's points, the one of these that stands for it."""
    use_instances: bool

    @classmethod
    def of(
        cls, scene: Scene, spacing: float | None, use_instances: bool, device: torch.device
    ) -> "Scan":
        """With a `spacing`, one point stands for each voxel of that size."""
        whole = Surfaces.of([scene], device)
        points, signals = whole.clouds.points, whole.signals
        sources = stand_ins = torch.arange(len(points), device=device)
        if spacing:
            cells = Cells.of(grid_coordinates(points, spacing), whole.clouds)
            sources, stand_ins = cells.firsts, cells.parents
            points, signals = points.index_select(0, sources), signals.index_select(0, sources)
        return cls(scene, points, signals, sources, stand_ins, use_instances)

    def __len__(self) -> int:
        return len(self.points)

    @property
    def present(self) -> Tensor:
        """The objects that own at least one point."""
        return self.owners[self.owners != NONE].unique()

    @cached_property
    def shapes(self) -> Tensor:
        """(N, 7) the products of the normal's components, which have no sign, and the roughness."""
        voxels = voxelize(Clouds.join([self.points]), _SHAPE_VOXEL)
        images = tangent_images(voxels)
        normals, roughness = images.normals, images.depth.abs().mean(1, keepdim=True) / _SHAPE_VOXEL
        shapes = torch.cat([normals.square(), 2 * normals * normals.roll(1, 1), roughness], 1)
        return shapes.index_select(0, voxels.children.parents)

    @cached_property
    def boxes(self) -> Tensor:
        return self.points.new_tensor(self.scene.labelled.boxes)

    @cached_property
    def labels(self) -> Tensor:
        return self.sources.new_tensor(self.scene.labelled.labels)

    @cached_property
    def owners(self) -> Tensor:
        """Each point's true object, or `NONE` for background.

        A point in a box is foreground. It belongs to its labelled instance if it has one, and
        else to the smallest box that holds it. With `use_instances`, such labels alone decide.
        """
        instances = self.scene.labelled.instances
        labelled = None if instances is None else self.sources.new_tensor(instances)[self.sources]
        if labelled is not None and self.use_instances:
            return labelled
        smallest = smallest_boxes(self.points, self.boxes)
        return smallest if labelled is None else torch.where(labelled == NONE, smallest, labelled)
