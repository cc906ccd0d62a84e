import numpy as np
import pytest

from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.metrics.box_ap import match_boxes
from bench.metrics.formats.named_boxes import NamedBoxes
from bench.metrics.ranking import Ranking
from bench.reports.outcomes import Outcome, outcomes
from bench.reports.scene_view import Layer, View, class_layers, packed

SCENE = Scene("a", np.eye(3))


def cubes(places, names, scores=None):
    boxes = np.array([[x, 0, 0, 1, 1, 1, 0] for x in places], float).reshape(-1, 7)
    return NamedBoxes(boxes, names, scores and np.array(scores))


def test_each_box_has_its_object_its_iou_and_its_error_at_each_threshold():
    truth = cubes([0, 3], ["chair", "table"])
    found = cubes([0, 0.5, 3, 9], ["chair"] * 4, [0.2, 0.9, 0.5, 0.6])
    assert outcomes(truth, found) == [
        Outcome(0, 1, {"0.25": "duplicate"}),
        Outcome(0, 0.3333, {"0.5": "poor localisation"}),
        Outcome(None, 0, {"0.25": "wrong class", "0.5": "wrong class"}),
        Outcome(None, 0, {"0.25": "background", "0.5": "background"}),
    ]


def test_in_a_scene_without_objects_every_box_is_false():
    assert outcomes(cubes([], []), cubes([], [])) == []
    assert outcomes(cubes([], []), cubes([0], ["chair"]))[0].errors["0.25"] == "background"


@pytest.mark.parametrize("min_score", [None, 0, 0.3, 0.7])
@pytest.mark.parametrize("iou", [0.25, 0.5])
def test_the_packed_verdicts_are_the_evaluators_on_the_boxes_that_show(min_score, iou):
    rng, classes = np.random.default_rng(0), ["a", "b", "c"]
    truth = GroundTruth(cubes(range(30), ["a"] * 30).boxes, rng.integers(3, size=30))
    boxes = cubes(rng.uniform(0, 30, 200), ["a"] * 200).boxes
    found = Detections(boxes, rng.integers(3, size=200), rng.random(200).round(1))
    layer = Layer.of("it", NamedBoxes.of(found, classes), 0, {"a": 0.2, "b": 0.5, "c": 0.8})
    view = View("a", SCENE, [Layer("truth", NamedBoxes.of(truth, classes), None), layer])
    shown = np.flatnonzero(layer.shown(min_score))
    ranking = Ranking.of([match_boxes(truth, found[shown])])
    boxes, among = packed(view, 3)["layers"][0]["boxes"], "all" if min_score == 0 else "distinct"
    right = {k for k in shown if str(iou) not in boxes[k][among]["errors"]}
    assert right == set(shown[ranking.rows[ranking.hits(iou)]])
    assert 0 < len(right) < len(shown)


def test_a_class_that_was_never_detected_has_a_layer_for_its_misses():
    truth = Layer("truth", cubes([0, 3], ["chair", "table"]), None)
    chairs = class_layers(cubes([0], ["chair"], [0.9]), ["chair", "table"])
    for layers in [truth, *chairs], [truth]:
        scene = packed(View("a", SCENE, layers), 3)
        assert [layer["name"] for layer in scene["layers"]] == ["chair", "table"]
