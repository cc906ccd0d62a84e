"""`paper` against the authors' code, through `bench import`."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from bench.config import configure
from bench.datasets.augmentation import Augmentation
from bench.geometry.scene import GroundTruth, Scene
from bench.importing import import_checkpoint
from bench.methods.detector import Task, total_loss
from bench.trained import load_detector
from tests.methods.originals import CASES

# Our name, the authors' with its weight, and MMDetection3D's.
VOTENET_TERMS = [
    ("vote", "vote_loss", 10, "vote_loss"),
    ("objectness", "objectness_loss", 5, "objectness_loss"),
    ("center", "center_loss", 10, "center_loss"),
    ("heading_cls", "heading_cls_loss", 1, "dir_class_loss"),
    ("heading_reg", "heading_reg_loss", 10, "dir_res_loss"),
    ("size_cls", "size_cls_loss", 1, "size_class_loss"),
    ("size_reg", "size_reg_loss", 10, "size_res_loss"),
    ("sem_cls", "sem_cls_loss", 1, "semantic_loss"),
]


@pytest.fixture(scope="module", params=CASES)
def imported(request, tmp_path_factory):
    case, folder = CASES[request.param], tmp_path_factory.mktemp("imported")
    run = import_checkpoint(case.save(folder / "theirs.pth"), out=folder)
    assert run == folder / case.expected["dataset"] / "theirs/seed0"
    return case, load_detector(run).requires_grad_(False)


def test_the_detections_are_the_authors(imported):
    case, detector = imported
    assert list(detector.task.classes) == case.expected["classes"]
    case.assert_detected(detector.detect([case.scene.without_truth()])[0])


def test_each_term_of_the_loss_is_the_authors(imported):
    case, detector = imported
    terms, theirs = detector.stages()[0].loss([case.scene]), case.expected["losses"]
    theirs = theirs.get("training", theirs)
    if case.name.startswith("tr3d"):
        expected = {"focal": theirs["cls_loss"], "iou": theirs["bbox_loss"]}
    elif "mmdet3d" in case.name:
        expected = {ours: theirs[name] for ours, *_, name in VOTENET_TERMS}
    else:
        expected = {ours: weight * theirs[name] for ours, name, weight, _ in VOTENET_TERMS}
    tolerance = case.expected["tolerance"]["loss_relative"]
    assert {name: each.item() for name, each in terms.items()} == pytest.approx(expected, tolerance)
    assert total_loss(terms).item() == pytest.approx(theirs["total"], tolerance)


def test_each_scene_of_a_batch_keeps_its_own_labels(imported):
    case, detector = imported
    [stage], scene = detector.stages(), case.scene
    few = GroundTruth(
        scene.truth.boxes[:1], scene.truth.labels[:1], -(scene.truth.instances != 0).astype(int)
    )
    other = replace(scene, truth=few).turned(np.pi)
    losses = stage.loss([scene, other]), stage.loss([other, scene])
    torch.testing.assert_close(*losses, rtol=1e-4, atol=0)
    assert total_loss(losses[0]).item() != pytest.approx(
        total_loss(stage.loss([scene])).item(), 1e-3
    )


def built(method, data, preset="paper", **settings):
    config = configure(method, data, preset, {f"model.{k}": v for k, v in settings.items()})
    torch.manual_seed(0)
    task = Task(["a", "b"], config.data.cls.oriented, np.ones((1, 3)), np.zeros(1, int))
    return config.method.cls(config.settings.model, task)


def cloud(count):
    return Scene("it", np.random.default_rng(0).random((count, 3)), truth=GroundTruth.empty())


@pytest.mark.parametrize(
    ("method", "data", "mirror_y", "yaw", "scale", "shift", "epochs"),
    [
        ("votenet", "scannet", True, 5, 0, 0, 180),
        ("votenet", "sunrgbd", False, 30, 0.15, 0, 180),
        ("votenet", "s3dis", True, 5, 0, 0, 180),
        ("votenet", "demo_frames", False, 30, 0.15, 0, 180),
        ("tr3d", "scannet", True, np.degrees(0.02), 0.1, 0.1, 180),
        ("tr3d", "sunrgbd", False, 30, 0.15, 0.1, 60),
        ("tr3d", "s3dis", True, 0, 0.05, 0.1, 156),
        ("tr3d", "folder", True, 0, 0.05, 0.1, 156),
        ("tr3d", "demo_frames", False, 30, 0.15, 0.1, 60),
    ],
)
def test_each_dataset_has_its_recipe_or_the_nearest(
    method, data, mirror_y, yaw, scale, shift, epochs
):
    config, tr3d = configure(method, data), method == "tr3d"
    expected = Augmentation(True, True, False, yaw, scale, shift, 0, mirror_y, tr3d, not tr3d)
    assert (config.settings.augment, config.settings.model.schedule.epochs) == (expected, epochs)
    assert config.default_name == f"{method}-paper"


def test_a_recipe_sets_the_labels_and_classes_of_its_own_dataset():
    assert configure("votenet", "sunrgbd").settings.dataset.labels == "v1"
    assert configure("votenet", "sunrgbd", "mmdet3d").settings.dataset.labels is None
    assert configure("tr3d", "s3dis").settings.dataset.classes == "five"
    assert configure("tr3d", "s3dis", "tuned").settings.dataset.classes == "seven"


def test_tr3d_trains_on_as_many_points_as_its_recipe_says():
    def sizes(data, count, **settings):
        [stage], rng = built("tr3d", data, **settings).stages(), np.random.default_rng(0)
        scenes = stage.prepare([cloud(count)] * 40, rng)
        return [len(each.points) for each in scenes], len(np.unique(scenes[0].points, axis=0))

    assert sizes("s3dis", 130_000) == ([100_000] * 40, 100_000)
    assert sizes("s3dis", 0) == ([0] * 40, 0)
    counts, distinct = sizes("sunrgbd", 50_000)
    assert (set(counts), distinct) == ({100_000}, pytest.approx(50_000 * (1 - np.exp(-2)), 0.01))
    counts, distinct = sizes("scannet", 1000)
    assert 330 <= min(counts) < 400 < 900 < max(counts) <= 1000
    assert distinct == counts[0]
    assert sizes("scannet", 1000, points=5000) == (counts, distinct)
    assert sizes("scannet", 1000, points=300)[0] == [300] * 40


@pytest.mark.parametrize(("data", "seen"), [("s3dis", 300), ("folder", 300), ("scannet", 1000)])
def test_tr3d_tests_at_the_density_that_it_trained_at(data, seen):
    detector, sizes = built("tr3d", data, **{} if data == "scannet" else {"points": 300}).eval(), []
    detector.backbone.register_forward_pre_hook(
        lambda _, given: sizes.append(np.diff(given[0].clouds.offsets).tolist())
    )
    with torch.no_grad():
        detector.detect([cloud(1000), cloud(200)])
    assert sizes == [[seen, 200]]


def test_tr3ds_first_weights_are_the_authors():
    detector = built("tr3d", "scannet")
    ordinary, generative = detector.backbone.stem.conv.weight, detector.neck.steps[0].up.conv.weight
    assert ordinary.std().item() == pytest.approx((2 / (27 * 64)) ** 0.5, 0.03)
    assert generative.abs().max().item() == pytest.approx((27 * 128) ** -0.5, 1e-3)
    assert 0 < detector.head.boxes.bias.abs().max() < 128**-0.5


def test_votenets_first_weights_and_momentum_are_the_authors():
    detector = built("votenet", "scannet")
    pooling, hidden = detector.proposals.cluster, detector.voting.hidden
    assert pooling.from_offsets.weight.std().item() == pytest.approx((2 / 259) ** 0.5, 0.1)
    assert detector.voting.up[0][0].weight.std().item() == pytest.approx((2 / 512) ** 0.5, 0.02)
    assert hidden[0].weight.abs().max().item() == pytest.approx(256**-0.5, 1e-3)
    momenta = [hidden[1].momentum]
    for epoch in 19.9, 20, 60, 140, 179:
        detector.stages()[0].after_step(epoch / 180)
        momenta.append(hidden[1].momentum)
    assert momenta == [0.5, 0.5, 0.25, 1 / 16, 1 / 256, 1 / 512]


def test_votenet_draws_its_points_from_the_same_stored_ones():
    settings = {"stored_points": 3000, "voting.points": 2048}
    detector, drawn = built("votenet", "scannet", **settings).eval(), []
    detector.voting.register_forward_hook(lambda *call: drawn.append(call[2].cloud[0]))
    with torch.no_grad():
        for count in 9000, 9000, 2048, 100:
            detector.detect([cloud(count)])
    first, second, exact, few = drawn
    assert 2048 < len(torch.cat([first, second]).unique(dim=0)) <= 3000
    np.testing.assert_array_equal(exact, cloud(2048).points)
    assert len(few.unique(dim=0)) == 100


@pytest.mark.parametrize("preset", ["paper", "mmdet3d"])
@pytest.mark.parametrize("data", ["scannet", "sunrgbd"])
def test_votenets_gradients_are_finite_with_no_boxes_flat_boxes_and_over_64(data, preset):
    detector, scene = built("votenet", data, preset, **{"voting.points": 2048}), cloud(3000)
    boxes = np.random.default_rng(0).random((70, 7)) * [1, 1, 1, 1, 1, 0, 0]
    many = replace(scene, truth=GroundTruth(boxes, np.ones(70, int)))
    for batch in [scene], [many, scene]:
        total_loss(detector.stages()[0].loss(batch)).backward()
        assert all(each.grad.isfinite().all() for each in detector.parameters())
