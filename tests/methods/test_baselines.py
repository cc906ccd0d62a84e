"""VoteNet and TR3D, whole."""

from pathlib import Path

import numpy as np
import pytest
import torch

from bench.config import configure
from bench.datasets.demo import Demo
from bench.geometry.boxes import turned_about_origin
from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.geometry.table_conv import table_conv as convolve
from bench.methods.blocks import layers
from bench.methods.blocks.squaring import detect_squared
from bench.methods.detector import Task, total_loss
from bench.metrics.formats.mask_files import NYU40_IDS

BOX = GroundTruth([[0, 0, 0.5, 1, 1, 1, 0]], [1])
METHODS = pytest.mark.parametrize("method", ["tr3d", "votenet"])


def build(method, preset, oriented=False, settings=None):
    config = configure(method, "demo", preset, settings)
    torch.manual_seed(0)
    task = Task(list(NYU40_IDS), oriented, np.ones((1, 3)), np.zeros(1, int))
    return config.method.cls(config.settings.model, task)


def scattered(count, truth):
    return Scene("few", np.random.default_rng(0).uniform(-0.5, 0.5, (count, 3)), truth=truth)


@pytest.mark.parametrize(("method", "millions"), [("tr3d", 14.7), ("votenet", 0.95)])
def test_paper_has_the_published_size(method, millions):
    count = sum(each.numel() for each in build(method, "paper").parameters())
    assert count / 1e6 == pytest.approx(millions, abs=0.05)


def test_paper_follows_each_dataset_s_recipe_unless_told_otherwise():
    scannet, sunrgbd = (configure("tr3d", data) for data in ("scannet", "sunrgbd"))
    assert (scannet.settings.model.point_share, scannet.settings.model.points) == (0.33, None)
    assert (sunrgbd.settings.model.schedule.epochs, sunrgbd.settings.augment.shift) == (60, 0.1)
    assert (sunrgbd.settings.augment.yaw_degrees, sunrgbd.default_name) == (30, "tr3d-paper")
    more = {"model.voting.points": 40_000}
    assert configure("votenet", "sunrgbd", settings=more).overrides == more


@METHODS
@pytest.mark.parametrize("oriented", [False, True])
@pytest.mark.parametrize("count", [0, 1, 200])
@pytest.mark.parametrize("truth", [BOX, GroundTruth.empty()], ids=["an object", "no objects"])
def test_every_parameter_gets_a_finite_gradient_on_tiny_scenes(method, oriented, count, truth):
    detector = build(method, "quick", oriented)
    total_loss(detector.stages()[0].loss([scattered(count, truth)])).backward()
    assert all(each.grad.isfinite().all() for each in detector.parameters())


@METHODS
@pytest.mark.parametrize("preset", ["paper", "quick"])
def test_it_trains_under_mixed_precision(method, preset, monkeypatch):
    # As on CUDA.
    monkeypatch.setattr(layers, "table_conv", lambda *inputs: convolve(*inputs).bfloat16())
    detector = build(method, preset, True)
    with torch.autocast("cpu", torch.bfloat16):
        loss = total_loss(detector.stages()[0].loss([scattered(300, BOX)]))
    loss.backward()
    assert loss.dtype == torch.float32
    assert all(each.grad.isfinite().all() for each in detector.parameters())


@pytest.mark.parametrize("preset", ["paper", "quick"])
def test_tr3d_detects_the_same_in_a_batch(preset):
    detector = build("tr3d", preset, settings={"model.head.min_score": 0}).eval()
    scenes = scattered(40, None), scattered(0, None), scattered(300, None)
    with torch.no_grad():
        together, alone = detector.detect(scenes), [detector.detect([s])[0] for s in scenes]
    assert [len(each) > 0 for each in together] == [True, False, True]
    for a, b in zip(together, alone, strict=True):
        np.testing.assert_allclose(np.sort(a.scores), np.sort(b.scores), atol=1e-6)


def test_boxes_found_in_the_walls_frame_come_back_in_the_scene_s():
    room = Demo(Path(), Demo.defaults).read("val_0000")

    def oracle(scenes):
        truth = scenes[0].labelled
        assert np.abs(truth.boxes[:, 6]).max() < 0.01
        return [Detections(truth.boxes, truth.labels, np.ones(len(truth)))]

    [found] = detect_squared(oracle, [room.turned(0.5)], torch.device("cpu"))
    assert (
        box_iou(found.boxes, turned_about_origin(room.labelled.boxes, 0.5)).diagonal().min() > 0.99
    )


@pytest.mark.parametrize(
    ("method", "preset", "data", "settings"),
    [
        ("tr3d", "quick", "demo", ()),
        ("tr3d", "quick", "demo_frames", ()),
        ("votenet", "quick", "demo_frames", ()),
        (
            "tr3d",
            "paper",
            "demo_frames",
            (
                "model.backbone.widths=[16,32,32,32]",
                "model.backbone.blocks=[1,1,1,1]",
                "model.backbone.stem_width=8",
                "model.schedule.learning_rate=5e-3",
            ),
        ),
        (
            "votenet",
            "paper",
            "demo_frames",
            (
                "model.voting.points=2000",
                "model.voting.abstraction.centres=[256,128,32,16]",
                "model.voting.abstraction.neighbours=[8,8,8,8]",
                "model.proposals.clusters=128",
                # The recipe cuts its rate tenfold before half of the steps are done.
                "model.schedule.drops=[0.9]",
            ),
        ),
    ],
)
def test_it_learns_two_scenes(bench, method, preset, data, settings):
    settings += (
        "dataset.rooms=2",
        "augment.enabled=false",
        "train.validations=0",
        "model.color_dropout=0",
    )
    epochs = 400 if (method, preset) == ("votenet", "paper") else 100
    options = "--method", method, "--preset", preset, "--data", data, "--epochs", epochs
    done = bench("run", *options, "--name", "it", *settings)
    assert done.status == 0, done.err
    assert (
        bench("eval", f"runs/{data}/it/seed0", "--split", "train", "--json").json["box"]["mAP25"]
        > 0.8
    )
