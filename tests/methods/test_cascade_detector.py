import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.config import configure
from bench.datasets.demo import DemoFrames
from bench.geometry.boxes import points_in_boxes
from bench.geometry.iou import box_iou
from bench.geometry.scene import GroundTruth, Scene
from bench.methods.blocks.refinement import turned
from bench.methods.dbscan_epn.detector import Cascade
from bench.methods.dbscan_epn.objects import Objects, crop
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.detector import Task, total_loss

FRAMES = DemoFrames(Path(), DemoFrames.defaults)
TASK = Task(
    FRAMES.classes, True, np.random.default_rng(0).uniform(0.3, 2, (20, 3)), np.zeros(20, int)
)


def build(preset="quick", foreground=None, **settings):
    """`foreground` makes the untrained first module say that of every point."""
    changes = {f"model.{name}": value for name, value in settings.items()}
    torch.manual_seed(0)
    detector = Cascade(configure("dbscan_epn", "demo", preset, changes).settings.model, TASK).eval()
    if foreground is not None:
        detector.foreground.network.output.bias.data[int(foreground)] = 5
    return detector


@torch.no_grad()
def detect(detector, scene, seed=0):
    torch.manual_seed(seed)
    return detector.detect([scene.without_truth()])[0]


def blobs(count, points=60):
    rng = np.random.default_rng(0)
    parts = [
        rng.uniform(0, 0.15, (points + 5 * k, 3)) + np.array([3 * k, 0, 0]) for k in range(count)
    ]
    return Scene("blobs", np.concatenate(parts))


def test_the_paper_preset_keeps_the_15_largest_instances_as_masks():
    scene = blobs(18)
    found = detect(build("paper", True, **{"epn.points": 64}), scene)
    assert [len(mask) for mask in found.masks] == list(range(145, 70, -5))
    assert all(np.ptp(scene.points[mask], axis=0).max() < 0.2 for mask in found.masks)
    kept = np.isfinite(found.point_uncertainty["centre"])
    assert kept.all()


@pytest.mark.parametrize("preset", Cascade.presets)
def test_no_foreground_or_no_cluster_gives_an_empty_result(preset):
    sparse = Scene("sparse", np.arange(60).reshape(20, 3))
    for detector, scene in (build(preset, False), blobs(2)), (build(preset, True), sparse):
        found = detect(detector, scene)
        assert (found.boxes.shape, found.masks) == ((0, 7), [])
        assert len(found.point_uncertainty["foreground"]) == len(scene.points)
        assert np.isnan(found.point_uncertainty["centre"]).all()


@pytest.mark.parametrize(
    ("kind", "output"), [("dropout", "foreground"), ("label", "foreground_label")]
)
def test_uncertain_points_are_dropped(kind, output):
    scene, settings = blobs(3), {"epn.points": 8, "foreground.variance": kind}
    variance = detect(build("paper", True, **settings), scene).point_uncertainty[output]
    threshold = np.median(variance) * 1.000001
    strict = build("paper", True, **{"foreground.variance_threshold": threshold}, **settings)
    kept = np.concatenate(detect(strict, scene).masks)
    assert len(scene.points) / 3 < len(kept) < len(scene.points) * 2 / 3
    assert variance[kept].max() <= threshold


@pytest.mark.parametrize(("probability", "kept"), [(0.7, 0), (0.75, 2)])
def test_the_papers_filter_drops_unsure_labels_that_dropout_does_not_move(probability, kept):
    detector = build("paper", **{"epn.points": 8})
    output = detector.foreground.network.output
    output.weight.data.zero_()
    output.bias.data = torch.tensor([1 - probability, probability]).log()
    found = detect(detector, blobs(2))
    variances = found.point_uncertainty
    np.testing.assert_allclose(variances["foreground_label"], probability * (1 - probability), 1e-5)
    assert (len(found), variances["foreground"].max()) == (kept, pytest.approx(0, abs=1e-9))


def test_the_papers_offsets_network_sees_where_the_centroid_is():
    detector, seen = build("paper", True, **{"epn.points": 8}), []
    detector.instances.network.down.register_forward_pre_hook(lambda _, given: seen.extend(given))
    detect(detector, scene := blobs(1))
    centroids = seen[0].points[0] - seen[0].features[0, :, -3:]
    np.testing.assert_allclose(centroids - torch.tensor(scene.points.mean(0)), 0, atol=1e-6)


def test_the_papers_epn_has_the_earlier_codes_norms_and_decay():
    detector = build("paper")
    norms = [each for each in detector.epn.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    dense = [layer for mlp in (*detector.epn.hidden, detector.epn.branches.dense) for layer in mlp]
    assert (norms, [isinstance(each[1], torch.nn.BatchNorm1d) for each in dense]) == (
        [],
        [True] * 10,
    )
    schedule = detector.stages()[2].schedule
    factors = [
        schedule.rate_factor_at(samples // 16, 10**6) for samples in (199_999, 200_000, 400_000)
    ]
    assert factors == pytest.approx([1, 0.7, 0.49])


@pytest.mark.parametrize(("miss", "expected"), [(0.5, 1**2 / 2), (3, 2 * (6 - 1))])
def test_the_papers_huber_acts_on_the_norm_of_the_batchs_error(miss, expected):
    coder = build("paper", **{"epn.loss_weights": [0, 0, 1, 0, 0]}).epn.coder
    heads = [torch.zeros(5, width) for width in coder.widths]
    boxes, real = torch.tensor([[miss, 0, 0, 1, 1, 1, 0]] * 5), torch.arange(5) < 4
    assert coder.batch_loss(heads, torch.zeros(5, 7), boxes, real).item() == pytest.approx(expected)


def test_a_seed_repeats_the_passes_and_one_pass_has_no_variance():
    detector, scene = build(foreground=True), blobs(3)
    first, again, other = (detect(detector, scene, seed) for seed in (0, 0, 1))
    for kind in "class", "box":
        assert first.uncertainty[kind].min() > 0
        assert first.uncertainty[kind].tolist() == again.uncertainty[kind].tolist()
        assert first.uncertainty[kind].tolist() != other.uncertainty[kind].tolist()
    single = detect(build(foreground=True, passes=1), scene)
    assert not any(
        each.any() for each in (*single.uncertainty.values(), *single.point_uncertainty.values())
    )


def test_passes_never_repeat_a_backbone_or_update_batch_norm():
    detector, calls = build(foreground=True), []
    for module in (
        detector.foreground.network.down,
        detector.instances.network.down,
        detector.epn.branches.cnn,
    ):
        module.register_forward_hook(lambda _, inputs, __: calls.append(inputs))
    before = {name: value.clone() for name, value in detector.state_dict().items()}
    assert len(detect(detector, blobs(3))) > 0
    assert len(calls) == 3
    assert all(torch.equal(value, before[name]) for name, value in detector.state_dict().items())


@pytest.mark.parametrize(
    ("settings", "channels"),
    [
        ({}, 3),
        ({"epn.branches.edges.multipliers": [5, 8, 10]}, 9),
        ({"epn.branches.use_edges": False}, 0),
    ],
)
def test_each_of_the_six_losses_trains_its_head(settings, channels):
    epn = build("paper", **settings).epn
    assert epn.branches.width == (2048 if channels else 1024)
    assert not channels or epn.branches.cnn[0].in_channels == channels
    objects = Objects(torch.rand(1, 40, 3), torch.ones(1, 40, dtype=bool), torch.zeros(1, 7), None)
    box = torch.tensor([[1, 1, 1, 0.9, 0.6, 0.7, 1.4]])
    total_loss(epn.loss(objects, torch.tensor([2]), box)).backward()
    classes, anchors, bins, residuals = (head.bias.grad for head in epn.outputs)
    assert (classes.argmin(), bins.argmin(), len(anchors), len(bins)) == (2, 1, 4, 4)
    anchor = int(anchors.argmin())
    assert residuals.nonzero().flatten().tolist() == [
        0,
        1,
        2,
        *range(3 + 3 * anchor, 6 + 3 * anchor),
        16,
    ]


def test_quick_learns_frames_and_its_run_stores_the_uncertainty(bench):
    options = (
        "--set",
        "dataset.rooms=4",
        "--set",
        "augment.enabled=false",
        "--set",
        "train.validations=0",
    )
    bench(
        "run",
        "--method",
        "dbscan_epn",
        "--data",
        "demo_frames",
        "--preset",
        "quick",
        "--epochs",
        70,
        *options,
        "--name",
        "it",
    )
    run = Path("runs/demo_frames/it/seed0")
    seen = bench("eval", run, "--split", "train", "--json").json
    assert seen["box"]["mAP25"] > 0.6
    assert seen["stages"]["foreground"]["bayesian_mean"] > 0.9
    assert seen["stages"]["foreground"]["variance_auroc"] > 0.7
    assert seen["stages"]["instances"]["instance_AP25"] > 0.7
    assert seen["stages"]["epn"]["oracle_accuracy"] > 0.8
    for scene in json.loads((run / "pred.json").read_text())["scenes"].values():
        assert [len(scene["uncertainty"][kind]) for kind in ("class", "box")] == [
            len(scene["boxes"])
        ] * 2
    with np.load(run / "scenes.npz") as stored:
        assert len(stored["ids"]) == 3
        assert (
            len(stored["2/uncertainty/foreground"])
            == len(stored["2/uncertainty/centre"])
            == len(stored["2/points"])
        )


def test_a_frames_boxes_are_oriented_amodal_and_hold_their_points():
    shares = []
    for id in FRAMES.splits()["val"][:10]:
        frame = FRAMES.read(id)
        assert frame.points[:, 1].min() > 0
        for k, box in enumerate(frame.truth.boxes):
            own = frame.points[frame.truth.instances == k]
            assert points_in_boxes(own, box[None] + [0, 0, 0, 0.2, 0.2, 0.2, 0])[1] > 0.98 * len(
                own
            )
            shares.append(np.ptp(own[:, 2]) / box[5])
    assert min(shares) < 0.5


@pytest.mark.parametrize("yaw", [0.3, -0.7, 2.0])
def test_the_fitted_box_follows_two_faces_despite_stray_points(yaw):
    rng = np.random.default_rng(0)
    front, side = (rng.uniform(0, size, (90, 3)) for size in ((1.6, 0.01, 1), (0.01, 0.6, 1)))
    points = np.concatenate([front, side, rng.uniform(0, (1.6, 0.6, 1), (12, 3))])
    points = turned(torch.tensor(points), torch.tensor(yaw)).numpy()
    detector = build()
    [scan] = detector.scans([Scene("corner", points)])
    [box] = detector.epn.cut(
        scan, (torch.zeros(len(scan), dtype=int), torch.tensor([0]))
    ).references
    centre = turned(torch.tensor([0.8, 0.3, 0.5]), torch.tensor(yaw))
    assert abs(box[6]) <= np.pi / 4 + 1e-6
    assert box_iou(box[None], torch.tensor([[*centre, 1.6, 0.6, 1, yaw]])) > 0.85


def test_a_view_keeps_a_clusters_own_points_apart_from_those_around_it():
    detector = build(**{"spacing": None})
    points = [[-0.1, -0.1, 0.5], [0.1, 0.1, 0.5], [0.5, -0.2, 0], [9, 0, 0]]
    [scan] = detector.scans([Scene("few", points)])
    detector.epn.coder.oriented = False
    [view] = detector.epn.cut(scan, (torch.tensor([0, 0, -1, -1]), torch.tensor([0]))).bev
    assert view.nonzero().tolist() == [[0, 15, 10], [8, 11, 11], [8, 12, 12]]


@torch.no_grad()
def test_scenes_that_share_a_scan_do_not_touch_each_other():
    """They overlap in space. Each is sampled whole, so only the order of its points is random."""
    detector = build(foreground=True, passes=1, **{"instances.proposals": 3, "spacing": None})
    detector.instances.network.output.weight.zero_()
    frames = [FRAMES.read(f"val_000{k}").thinned(300) for k in range(2)]
    empty = Scene("empty", np.zeros((0, 3)), truth=GroundTruth.empty())
    scenes = [
        replace(blobs(5), truth=GroundTruth.empty()),
        empty,
        *frames,
        replace(blobs(2), truth=GroundTruth([[0, 0, 0, 1, 1, 1, 0]], [2])),
    ]
    joined, *alone = (Scan.of(own, None, False, "cpu") for own in [scenes, *zip(scenes)])

    def numbered_through(parts, counts):
        firsts = np.cumsum([0, *counts])
        return torch.cat(
            [own.where(own < 0, own + k) for own, k in zip(parts, firsts, strict=False)]
        )

    instance_ids = numbered_through(
        [each.instance_ids for each in alone], [len(each.boxes) for each in alone]
    )
    assert torch.equal(joined.instance_ids, instance_ids)
    torch.testing.assert_close(joined.shapes, torch.cat([each.shapes for each in alone]))

    together, apart = detector.segment(joined)[0], [detector.segment(each)[0] for each in alone]
    counts = [each.count for each in apart]
    assert (counts[:2], counts[-1], together.count) == ([3, 0], 2, sum(counts))
    assert torch.equal(together.ids, numbered_through([each.ids for each in apart], counts))

    cut = partial(crop, count=400, fitted=False, oriented=False, with_bev=True)
    bev = [
        cut(scan, [(own.ids, own.proposals)]).bev for scan, own in zip(alone, apart, strict=True)
    ]
    both = cut(joined, [(joined.instance_ids, joined.present), (together.ids, together.proposals)])
    torch.testing.assert_close(both.bev[len(joined.present) :], torch.cat(bev))
