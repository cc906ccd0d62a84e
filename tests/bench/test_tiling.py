import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from bench.engine.tiling import detect_whole
from bench.geometry.scene import Detections, Scene
from bench.methods.detector import Detector, Task


class Lumps(Detector):
    """Finds the bounds of each lump of points, a little off, as a network would be."""

    def __init__(self):
        super().__init__(None, Task(["lump"], False, np.ones((1, 3)), np.zeros(1, int)))
        self.widths = []

    def detect(self, scenes):
        points = scenes[0].points
        self.widths.append(np.ptp(points, axis=0).max())
        numbers, rng = (
            DBSCAN(0.45, min_samples=1).fit_predict(points),
            np.random.default_rng(len(points)),
        )
        lumps = [points[numbers == k] for k in np.unique(numbers)]
        boxes = [[*(each.min(0) + each.max(0)) / 2, *np.ptp(each, axis=0), 0] for each in lumps]
        boxes += rng.uniform(-0.05, 0.05, (len(boxes), 7)) * [1, 1, 0, 0, 0, 0, 0]
        return [
            Detections(boxes, [0] * len(boxes), rng.random(len(boxes)), None, {"box": boxes[:, 3]})
        ]


def whole(detector, scene, least=None, square=False, tiles=True):
    return detect_whole(detector, scene, least, square, tiles).detections


def lumps(centres, origin=(0, 0, 0)):
    block = np.mgrid[-1:1:6j, -0.4:0.4:3j, 0:0.4:2j].reshape(3, -1).T
    return Scene("floor", np.concatenate([block + each for each in centres]), origin=origin)


@pytest.mark.parametrize("origin", [(0, 0, 0), (500_000, 5_000_000, 300)])
def test_each_object_is_found_once_and_whole_wherever_the_seams_are(origin):
    centres = np.mgrid[-15:26:2.5, -5.5:16:2, 0:1].reshape(3, -1).T
    detector = Lumps()
    found = whole(detector, lumps(centres, origin))
    distances, nearest = KDTree(centres[:, :2] + origin[:2]).query(found.boxes[:, :2])
    assert (sorted(nearest), distances.max() < 0.08) == (list(range(len(centres))), True)
    np.testing.assert_allclose(found.boxes[:, 3:5], [[2, 0.8]] * len(centres), atol=1e-4)
    assert np.array_equal(found.uncertainty["box"], found.boxes[:, 3])
    assert max(detector.widths) <= 16


@pytest.mark.parametrize(
    ("far", "tiles", "pieces"), [(13, True, 1), (900, True, 2), (900, False, 1)]
)
def test_only_long_scans_are_tiled_and_empty_space_costs_nothing(far, tiles, pieces):
    detector = Lumps()
    assert len(whole(detector, lumps([[0, 0, 0], [far, 0, 0]]), tiles=tiles)) == 2
    assert len(detector.widths) == pieces


def test_points_that_lie_very_far_away_change_nothing():
    room = lumps([[0, 0, 0], [3, 0, 0]])
    strays = np.array([[-500_000, -5_000_000, 0]] * 30 + [[20_000, 0, 30_000]])
    found = whole(Lumps(), Scene("odd", np.vstack([room.points, strays])), square=True)
    assert sorted(found.boxes[found.boxes[:, 3] > 0, 0].round()) == [0, 3]


def test_a_floor_without_a_confident_box_gives_none():
    assert len(whole(Lumps(), lumps([[0, 0, 0], [40, 0, 0]]), np.array([2]))) == 0
