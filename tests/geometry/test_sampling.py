import pytest
import torch

from bench.geometry import references
from bench.geometry.knn import interpolate, k_nearest
from bench.geometry.sampling import ball_query, farthest_points


def clouds(count, device, seed=0):
    """Two clouds on a coarse lattice: distances are exact, and many of them tie."""
    return (torch.randint(-12, 12, (2, count, 3), generator=torch.manual_seed(seed)) / 8).to(device)


def squared_distances(queries, points):
    return (queries[:, :, None] - points[:, None]).square().sum(3)


@pytest.mark.parametrize(("size", "count"), [(4500, 25), (300, 40), (5, 9), (1, 1)])
def test_farthest_points_match_the_greedy_loop(size, count, device):
    points = clouds(size, device)
    for cloud, found in zip(points.cpu().numpy(), farthest_points(points, count), strict=True):
        assert found.tolist() == references.farthest_points(cloud, count)


def test_farthest_points_have_the_bits_of_the_cpu_and_outlast_points_that_are_not_finite(device):
    points = torch.randn(1, 70_000, 3, generator=torch.manual_seed(0)) * 3 + 40
    expected = references.farthest_points(points[0].numpy(), 12)
    assert farthest_points(points.to(device), 12).tolist() == [expected]
    points[0, 5], points[0, 9] = torch.nan, torch.inf
    assert set(farthest_points(points[:, :200].to(device), 6)[0].tolist()) <= set(range(200))


@pytest.mark.parametrize("radius", [0.125, 0.5, 1.5])
def test_a_ball_takes_its_first_points_and_repeats_the_first(radius, device):
    points, centres = clouds(700, device), clouds(75, device, seed=1) * 1.25
    groups = ball_query(points, centres, radius, 16).tolist()
    for cloud, own, found in zip(points.cpu().numpy(), centres.cpu().numpy(), groups, strict=True):
        assert found == [references.ball(cloud, centre, radius, 16) for centre in own]


@pytest.mark.parametrize(("size", "k"), [(500, 1), (500, 3), (70, 40), (3, 3)])
def test_k_nearest_match_a_stable_sort(size, k, device):
    points, queries = clouds(size, device), clouds(140, device, seed=1) * 1.5
    distances, order = squared_distances(queries, points).sort(stable=True)
    indices, found = k_nearest(points, queries, k)
    assert torch.equal(indices, order[..., :k])
    assert torch.equal(found, distances[..., :k])


def test_interpolation_and_its_gradient_match_equation_1(device):
    points, queries = clouds(60, device), clouds(50, device, seed=1) + 0.01
    features = torch.rand(2, 60, 5, device=device, requires_grad=True)
    distances = squared_distances(queries, points)
    nearest = distances.sort(stable=True).indices[..., :3]
    weights = torch.zeros_like(distances).scatter(2, nearest, 1) / distances
    found, expected = (
        interpolate(points, features, queries),
        weights / weights.sum(2, True) @ features,
    )
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(each.square().sum(), features) for each in (found, expected))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_interpolation_at_a_point_gives_its_feature(device):
    points, features = torch.eye(3, device=device)[None, :2], torch.rand(1, 2, 4, device=device)
    torch.testing.assert_close(interpolate(points, features, points), features)


def test_too_few_points_are_refused_and_no_queries_are_fine(device):
    points = clouds(2, device)
    assert k_nearest(points, points[:, :0], 2)[0].shape == (2, 0, 2)
    with pytest.raises(ValueError, match="3 of 2 points"):
        k_nearest(points, points, 3)
    with pytest.raises(ValueError, match="no points"):
        farthest_points(points[:, :0], 1)
