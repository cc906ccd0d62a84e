import numpy as np
import pytest

from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.record import Record
from bench.metrics.thresholds import WITHOUT_VALIDATION, choose_thresholds

CLASSES = "chair", "extinguisher", "table", "desk"


def at(*places):
    return [[2 * x, 0, 0, 1, 1, 1, 0] for x in places]


TRUTH = GroundTruth(at(0, 1, 2, 3, 4), [0, 0, 1, 1, 2])
FOUND = Detections(
    at(0, 1, 8, 2, 3, 9, 4, 4),
    [0, 0, 0, 1, 1, 1, 2, 3],
    [0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.8, 0.6],
)


def test_each_class_gets_the_middle_of_the_gap_between_its_right_and_false_boxes():
    chosen = choose_thresholds(CLASSES, [TRUTH], [FOUND])
    assert chosen == pytest.approx({"chair": 0.6, "extinguisher": 0.15, "table": 0.4, "desk": 0.4})
    assert Record.of(CLASSES, {"a": TRUTH}, {"a": FOUND}).thresholds() == chosen


def test_a_box_under_a_likelier_class_is_not_counted():
    truth = GroundTruth(at(0, 1), [3, 2])
    found = Detections(at(0, 0, 1), [2, 3, 2], [0.3, 0.2, 0.9])
    assert choose_thresholds(CLASSES, [truth], [found])["desk"] == pytest.approx(0.6)


def test_scores_may_be_negative():
    found = Detections(at(0, 1, 8), [0, 0, 0], np.array([-1, -2, -6]))
    assert choose_thresholds(CLASSES, [TRUTH], [found])["chair"] == -4


def test_a_model_that_found_nothing_has_the_usual_threshold():
    assert set(choose_thresholds(CLASSES, [TRUTH], [Detections.empty()]).values()) == {
        WITHOUT_VALIDATION
    }
