"""One scene as the cascade sees it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from bench.geometry.boxes import points_in_boxes
from bench.geometry.scene import Scene
from bench.geometry.voxels import Cells, grid_coordinates
from bench.methods.blocks.surfaces import Surfaces

NONE = -1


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
        by_volume = self.boxes[:, 3:6].prod(1).argsort(stable=True)
        inside, counts = points_in_boxes(self.points, self.boxes[by_volume])
        ranks = torch.full_like(self.sources, len(by_volume))
        ranks.scatter_reduce_(0, inside, torch.repeat_interleave(counts), "amin")
        smallest = torch.cat([by_volume, by_volume.new_tensor([NONE])])[ranks]
        return smallest if labelled is None else torch.where(labelled == NONE, smallest, labelled)
