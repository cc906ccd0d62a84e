import json
from importlib.util import find_spec
from math import cos, pi, sin

import numpy as np
import pytest
import torch

from bench.geometry import references
from bench.geometry.boxes import moved
from bench.geometry.iou import box_iou, nms


def tensor(values, device):
    return torch.tensor(np.array(values, float), device=device)


def test_iou_matches_every_golden_pair(golden, device):
    pairs = json.loads((golden / "iou_pairs.json").read_text())["pairs"]
    a, b = (tensor([pair[side] for pair in pairs], device) for side in "ab")
    expected = [pair["iou"] for pair in pairs]
    for first, second in (a, b), (b, a):
        found = torch.cat(
            [iou.diagonal() for iou in map(box_iou, first.split(16), second.split(16), strict=True)]
        )
        np.testing.assert_allclose(found.cpu(), expected, rtol=0, atol=1e-9)


def test_iou_matches_polygon_clipping(device):
    rng = np.random.default_rng(0)
    a, b = references.random_boxes(rng, 30), references.random_boxes(rng, 23)
    expected = np.array([[references.iou(p, q) for q in b] for p in a])
    assert 0.2 < (expected > 0).mean() < 0.8
    found = box_iou(tensor(a, device), tensor(b, device)).cpu()
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    assert not found[expected == 0].any()


SMALL = [11.897, -2.118, 3.263, 0.306, 0.382, 0.19, 0]
FAR = [-49.3915, 17.5002, 0, 6.41644, 2.78625, 1, 3.13511]
HUGE = [0, 0, 0, 180.6422271729, 136.3633728027, 1, 0.9559648633]
FLAT = [0, 0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (SMALL, SMALL, 1),
        (SMALL, [*SMALL[:3], 0.382, 0.306, 0.19, pi / 2], 1),
        (FAR, FAR, 1),
        (HUGE, HUGE, 1),
        ([0, 0, 0, 2, 1, 1, 0.3], [cos(0.3), sin(0.3), 0, 2, 1, 1, 0.3], 1 / 3),
        ([0, 0, 0, 2, 1, 1, 0.3], [2 * cos(0.3), 2 * sin(0.3), 0, 2, 1, 1, 0.3], 0),
        ([0, 0, 0, 1, 1, 1, 0], [0, 0, 0, 1, 1, 1, pi / 4], 0.5**0.5),
        (FLAT, FLAT, 0),
        ([0] * 7, [0, 0, 0, 1, 1, 1, 0], 0),
    ],
)
def test_iou_of_pairs_that_break_other_implementations(a, b, expected, device):
    found = box_iou(tensor([a], device), tensor([b], device)).item()
    assert found == pytest.approx(expected, abs=1e-12)
    assert 0 <= found <= 1


@pytest.mark.parametrize("far", [0, 3e4, 5e6, 1e12])
def test_no_overlap_is_lost_where_float32_cannot_tell_boxes_apart(far, device):
    rng = np.random.default_rng(2)
    a, b = (moved(references.random_boxes(rng, count), [far, -far, far]) for count in (70, 40))
    b[0] = a[0] + [0, 0, 0.999 * a[0, 5], 0, 0, 0, 0]
    found = box_iou(tensor(a, device), tensor(b, device)).cpu()
    np.testing.assert_allclose(found, box_iou(a, b), rtol=0, atol=1e-12)
    assert found[0, 0] > 0


def test_iou_of_arrays_is_an_array():
    found = box_iou(np.array([[0, 0, 0, 2, 1, 1, 0]]), np.array([[0, 0, 0, 1, 1, 1, 0]]))
    assert isinstance(found, np.ndarray)
    assert found.tolist() == [[0.5]]


def test_no_boxes(device):
    none, one = torch.zeros(0, 7, device=device), tensor([SMALL], device)
    assert box_iou(none, one).shape == (0, 1)
    assert box_iou(one, none).shape == (1, 0)
    assert nms(none, none[:, 0], 0.5).tolist() == []


@pytest.mark.parametrize("threshold", [0.02, 0.2])
def test_nms_matches_the_greedy_loop(threshold, device, monkeypatch):
    if find_spec("triton"):
        monkeypatch.setattr("bench.geometry.cuda.iou._SWEEP", 64)
    rng = np.random.default_rng(1)
    boxes, scores = references.random_boxes(rng, 150, 3), rng.random(150).round(2)
    expected = references.nms(box_iou(boxes, boxes), scores, threshold)
    assert nms(tensor(boxes, device), tensor(scores, device), threshold).tolist() == expected


def test_nms_keeps_a_box_exactly_at_the_threshold(device):
    boxes = tensor([[0, 0, 0, 2, 1, 1, 0], [0, 0, 0, 1, 1, 1, 0]], device)
    assert nms(boxes, tensor([1, 2], device), 0.5).tolist() == [1, 0]
    assert nms(boxes, tensor([1, 2], device), 0.49).tolist() == [1]
