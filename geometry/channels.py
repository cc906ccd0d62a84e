"""The channels that can be computed from a scene's points alone: normals and superpoints."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from bench.errors import UserError
from bench.geometry.clouds import Clouds
from bench.geometry.scene import Scene
from bench.geometry.superpoints import segment_graph
from bench.geometry.voxels import voxelize

COMPUTED = "normal", "superpoint"
VERSION = 1
"""Raise it when their values change. That refreshes caches."""

# In metres. Thinning to voxels keeps a dense scan's noise out of its normals.
_VOXEL, _SCANNER_HEIGHT = 0.02, 1.5
# Fewer neighbours give noisier normals, but keep the creases at which superpoints end.
_NEIGHBOURS, _SUPERPOINT_NEIGHBOURS = 16, 8
_AT_ONCE = 2**16


def with_channels(scene: Scene, names: Iterable[str]) -> Scene:
    """The scene, with those of these channels that it lacks computed."""
    if not (missing := [name for name in names if name not in scene.channels]):
        return scene
    require_computable(scene.id, missing)
    surface = _Surface(scene)
    computed = {name: getattr(surface, name)[surface.voxels[1]] for name in missing}
    return replace(scene, channels={**scene.channels, **computed})


def require_computable(scene_id: str, missing: Iterable[str]) -> None:
    if others := [name for name in missing if name not in COMPUTED]:
        raise UserError(
            f"The method needs the channel {others[0]!r}, which scene {scene_id} lacks. Use data "
            f"that has it: only {' and '.join(COMPUTED)} can be computed."
        )


@dataclass(frozen=True, eq=False)
class _Surface:
    """A scene's voxel means as a graph of nearest neighbours. Each channel is given by voxel."""

    scene: Scene

    @cached_property
    def voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """The (M, 3) means, and the (N,) voxel of each point."""
        voxels = voxelize(Clouds.join([torch.tensor(self.scene.points)]), _VOXEL)
        return voxels.clouds.points.numpy(), voxels.children.parents.numpy()

    @cached_property
    def neighbours(self) -> np.ndarray:
        from scipy.spatial import KDTree

        points = self.voxels[0]
        count = max(1, min(_NEIGHBOURS, len(points)))
        return KDTree(points).query(points, range(1, count + 1))[1].astype(np.int32)

    @property
    def normal(self) -> np.ndarray:
        return self._normals(self.neighbours)

    @property
    def superpoint(self) -> np.ndarray:
        points, near = self.voxels[0], self.neighbours[:, :_SUPERPOINT_NEIGHBOURS]
        edges = np.stack(np.broadcast_arrays(near[:, :1], near[:, 1:]), 2).reshape(-1, 2)
        return segment_graph(points, self._normals(near), edges)

    def _normals(self, neighbours: np.ndarray) -> np.ndarray:
        """The direction of least variance, on the side of a scanner in the middle of the scene."""
        points = self.voxels[0]
        normals = np.empty_like(points)
        if not len(points):
            return normals
        for start in range(0, len(points), _AT_ONCE):
            patches = points[neighbours[start : start + _AT_ONCE]].astype(np.float64)
            patches -= patches.mean(1, keepdims=True)
            normals[start : start + _AT_ONCE] = np.linalg.eigh(patches.mT @ patches)[1][..., 0]
        scanner = np.array([*points[:, :2].mean(0, np.float64), self.scene.floor + _SCANNER_HEIGHT])
        normals[(normals * (scanner - points)).sum(1) < 0] *= -1
        return normals
