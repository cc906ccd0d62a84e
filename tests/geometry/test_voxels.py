import numpy as np
import pytest
import torch

from bench.errors import UserError
from bench.geometry.references import join, voxel_means
from bench.geometry.voxels import voxel_pyramid, voxelize


def test_each_level_averages_the_one_before_within_each_cloud(device):
    rng = np.random.default_rng(0)
    clouds = [rng.uniform(-1, 1, (count, 3)).astype(np.float32) for count in (900, 0, 300)]
    for level in voxel_pyramid(join(device, *clouds), 0.125, 3):
        clouds = [voxel_means(cloud, level.size) for cloud in clouds]
        for found, expected in zip(level.clouds.split(level.clouds.points), clouds, strict=True):
            np.testing.assert_allclose(found.cpu(), expected, atol=1e-6)
    assert level.size == 0.5
    assert level.children.offsets.diff().max() == 8


def test_pooling_has_the_gradient_of_a_mean(device):
    voxels = voxelize(join(device, np.random.default_rng(0).random((40, 3))), 0.5)
    values = torch.rand(40, 2, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(voxels.pool, values)


def test_no_points(device):
    coarsest = voxel_pyramid(join(device, []), 0.05, 3)[-1]
    assert coarsest.pool(torch.zeros(0, 5, device=device)).shape == (0, 5)


def test_a_far_outlier_costs_no_memory(device):
    assert len(voxelize(join(device, [[0, 0, 0], [4e4, -4e4, 4e3]]), 0.05).clouds) == 2


@pytest.mark.parametrize("far", [1e9, 3e38])
def test_a_span_too_wide_to_index_is_refused(far, device):
    with pytest.raises(UserError, match="remove far outliers"):
        voxelize(join(device, [[0, 0, 0], [far, -far, far]]), 0.05)
