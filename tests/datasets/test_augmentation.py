from dataclasses import replace

import numpy as np
import pytest

from bench.datasets.augmentation import Augmentation
from bench.geometry.boxes import points_in_boxes
from bench.geometry.references import random_boxes
from bench.geometry.scene import GroundTruth, Scene


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("oriented", [True, False])
def test_boxes_keep_exactly_their_points(oriented, seed):
    rng = np.random.default_rng(seed)
    boxes = random_boxes(rng, 6) * [1, 1, 1, 1, 1, 1, oriented]
    scene = Scene(
        "a", rng.uniform(-3, 3, (2000, 3)), rng.random((2000, 3)), GroundTruth(boxes, [0] * 6)
    )
    changed = Augmentation(yaw_degrees=180 * oriented).apply(scene, rng, oriented)
    assert not np.allclose(changed.points, scene.points)
    assert oriented or not changed.truth.boxes[:, 6].any()
    before, after = (points_in_boxes(each.points, each.truth.boxes)[0] for each in (scene, changed))
    assert after.tolist() == before.tolist()


def test_switched_off_it_changes_nothing():
    scene = Scene("a", [[1, 2, 3]], truth=GroundTruth.empty())
    assert Augmentation(enabled=False).apply(scene, np.random.default_rng(0), False) is scene


def moved(augmentation, boxes=(), count=400):
    """Where the origin and the three unit vectors land in many draws."""
    truth = GroundTruth(np.reshape(boxes, (-1, 7)), [0] * len(boxes))
    scene, rng = Scene("a", np.eye(4, 3, -1), truth=truth), np.random.default_rng(0)
    return np.array([augmentation.apply(scene, rng, True).points for _ in range(count)])


STILL = Augmentation(mirror=False, quarter_turns=False, yaw_degrees=0, scale=0, shift=0)


def test_x_and_y_are_mirrored_independently():
    points = moved(replace(STILL, mirror=True, mirror_y=True))
    signs, counts = np.unique(points[:, [1, 2], [0, 1]].round(6), axis=0, return_counts=True)
    assert signs.tolist() == [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    assert counts == pytest.approx([100] * 4, abs=25)


def test_a_shift_can_be_normal():
    shifts = moved(replace(STILL, shift=0.1, normal_shift=True))[:, 0]
    assert shifts.std() == pytest.approx(0.1, 0.1)
    assert np.abs(shifts).max() > 0.2


def test_a_scene_without_boxes_can_stay_unturned():
    turning = replace(STILL, yaw_degrees=30, turn_empty=False)
    assert not moved(turning, count=5)[:, 1, 1].any()
    assert moved(turning, [[0, 0, 0, 1, 1, 1, 0]], 5)[:, 1, 1].all()
