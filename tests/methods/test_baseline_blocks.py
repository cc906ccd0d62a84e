import math
from itertools import pairwise

import numpy as np
import pytest
import torch

from bench.geometry.boxes import corners
from bench.geometry.clouds import Clouds
from bench.geometry.iou import box_iou
from bench.geometry.sampling import farthest_points
from bench.methods.blocks.detections import batched_nms
from bench.methods.blocks.pointnet2 import (
    Level,
    RowLinear,
    SetAbstractionConfig,
    SetAbstractionStack,
)
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.detector import Task
from bench.methods.tr3d.assignment import AssignmentConfig, Predictions, assign, coarse_classes
from bench.methods.tr3d.coding import CentreCoding, FaceCoding
from bench.methods.tr3d.config import PRESETS
from bench.methods.tr3d.tta import MOST_TRANSFORMS, TtaTransform
from bench.methods.votenet.proposals import by_distance
from bench.metrics.formats.mask_files import NYU40_IDS


def cubes(*xs, side=1):
    return torch.tensor([[x, 0, 0, side, side, side, 0] for x in xs]).float()


def along_x(xs, levels, boxes=None):
    sites, zeros = cubes(*xs), torch.zeros(len(xs), 7)
    predicted = sites if boxes is None else boxes
    return Predictions(
        sites[:, :3], torch.tensor(levels), zeros[:, 0] + 0.2, zeros, zeros, predicted
    )


def assigned(rule, count, predicted, boxes, levels):
    labels = torch.zeros(len(boxes), dtype=torch.int64)
    rows, taken = assign(
        AssignmentConfig(rule, count), predicted, boxes, labels, torch.tensor(levels)
    )
    return dict(zip(rows.tolist(), taken.tolist(), strict=True))


@pytest.mark.parametrize("coding", [CentreCoding, FaceCoding])
@pytest.mark.parametrize("oriented", [False, True])
def test_a_coded_box_comes_back(coding, oriented):
    torch.manual_seed(0)
    boxes = (torch.rand(200, 7) + 0.05) * torch.tensor([3, 3, 3, 2, 2, 2, 9 * oriented])
    coder, sites = coding(oriented), torch.randn(200, 3)
    codes = coder.encode(boxes, sites)
    assert codes.shape == (200, coder.width)
    assert box_iou(coder.decode(codes, sites), boxes).diagonal().min() > 0.999


def test_the_paper_s_yaw_outputs_split_the_summed_sides():
    codes = torch.tensor([[0, 0, 0, 0, math.log(2), 0, math.log(2), 0]])
    box = CentreCoding(True).decode(codes, torch.zeros(1, 3))[0]
    assert box.tolist() == pytest.approx([0, 0, 0, 1, 2, 1, math.pi / 4], abs=1e-5)


def test_a_box_takes_the_nearest_sites_of_its_level_and_a_site_its_nearest_box():
    predicted = along_x([0, 0.1, 0.6, 0.9, 5], [1, 0, 0, 0, 0])
    assert assigned("nearest", 2, predicted, cubes(0, 1), [0, 0]) == {1: 0, 2: 1, 3: 1}
    assert assigned("nearest", 2, predicted, cubes(9), [1]) == {0: 0}


def test_by_cost_a_box_takes_the_sites_on_it_that_predict_it_best():
    predicted = along_x([0, 0.3, 0.55, 0.7], [0] * 4, cubes(0.6, 0.1, 0, 0))
    assert assigned("cost", 2, predicted, cubes(0), [0]) == {1: 0, 2: 0}
    assert assigned("cost", 9, predicted, cubes(0), [0]) == {0: 0, 1: 0, 2: 0}


def test_classes_are_coarse_by_name_on_scannet_and_else_by_size():
    sizes, labels = np.array([[0.5, 0.5, 3], [0.3, 2, 1], [0.6, 0.3, 1]]), np.array([0, 1, 1])

    def coarse(classes):
        return coarse_classes(AssignmentConfig(), Task(list(classes), False, sizes, labels))

    assert coarse("abc") == [False, True, False]
    flags = dict(zip(NYU40_IDS, coarse(NYU40_IDS), strict=True))
    assert (sum(flags.values()), flags["window"], flags["door"]) == (9, True, False)


def test_nms_keeps_classes_apart_and_can_ignore_height(device):
    boxes, labels = cubes(0, 0, 0, 0).to(device), torch.tensor([0, 1, 0, 0], device=device)
    boxes[3, 2], scores = 5, torch.tensor([0.9, 0.8, 0.7, 0.6], device=device)
    assert batched_nms(boxes, labels, scores, 0.5).tolist() == [0, 1, 3]
    assert batched_nms(boxes, labels, scores, 0.5, footprints=True).tolist() == [0, 1]


def test_clusters_are_positive_near_a_centre_of_their_own_scene_and_negative_far_from_all():
    centres = cubes(0.2, 0.5, 0.7, 3)[None, :, :3].repeat(2, 1, 1)
    assigned, weights = by_distance(centres, cubes(0, 3), torch.tensor([0, 1]))
    assert assigned.tolist() == [[0, -1, -1, -1], [-1, -1, -1, 1]]
    torch.testing.assert_close(weights, torch.tensor([[0.8, 0, 0.2, 0.2], [0.2, 0.2, 0.2, 0.8]]))


def test_the_rate_falls_tenfold_at_each_drop():
    factors = [PRESETS["paper"].schedule.rate_factor(epoch / 12) for epoch in (0, 7.9, 8, 11)]
    assert factors == pytest.approx([1, 1, 0.1, 0.01])


@pytest.mark.parametrize("distinct", [300, 20])
def test_every_level_s_centres_are_the_farthest_points_of_the_level_before(distinct):
    points = (
        torch.randint(8, (2, distinct, 3), generator=torch.manual_seed(0)).float().repeat(1, 2, 1)
    )
    config = SetAbstractionConfig((40, 25, 30), (1, 2, 3), (4, 4, 4), ((4,), (4,), (4,)))
    levels = SetAbstractionStack(3, config)(Level(points, points))
    for before, level in pairwise(levels):
        chosen = farthest_points(before.points, level.points.shape[1])
        assert torch.equal(level.points, before.points[torch.arange(2)[:, None], chosen])


def test_the_row_layer_is_a_linear_one():
    layer, rows = RowLinear(5, 7), torch.randn(5, 33).T.requires_grad_()
    ours, plain = (
        [out, *torch.autograd.grad(out.square().sum(), (rows, layer.weight))]
        for out in (layer(rows), rows @ layer.weight.T)
    )
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-4)


def test_a_box_found_in_any_view_comes_back_to_its_place():
    box = np.array([[1, 2, 0.5, 2, 1, 0.6, 0.3]])
    points = torch.tensor(corners(box)[0]).float()
    surfaces, centres = Surfaces(Clouds.join([points]), torch.zeros(8, 4)), set()
    for view in (TtaTransform(k, 0.16) for k in range(MOST_TRANSFORMS)):
        seen = view.apply(surfaces).clouds.points
        along = seen[4] - seen[0]
        found = torch.tensor([[*seen.mean(0), 2, 1, 0.6, along[1].atan2(along[0])]])
        assert box_iou(view.invert(found).numpy(), box).item() == pytest.approx(1, abs=1e-5)
        centres.add(tuple(seen.mean(0)[:2].round().tolist()))
    assert len(centres) == MOST_TRANSFORMS
