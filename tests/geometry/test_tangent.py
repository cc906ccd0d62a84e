from itertools import product

import numpy as np
import pytest
import trimesh

from bench.geometry import references
from bench.geometry.references import join
from bench.geometry.tangent import tangent_images
from bench.geometry.voxels import voxelize
from tests.geometry.inputs import bumpy_surface


def images_of(points, device, upright=False, size=0.05):
    voxels = voxelize(join(device, points), size)
    images = tangent_images(voxels, upright)
    fields = voxels.clouds.points, images.frames, images.table, images.depth
    return [field.cpu().numpy() for field in fields]


@pytest.mark.parametrize("upright", [False, True])
def test_images_match_the_definition(upright, device):
    surface = bumpy_surface(np.random.default_rng(0), 900, 0.45)
    surface[:300, 2] += 0.12
    points, frames, table, depth = images_of(surface, device, upright)
    pixels = np.array([(i, j) for j, i in product((-1, 0, 1), repeat=2)]) * 0.1 / 2**0.5
    crowded = 0
    for i, frame in enumerate(frames):
        near = references.neighbours(points, i, 0.2, 100)
        crowded += len(near) == 100
        _, vectors = np.linalg.eigh(np.cov(points[near].T))
        assert abs(frame[2] @ vectors[:, 0]) == pytest.approx(1, abs=1e-4)
        assert upright or abs(frame[0] @ vectors[:, 2]) == pytest.approx(1, abs=1e-4)
        local = (points[near] - points[i]) @ frame.T
        nearest = np.linalg.norm(local[:, None, :2] - pixels, axis=2).argmin(0)
        assert table[i].tolist() == near[nearest].tolist()
        np.testing.assert_allclose(depth[i], local[nearest, 2], atol=1e-6)
    assert 0 < crowded < len(points)


GRID = [(0.05 * i + 0.02, 0.05 * j + 0.02) for i, j in product(range(5), repeat=2)]


@pytest.mark.parametrize("upright", [False, True])
@pytest.mark.parametrize(
    "points",
    [[], [[1, 2, 3]], [[0.07 * k, 0, 0] for k in range(5)], [[a, b, 0] for a, b in GRID]],
    ids=["none", "isolated", "collinear", "flat"],
)
def test_degenerate_neighbourhoods_give_right_handed_frames(points, upright, device):
    points, frames, table, depth = images_of(points, device, upright)
    np.testing.assert_allclose(frames @ frames.mT - np.eye(3), 0, atol=1e-5)
    np.testing.assert_allclose(np.linalg.det(frames), 1, atol=1e-5)
    np.testing.assert_allclose(depth, 0, atol=1e-6)
    assert table[:, 4].tolist() == list(range(len(points)))


@pytest.mark.parametrize(
    ("points", "frame"),
    [
        ([[a, b, 0] for a, b in GRID], [[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
        ([[0, a, b] for a, b in GRID], [[0, 1, 0], [0, 0, 1], [1, 0, 0]]),
        ([[a, 0, b] for a, b in GRID], [[-1, 0, 0], [0, 0, 1], [0, 1, 0]]),
    ],
)
def test_upright_frames_follow_gravity(points, frame, device):
    np.testing.assert_allclose(images_of(points, device, True)[1] - frame, 0, atol=1e-5)


def test_normals_of_a_real_scan_match_open3d(real_data, open3d):
    scan = real_data / "scannet_raw/scans/scene0000_00/scene0000_00_vh_clean_2.ply"
    points, frames, _, _ = images_of(trimesh.load(scan, process=False).vertices, "cpu")
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(0.2, 100))
    agreement = np.abs((np.asarray(cloud.normals) * frames[:, 2]).sum(1))
    assert (agreement > 0.9999).mean() > 0.999
