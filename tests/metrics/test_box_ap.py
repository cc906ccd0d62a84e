import pytest

from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.box_ap import box_scores

CLASSES = ["chair", "sofa"]


def cube(x=0.0, length=1.0):
    return [x, 0, 0, length, 1, 1, 0]


CHAIR = GroundTruth([cube()], [0])


def test_a_class_without_ground_truth_counts_in_no_mean():
    scores = box_scores(CLASSES, [CHAIR], [Detections([cube(), cube(5)], [0, 1], [0.5, 0.9])])
    assert scores["AP25"] == {"chair": 1, "sofa": None}
    assert scores["mAP25"] == scores["mAR50"] == 1


def test_no_detections_score_zero_and_no_scenes_score_nothing():
    scores = box_scores(CLASSES, [CHAIR], [Detections.empty()])
    assert scores["mAP25"] == scores["mAR25"] == 0
    assert box_scores(CLASSES, [], [])["mAP25"] is None


def test_a_false_detection_in_an_empty_scene_counts():
    found = [Detections([cube()], [0], [0.9]), Detections([cube()], [0], [0.8])]
    assert box_scores(CLASSES, [GroundTruth.empty(), CHAIR], found)["mAP25"] == 0.5


def test_the_threshold_is_strict():
    scores = box_scores(CLASSES, [CHAIR], [Detections([cube(length=2)], [0], [1])])
    assert (scores["mAP25"], scores["mAP50"]) == (1, 0)


def test_a_duplicate_never_takes_the_second_best_object():
    truth = GroundTruth([cube(), cube(0.3)], [0, 0])
    scores = box_scores(CLASSES, [truth], [Detections([cube(), cube(0.1)], [0, 0], [0.9, 0.8])])
    assert scores["mAR25"] == 0.5


@pytest.mark.parametrize(("order", "expected"), [((0, 5), 1), ((5, 0), 0.5)])
def test_equal_scores_rank_as_listed(order, expected):
    found = Detections([cube(x) for x in order], [0, 0], [1, 1])
    assert box_scores(CLASSES, [CHAIR], [found])["mAP25"] == expected


def test_subsets_have_their_own_means():
    truth = GroundTruth([cube(), cube(5)], [0, 1])
    scores = box_scores(CLASSES, [truth], [Detections([cube()], [0], [1])], {"seats": ["chair"]})
    assert (scores["mAP25"], scores["subsets"]["seats"]["mAP25"]) == (0.5, 1)
