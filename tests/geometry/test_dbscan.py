import numpy as np
import pytest
import trimesh
from sklearn.cluster import DBSCAN
from sklearn.neighbors import KDTree

from bench.geometry.dbscan import NOISE, dbscan
from bench.geometry.references import join


def expected_labels(points, radius, min_points):
    """scikit-learn's, with each border point moved to its nearest core."""
    points = points.astype(np.float32).astype(float)
    fitted = DBSCAN(radius, min_samples=min_points, algorithm="kd_tree").fit(points)
    cores, labels = fitted.core_sample_indices_, fitted.labels_.copy()
    members = np.flatnonzero(labels != NOISE)
    if len(cores):
        labels[members] = labels[cores[KDTree(points[cores]).query(points[members])[1][:, 0]]]
    return labels


@pytest.mark.parametrize(("radius", "min_points"), [(0.16, 4), (0.12, 1), (0.3, 16), (0.01, 2)])
def test_clusters_match_scikit_learn(radius, min_points, device):
    points = np.random.default_rng(0).uniform(0, 1, (110, 3)) * [1.6, 1, 0.2]
    found = dbscan(join(device, points), radius, min_points)
    assert found.tolist() == expected_labels(points, radius, min_points).tolist()


@pytest.mark.parametrize("slabs", [1, 7, 500])
def test_clusters_do_not_depend_on_the_number_of_threads(slabs, monkeypatch):
    monkeypatch.setattr("bench.geometry.dbscan.get_num_threads", lambda: slabs)
    points = np.random.default_rng(1).uniform(0, 1, (900, 3)) * [2, 1, 0.2]
    assert (
        dbscan(join("cpu", points), 0.075, 4).tolist() == expected_labels(points, 0.075, 4).tolist()
    )


def test_a_border_point_joins_its_nearest_core_and_the_radius_is_inclusive(device):
    xs = [0, 0.125, 0.25, 0.5, 1.5, 2.375, 2.75, 2.875, 3, 9]
    found = dbscan(join(device, [[x, 0, 0] for x in xs]), 1, 4)
    assert found.tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 1, NOISE]


def test_a_long_winding_chain_is_one_cluster(device):
    turn = np.linspace(0, 14, 260)
    spiral = np.column_stack(
        [(1 + turn / 9) * np.cos(turn), (1 + turn / 9) * np.sin(turn), 0 * turn]
    )
    assert dbscan(join(device, spiral), 0.15, 2).tolist() == [0] * 260


def test_clusters_stay_in_their_cloud(device):
    pair = [[0, 0, 0], [0.1, 0, 0]]
    assert dbscan(join(device, pair, [], pair, pair[:1]), 0.2, 2).tolist() == [0, 0, 1, 1, NOISE]
    assert dbscan(join(device, []), 0.2, 2).tolist() == []


def test_a_real_scan_matches_scikit_learn(real_data):
    scan = real_data / "scannet_raw/scans/scene0000_00/scene0000_00_vh_clean_2.ply"
    points = np.array(trimesh.load(scan, process=False).vertices)
    expected = expected_labels(points, 0.05, 10)
    assert expected.max() > 100
    assert np.array_equal(dbscan(join("cpu", points), 0.05, 10), expected)
