"""What must hold for any boxes and masks, on seeded random ones with many ties and edge cases."""

import numpy as np
import pytest
import torch

from bench.geometry.boxes import moved, turned_about_origin
from bench.geometry.iou import box_iou, nms
from bench.geometry.scene import Detections, GroundTruth
from bench.methods.blocks.box_coding import BoxCoder
from bench.methods.blocks.refinement import corrections, refined
from bench.methods.tr3d.coding import CentreCoding, FaceCoding
from bench.metrics.box_ap import box_scores
from bench.metrics.mask_ap import MaskAP

CLASSES = "a", "b", "c"


@pytest.fixture(params=range(10))
def rng(request):
    return np.random.default_rng(request.param)


def boxes_of(rng, count):
    """Half of them lie on a lattice, so they share faces, corners and headings."""
    free = np.c_[
        rng.uniform(-1, 1, (count, 3)),
        np.exp(rng.uniform(-3, 1, (count, 3))),
        rng.uniform(-7, 7, count),
    ]
    steps = np.array([0.5] * 6 + [np.pi / 4])
    return np.where(rng.random((count, 1)) < 0.5, free, np.ceil(free / steps) * steps)


def test_iou_is_symmetric_bounded_and_blind_to_frame_unit_and_spelling(rng):
    a, b = boxes_of(rng, 60), boxes_of(rng, 50)
    iou, yaw, shift = box_iou(a, b), rng.uniform(-4, 4), rng.normal(0, 1000, 3)
    volumes = a[:, 3:6].prod(1)[:, None] / b[:, 3:6].prod(1)
    assert (iou >= 0).all()
    assert (iou <= np.minimum(volumes, 1 / volumes) + 1e-9).all()
    np.testing.assert_allclose(box_iou(a, a).diagonal(), 1)
    np.testing.assert_allclose(box_iou(b, a).T, iou, atol=1e-9)
    for change in (
        lambda boxes: moved(turned_about_origin(boxes, yaw), shift),
        lambda boxes: boxes * ([1000] * 6 + [1]),
        lambda boxes: boxes * [-1, 1, 1, 1, 1, 1, -1],
    ):
        np.testing.assert_allclose(box_iou(change(a), change(b)), iou, atol=1e-8)
    respelt = a[:, [0, 1, 2, 4, 3, 5, 6]] + np.eye(7)[6] * np.pi / 2
    np.testing.assert_allclose(box_iou(respelt, b), iou, atol=1e-9)


def test_nms_keeps_boxes_apart_gives_each_loss_a_cause_and_settles_at_once(rng):
    boxes, scores, threshold = boxes_of(rng, 200), rng.integers(20, size=200) / 20, rng.random() / 2
    kept = nms(boxes, scores, threshold)
    close = box_iou(boxes[kept], boxes) > threshold
    assert (close[:, kept] == np.eye(len(kept))).all()
    assert (close & (scores[kept, None] >= scores)).any(0).all()
    assert (np.diff(scores[kept]) <= 0).all()
    assert nms(boxes[kept], scores[kept], threshold).tolist() == list(range(len(kept)))


@pytest.mark.parametrize("oriented", [True, False])
def test_every_coding_gives_the_box_back(oriented, rng):
    boxes, rough = torch.tensor(boxes_of(rng, 200)).float().split(100)
    boxes[:, 6] *= oriented
    rough[:, 6] *= oriented
    sites, coder = rough[:, :3], BoxCoder(rng.uniform(0.2, 2, (4, 3)), 12, oriented)
    decoded = [
        each.decode(each.encode(boxes, sites), sites)
        for each in (coder, CentreCoding(oriented), FaceCoding(oriented))
    ]
    decoded.append(refined(corrections(boxes, rough), rough, oriented))
    # The paper's coding leaves the yaw of a square footprint open.
    oblong = (boxes[:, 3] - boxes[:, 4]).abs() > 0.01
    for each in decoded:
        assert box_iou(each, boxes).diagonal()[oblong].min() > 0.999


def box_scene(rng):
    truth = GroundTruth(boxes_of(rng, 8), rng.integers(3, size=8))
    chosen = rng.integers(8, size=20)
    boxes = truth.boxes[chosen] * rng.normal(1, 0.08, (20, 7))
    return truth, Detections(boxes, truth.labels[chosen], rng.random(20))


def box_ap(scenes):
    scores = box_scores(CLASSES, *zip(*scenes, strict=True))
    return np.array([scores[name] for name in ("mAP25", "mAP50", "mAR25", "mAR50")])


def test_box_ap_depends_only_on_the_ranking_of_hits(rng):
    scenes = [box_scene(rng) for _ in range(4)]
    ap25, ap50, ar25, ar50 = figures = box_ap(scenes)
    assert 0 < ap50 <= ap25 <= ar25 <= 1
    assert ap50 <= ar50 <= ar25

    def changed(change):
        return box_ap([(truth, change(truth, found)) for truth, found in scenes])

    def with_miss(score):
        miss = Detections([[50, 0, 0, 1, 1, 1, 0]], [0], [score])
        return changed(lambda _, found: Detections.join([found, miss]))

    for same in (
        box_ap(scenes[::-1]),
        changed(lambda _, found: found[rng.permutation(20)]),
        changed(lambda _, found: Detections(found.boxes, found.labels, np.log(found.scores))),
        with_miss(-1),
    ):
        np.testing.assert_allclose(same, figures)
    assert with_miss(2)[0] < ap25
    assert changed(lambda truth, _: Detections(truth.boxes, truth.labels, [1] * 8)).min() == 1


def mask_scene(rng):
    instances, labels = rng.integers(-1, 6, size=2000), rng.integers(3, size=6)
    chosen = rng.permutation(6)[:5]
    masks = [
        np.flatnonzero((instances == k) ^ (rng.random(2000) < rng.random() / 5)) for k in chosen
    ]
    return instances, labels, masks, labels[chosen], rng.random(5)


def mask_ap(*shares):
    whole = MaskAP(CLASSES)
    for scenes in shares:
        share = MaskAP(CLASSES)
        for scene in scenes:
            share.add(*scene)
        whole.absorb(share)
    return np.array([whole.scores()[name] for name in ("mAP", "mAP50", "mAP25")])


def test_mask_ap_is_blind_to_the_order_of_scenes_and_points_and_to_the_scores_scale(rng):
    scenes, order = [mask_scene(rng) for _ in range(4)], rng.permutation(2000)
    figures = mask_ap(scenes)
    assert 0 < figures[0] <= figures[1] <= figures[2] < 1
    shuffled = [
        (instances[order], own, [order.argsort()[mask] for mask in masks], labels, np.log(scores))
        for instances, own, masks, labels, scores in scenes
    ]
    np.testing.assert_allclose(mask_ap(shuffled), figures)
    np.testing.assert_allclose(mask_ap(scenes[1::2], scenes[::2]), figures)
    perfect = [
        (instances, own, [np.flatnonzero(instances == k) for k in range(6)], own, rng.random(6))
        for instances, own, *_ in scenes
    ]
    assert mask_ap(perfect).min() == 1
