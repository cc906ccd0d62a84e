from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.config import configure
from bench.datasets.demo import Demo
from bench.geometry.scene import GroundTruth, Scene
from bench.methods.detector import Task, total_loss
from bench.methods.tangent_frcnn.detector import TangentFasterRCNN
from tests.geometry.inputs import bumpy_surface

DEMO = Demo(Path(), Demo.defaults)
BOX = GroundTruth([[0, 0, 0.5, 1, 1, 1, 0.4]], [1])
PRESETS = pytest.mark.parametrize("preset", TangentFasterRCNN.presets)


def build(preset, **settings):
    changes = {"model.rpn.min_objectness": 0} | settings
    config = configure("tangent_frcnn", "demo", preset, changes).settings.model
    torch.manual_seed(0)
    return TangentFasterRCNN(config, Task(Demo.classes, False, np.ones((1, 3)), np.zeros(1, int)))


def scattered(count, truth=BOX):
    return Scene("few", np.random.default_rng(0).uniform(-0.5, 0.5, (count, 3)), truth=truth)


@PRESETS
@pytest.mark.parametrize("count", [0, 1, 2, 200])
@pytest.mark.parametrize("truth", [BOX, GroundTruth.empty()], ids=["an object", "no objects"])
def test_tiny_and_empty_scenes_train_and_detect(preset, count, truth):
    detector, scene = build(preset), scattered(count, truth)
    for stage in detector.stages():
        detector.zero_grad()
        total_loss(stage.loss([scene])).backward()
        assert all(each.grad.isfinite().all() for each in stage.module.parameters())
    with torch.no_grad():
        [found] = detector.eval().detect([scene.without_truth()])
    assert (len(found) > 0) == (count > 0)


@PRESETS
def test_no_confident_anchor_gives_no_detections(preset):
    detector = build(preset, **{"model.rpn.min_objectness": 1}).eval()
    with torch.no_grad():
        assert detector.detect([scattered(200)])[0].boxes.shape == (0, 7)


@PRESETS
@torch.no_grad()
def test_detections_do_not_depend_on_the_batch(preset):
    detector = build(preset).eval()
    room = DEMO.read("val_0000").without_truth()
    [alone] = detector.detect([room])
    together = detector.detect([scattered(300), scattered(0), replace(room), scattered(9)])[2]
    assert len(alone) > 10
    np.testing.assert_allclose(together.boxes, alone.boxes, atol=1e-4)
    np.testing.assert_allclose(together.scores, alone.scores, atol=1e-4)


def test_the_paper_preset_is_the_thesis():
    detector = TangentFasterRCNN(
        TangentFasterRCNN.presets["paper"], Task(Demo.classes, False, np.ones((1, 3)), np.zeros(1))
    )
    for network in detector.rpn, detector.classifier:
        shapes = [
            tuple(conv.conv.weight.shape) for block in network.encoder.blocks for conv in block
        ]
        assert shapes == [
            (9, 7, 32),
            (9, 32, 32),
            (9, 32, 64),
            (9, 64, 64),
            (9, 64, 128),
            (9, 128, 64),
        ]
    assert len(detector.rpn.anchors.sizes) == 5
    assert detector.classifier.dense.weight.shape[:2] == (1000, 64)
    assert detector.classifier.output.out_features == len(Demo.classes)


@pytest.mark.parametrize("device", ["triton"], indirect=True)
def test_both_stages_have_the_same_gradients_through_triton(device):
    narrow = {
        "model.rpn.encoder.widths": [[8], [8]],
        "model.classifier.encoder.widths": [[8], [8]],
        "model.classifier.grid_side": 3,
        "model.rpn.proposals": 2,
        # A region of two points has no plane, so the backends could choose different ones.
        "model.classifier.context": 0.3,
    }

    scene = Scene("corner", bumpy_surface(np.random.default_rng(0), 600, 0.6), truth=BOX)

    def gradients(detector):
        for stage in detector.stages():
            total_loss(stage.loss([scene])).backward()
        return torch.cat([each.grad.flatten().cpu() for each in detector.parameters()])

    through_triton = gradients(build("quick", **narrow).to(device))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bench.geometry.dispatch.on_cuda", lambda _: False)
        expected = gradients(build("quick", **narrow))
    assert (through_triton - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize(
    ("preset", "oriented"), [("paper", True), ("tuned", False), ("tuned", True)]
)
@torch.no_grad()
def test_only_tuned_gives_yaws_and_only_where_the_dataset_has_them(preset, oriented):
    plain = build(preset)
    detector = TangentFasterRCNN(plain.config, replace(plain.task, oriented=oriented)).eval()
    [found] = detector.detect([scattered(500).without_truth()])
    assert found.boxes[:, 6].any() == (preset == "tuned" and oriented)
    assert (found.masks is not None) == (preset == "tuned")
