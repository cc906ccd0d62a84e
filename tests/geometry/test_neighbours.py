import numpy as np
import pytest

from bench.geometry import references
from bench.geometry.neighbours import nearest_neighbours
from bench.geometry.references import join
from tests.geometry.inputs import bumpy_surface


@pytest.mark.parametrize("limit", [1, 12, 100])
def test_neighbours_match_brute_force_and_stay_in_their_cloud(limit, device):
    rng = np.random.default_rng(0)
    clouds = [bumpy_surface(rng, count, 0.7) - 0.3 for count in (110, 0, 25)]
    batch = join(device, *clouds)
    found = nearest_neighbours(batch, 0.3, limit)
    for cloud, first, rows in zip(clouds, batch.offsets, batch.split(found), strict=False):
        for i, row in enumerate(rows.tolist()):
            expected = sorted(references.neighbours(cloud, i, 0.3, limit) + first)
            assert sorted(row[: len(expected)]) == expected
            assert row[len(expected) :] == [-1] * (limit - len(expected))


def test_the_radius_is_strict(device):
    found = nearest_neighbours(join(device, [[0, 0, 0], [0.5, 0, 0]]), 0.5, 2)
    assert found.tolist() == [[0, -1], [1, -1]]


def test_ties_fill_the_row_with_distinct_points(device):
    points = [[0, 0, 0]] + [[0.1, 0, 0]] * 40
    found = nearest_neighbours(join(device, points), 0.5, 5)
    assert found[0].tolist() == [0, 1, 2, 3, 4]
    assert found[40].tolist() == [1, 2, 3, 4, 5]


def test_no_points(device):
    assert nearest_neighbours(join(device, []), 0.2, 7).shape == (0, 7)
