"""Turns the centres that points predict into instances (paper, 4.2)."""

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.neighbours import nearest_neighbours
from bench.geometry.voxels import voxelize

# A ball then spans fewer voxels than a point may have neighbours.
_VOXELS_PER_RADIUS = 2.5
_NEIGHBOURS = 128


def merge_centres(centres: Clouds, radius: float) -> Tensor:
    """The (N,) instance id, below N, of each predicted centre. No instance spans two clouds.

    As in quick shift, each centre joins the densest place within `radius`, which may in turn join
    another. So the modes are at least `radius` apart, and a thin trail of stray centres does not
    tie two instances together.
    """
    voxels = voxelize(centres, radius / _VOXELS_PER_RADIUS)
    places, counts = voxels.clouds.points, voxels.children.offsets.diff()
    own = torch.arange(len(places), device=places.device)[:, None]
    near = nearest_neighbours(voxels.clouds, radius, _NEIGHBOURS).long()
    near = near[:, : max(1, int((near >= 0).any(0).sum()))]
    real, near = near >= 0, torch.where(near >= 0, near, own)
    distances = (places[near] - places[:, None]).square().sum(2) / radius**2
    density = (real * counts[near] * (-8 * distances).exp()).sum(1)
    ranks = density.argsort(stable=True).argsort()
    modes = near.gather(1, ranks[near].argmax(1, keepdim=True))[:, 0]
    while not torch.equal(further := modes[modes], modes):
        modes = further
    return ((modes == own[:, 0]).cumsum(0) - 1)[modes][voxels.children.parents]
