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
