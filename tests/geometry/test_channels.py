from itertools import product
from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.augmentation import Augmentation
from bench.datasets.demo import Demo
from bench.engine.tiling import detect_whole
from bench.errors import InvalidData
from bench.geometry.channels import COMPUTED, with_channels
from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.methods.detector import Detector, Task


def corner(noise=0.0, step=0.03):
    """A floor and two walls of 3 m, and the normal of each point."""
    sides = np.arange(0.015, 3, step)
    plane = np.array([(0, *each) for each in product(sides, sides)])
    points = np.concatenate([np.roll(plane, axis, 1) for axis in range(3)])
    points += np.random.default_rng(0).normal(0, noise, points.shape)
    return Scene("corner", points, truth=GroundTruth.empty()), np.eye(3).repeat(len(plane), 0)


@pytest.mark.parametrize(("noise", "step"), [(0, 0.03), (0.003, 0.008), (0.003, 0.1)])
def test_normals_are_square_to_the_surface_and_face_the_room(noise, step):
    scene, expected = corner(noise, step)
    normals = with_channels(scene, ["normal"]).channels["normal"]
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1, 1e-5)
    off_the_creases = np.sort(scene.points, 1)[:, 1] > 3 * max(step, 0.03)
    assert (normals * expected).sum(1)[off_the_creases].min() > 0.97


def test_superpoints_are_numbered_without_gaps_and_stay_on_their_plane():
    scene, normals = corner()
    ids, planes = with_channels(scene, ["superpoint"]).channels["superpoint"], normals.argmax(1)
    assert np.bincount(ids).min() >= 20
    assert np.sort(np.bincount(ids))[-3:].sum() > 0.9 * len(ids)
    assert purity(ids, planes) > 0.98


def purity(segments, labels):
    counts = np.zeros((segments.max() + 1, labels.max() + 2))
    np.add.at(counts, (segments, labels + 1), 1)
    return counts.max(1).sum() / len(segments)


def test_superpoints_of_a_real_scan_follow_its_objects(real_data):
    [[scene]] = open_splits("scannet", real_data / "scannet_raw", "train")
    ids = with_channels(scene, ["superpoint"]).channels["superpoint"]
    assert 300 < ids.max() < 3000
    assert purity(ids, scene.labelled.instances) > 0.93


@pytest.mark.parametrize("count", [0, 1, 2, 17])
def test_any_number_of_points_gets_channels(count):
    found = with_channels(Scene("few", np.ones((count, 3))), COMPUTED).channels
    assert (found["normal"].shape, found["superpoint"].tolist()) == ((count, 3), [0] * count)


@pytest.mark.parametrize("seed", range(6))
def test_normals_turn_and_mirror_with_the_points(seed):
    points = np.random.default_rng(0).normal(size=(50, 3))
    points = np.vstack([points, -points])
    channels = {"normal": points / np.linalg.norm(points, axis=1)[:, None], "other": points}
    scene = Scene("ball", points, truth=GroundTruth.empty(), channels=channels)
    changed = Augmentation(yaw_degrees=40).apply(scene, np.random.default_rng(seed), True)
    for each in changed, scene.turned(seed + 1):
        outward = each.points - each.points.mean(0)
        outward /= np.linalg.norm(outward, axis=1)[:, None]
        np.testing.assert_allclose(each.channels["normal"], outward, atol=1e-5)
        np.testing.assert_array_equal(each.channels["other"], points)


def test_channels_follow_their_points_into_subsets_and_tiles():
    room = Demo(Path(), Demo.defaults).read("val_0000").thinned(5000)
    points = np.vstack([room.points + np.array([7 * k, 0, 0]) for k in range(4)])
    scene, seen = Scene("floor", points, channels={"height": points[:, 2]}), []

    class Looking(Detector):
        def detect(self, scenes):
            seen.extend(scenes)
            return [Detections.empty()]

    detect_whole(
        Looking(None, Task(["a"], False, np.ones((0, 3)), np.ones(0))), scene, None, False, True
    )
    assert len(seen) > 1
    for each in *seen, scene.thinned(9):
        np.testing.assert_allclose(each.channels["height"], each.points[:, 2], atol=1e-6)


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ({"a": np.zeros(3)}, "must have the shape"),
        ({"a": 1.0}, "must have the shape"),
        ({"normal": np.zeros((2, 2))}, "must have the shape"),
        ({"a": ["x", "y"]}, "must hold numbers"),
        ({"a": [0, np.nan]}, "is not finite"),
    ],
)
def test_a_channel_needs_a_row_of_numbers_for_each_point(channels, message):
    with pytest.raises(InvalidData, match=message):
        Scene("two", np.zeros((2, 3)), channels=channels)
