import math

import pytest
import torch

from bench.geometry.iou import box_iou
from bench.geometry.iou_loss import diou_loss, paired_iou

BOTH = pytest.mark.parametrize("oriented", [False, True])


def boxes(count, oriented, seed):
    drawn = torch.rand(count, 7, dtype=torch.float64, generator=torch.manual_seed(seed))
    return drawn * torch.tensor([1.5, 1.5, 1, 2, 2, 2, 7 * oriented]) + torch.tensor(
        [0, 0, 0, 0.1, 0.1, 0.1, 0]
    )


@BOTH
def test_it_is_the_exact_iou(oriented):
    a, b = boxes(300, oriented, 0), boxes(300, oriented, 1)
    expected = box_iou(a, b).diagonal()
    assert 100 < expected.count_nonzero() < 300
    torch.testing.assert_close(paired_iou(a, b, oriented), expected)


@BOTH
def test_the_loss_passes_a_gradient_check(oriented):
    pair = [boxes(20, oriented, seed).requires_grad_() for seed in (2, 3)]
    assert torch.autograd.gradcheck(lambda a, b: diou_loss(a, b, oriented), pair)


@pytest.mark.parametrize(
    ("other", "oriented", "expected"),
    [
        ([0, 0, 0, 2, 1, 1, 0], False, 0),
        ([1, 0, 0, 2, 1, 1, 0], False, 2 / 3 + 1 / 11),
        ([0, 3, 0, 2, 1, 1, math.pi / 2], True, 1 + 9 / (4 + 4.5**2 + 1)),
    ],
)
def test_known_losses(other, oriented, expected):
    a, b = torch.tensor([[0.0, 0, 0, 2, 1, 1, 0]]), torch.tensor([other]).float()
    assert diou_loss(a, b, oriented).item() == pytest.approx(expected, abs=1e-6)


@BOTH
@pytest.mark.parametrize(
    "other", [[0, 0, 0, 1, 1, 1, 0], [1, 0, 0, 1, 1, 1, 0], [0] * 7, [90, 0, 0, 1, 0, 1, 0]]
)
def test_equal_touching_and_flat_boxes_have_modest_gradients(other, oriented):
    box = torch.tensor([[0.0, 0, 0, 1, 1, 1, 0]], requires_grad=True)
    diou_loss(box, torch.tensor([other]).float(), oriented).backward()
    assert box.grad.abs().max() < 10
