import pytest
import torch
from torch.nn import functional

from bench.geometry.iou import box_iou
from bench.methods.blocks.refinement import corrections, refined, refinement_losses


def random_boxes(count):
    return torch.cat(
        [torch.randn(count, 3), torch.rand(count, 3) + 0.1, 7 * torch.randn(count, 1)], 1
    )


def test_corrections_give_any_box_back_with_at_most_an_eighth_of_a_turn():
    torch.manual_seed(0)
    boxes, rough = random_boxes(200), random_boxes(200)
    outputs = corrections(boxes, rough)
    assert outputs[:, 6].abs().max() <= torch.pi / 4
    assert box_iou(refined(outputs, rough, True), boxes).diagonal().min() > 0.999


def test_a_face_that_is_in_place_needs_no_correction():
    seen, whole = torch.tensor([[[0.25, 0, 0, 0.5, 1, 1, 0]], [[1.0, 0, 0, 2, 1, 1, 0]]])
    assert corrections(whole, seen).tolist() == [[0, 0, 0, 1.5, 0, 0, 0]]


def test_the_loss_counts_an_error_by_its_share_of_the_side_and_learns_the_iou():
    seen, whole = torch.tensor([[[0.25, 0, 0, 0.5, 1, 1, 0]], [[1.0, 0, 0, 2, 1, 1, 0]]])
    outputs = functional.pad(torch.zeros(1, 7), (0, 1), value=1).requires_grad_()
    loss = refinement_losses(outputs, seen, whole, oriented=False)
    loss.backward()
    assert loss.item() == pytest.approx(0.75 + functional.softplus(torch.ones(())).item() - 0.25)
    assert outputs.grad[0, 7].item() == pytest.approx(torch.ones(()).sigmoid().item() - 0.25)
