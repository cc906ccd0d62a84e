import numpy as np
import pytest

from bench.geometry.scene import Detections, GroundTruth
from bench.metrics import diagnosis
from bench.metrics.record import Record


def cube(x, side=1.0):
    return [x, 0, 0, side, side, side, 0]


TRUTH = GroundTruth([cube(0), cube(10), cube(20), cube(30)], [0, 0, 1, 1])
PERFECT = [(0, 0, 0.9), (10, 0, 0.6), (20, 1, 0.9), (30, 1, 0.6)]
WITHOUT_ONE = PERFECT[:1] + PERFECT[2:]


def record(rows, truth=TRUTH, **uncertainty):
    xs, labels, scores = zip(*rows, strict=True) if rows else ((), (), ())
    found = Detections([cube(x) for x in xs], labels, scores, None, uncertainty)
    return Record.of(["chair", "table"], {"a": truth}, {"a": found})


@pytest.mark.parametrize(
    ("kind", "rows", "cost"),
    [
        (None, PERFECT, 0),
        ("wrong class", [*WITHOUT_ONE, (10, 1, 0.8)], 1 / 4 + 1 / 12),
        ("poor localisation", [*WITHOUT_ONE, (10.7, 0, 0.8)], 1 / 4),
        ("both", [*PERFECT, (20.7, 0, 0.8)], 1 / 12),
        ("duplicate", [*PERFECT, (0.1, 0, 0.8)], 1 / 12),
        ("background", [*PERFECT, (50, 0, 0.8)], 1 / 12),
        ("missed", WITHOUT_ONE, 1 / 4),
        ("missed", PERFECT[:2], 1 / 2),
        ("missed", [], 1),
    ],
)
def test_each_planted_error_is_charged_to_its_own_kind(kind, rows, cost):
    costs = diagnosis.error_costs(record(rows))
    assert len(costs) == 6
    assert costs == pytest.approx({name: cost * (name == kind) for name in costs})


def test_two_near_misses_on_one_object_mend_into_one_hit():
    costs = diagnosis.error_costs(record([*WITHOUT_ONE, (10.7, 0, 0.8), (9.3, 0, 0.7)]))
    assert costs["poor localisation"] == pytest.approx(1 / 4)


def test_ap_by_size_keeps_sizes_apart():
    truth = GroundTruth([cube(0, 0.3), cube(10, 1.1)], [0, 0])
    sizes = diagnosis.ap_by_size(record([(50, 0, 0.1), (10, 0, 0.5)], truth))
    np.testing.assert_equal(list(sizes.values()), [0, np.nan, 1])


def test_confusion_takes_each_objects_best_detection():
    found = record([(0, 0, 0.9), (0, 1, 0.5), (10, 0, 0.2), (10, 1, 0.8), (20, 1, 0.5)])
    assert diagnosis.confusion(found).tolist() == [[1, 1, 0], [0, 1, 1]]


def test_calibration_needs_scores_between_0_and_1():
    found = record([(0, 0, 1), (50, 0, 0.9), (10, 0, 0.35), (60, 0, 0.01)])
    np.testing.assert_allclose(diagnosis.calibration([found]), [[0.35, 1, 1], [0.95, 0.5, 2]])
    assert len(diagnosis.calibration([record([(0, 0, 3.5)])])) == 0


def test_uncertainty_is_judged_by_whether_it_finds_the_errors():
    found = record([(0, 0, 0.2), (50, 0, 0.9), (10, 0, 0.3)], box=[1, 9, 2], label=[5, 1, 0])
    assert diagnosis.doubt_aurocs(found) == {
        "box uncertainty": 1,
        "label uncertainty": 0.5,
        "low score": 0,
    }


def test_precision_curves_are_the_envelope():
    curves = diagnosis.precision_curves(
        record([*WITHOUT_ONE[:2], (50, 0, 0.8), (10, 0, 0.7)]), 0.25
    )
    np.testing.assert_allclose(curves[:, [0, 50, 51, 100]], [[1, 1, 2 / 3, 2 / 3], [1, 1, 0, 0]])


def test_the_telling_scenes_skip_those_without_objects():
    def finding(count):
        return Detections(TRUTH.boxes[:count], TRUTH.labels[:count], [1] * count)

    truths = dict.fromkeys("abcde", TRUTH) | {"bare": GroundTruth.empty()}
    found = dict(zip("abcde", map(finding, (1, 4, 0, 2, 3)), strict=True))
    roles = diagnosis.telling_scenes(Record.of(["chair", "table"], truths, found))
    assert list(roles.items()) == [("b", "best"), ("d", "median"), ("c", "worst")]
