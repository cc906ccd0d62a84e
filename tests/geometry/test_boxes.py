from itertools import product
from math import pi

import numpy as np
import torch

from bench.geometry import references
from bench.geometry.boxes import axis_aligned, corners, instance_bounds, points_in_boxes, snapped


def test_yaw_turns_counter_clockwise(device):
    points = torch.tensor([[0.6, -0.6, 0], [0.6, 0.6, 0]], device=device)
    box = torch.tensor([[0, 0, 0, 2, 1, 1, pi / 4]], device=device)
    assert points_in_boxes(points, box)[0].tolist() == [1]


def test_points_in_boxes_matches_the_reference(device):
    rng = np.random.default_rng(0)
    points = rng.uniform(-3, 3, (2500, 3)).astype(np.float32)
    boxes = np.vstack([references.random_boxes(rng, 9), [[50, 0, 0, 1, 1, 1, 0]]])
    expected = [references.inside(points, box) for box in boxes]
    indices, counts = points_in_boxes(*(torch.tensor(a, device=device) for a in (points, boxes)))
    assert counts.tolist() == [len(each) for each in expected]
    assert indices.tolist() == np.concatenate(expected).tolist()


def test_no_points_or_no_boxes(device):
    points, boxes = torch.zeros(4, 3, device=device), torch.ones(2, 7, device=device)
    assert [part.tolist() for part in points_in_boxes(points[:0], boxes)] == [[], [0, 0]]
    assert [part.tolist() for part in points_in_boxes(points, boxes[:0])] == [[], []]


def test_instance_bounds_hold_their_points():
    points = np.array([[0.1, 0.2, 0.3], [9, 9, 9], [1.1, 2.2, 3.3], [5, 5, 5]])
    boxes = instance_bounds(points, np.array([0, -1, 0, 1]), 2)
    np.testing.assert_allclose(boxes, [[0.6, 1.2, 1.8, 1, 2, 3, 0], [5, 5, 5, 0, 0, 0, 0]])
    assert points_in_boxes(points.astype(np.float32), boxes)[0].tolist() == [0, 2, 3]


def test_a_box_snaps_to_the_points_near_it_and_an_empty_one_stays():
    points = np.float32([*np.mgrid[0:1.1:0.5, 0:1.1:0.5, 0:1.1:0.5].reshape(3, -1).T, [1.2, 0, 0]])
    rough = np.array([[0.5, 0.5, 0.7, 0.96, 1.5, 1.4, 0], [9, 9, 9, 1, 1, 1, 0]])
    assert snapped(rough, points, 0.03).tolist() == [[0.5, 0.5, 0.5, 1, 1, 1, 0], rough[1].tolist()]


def test_corners_go_through_the_boxs_own_axes_in_order():
    found = corners(np.array([[1, 1, 1, 4, 2, 1, pi / 2]]))[0] - 1
    expected = [[-y, 2 * x, z / 2] for x, y, z in product((-1, 1), repeat=3)]
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_axis_aligned_boxes_touch_the_corners():
    for box in references.random_boxes(np.random.default_rng(0), 10):
        expected = [*box[:3], *np.ptp(references.footprint(box), axis=0), box[5], 0]
        np.testing.assert_allclose(axis_aligned(box[None])[0], expected)
