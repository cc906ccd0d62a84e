"""Ways to break a kernel of the stand-in GPU, and to make it meet its checks."""

import pytest
import torch

from bench.geometry.iou import box_iou

OUTPUTS = {
    "_mark": (2, "points_in_boxes"),
    "_pairs": (2, "box_iou"),
    "_sweep": (1, "nms"),
    "_farthest": (2, "farthest_points"),
    "_balls": (2, "ball_query"),
    "_nearest": (2, "k_nearest"),
    "_search": (5, "nearest_neighbours"),
    "_survey": (7, "dbscan"),
    "_project": (3, "tangent_images"),
    "_forward": (3, "table_conv"),
    "_feature_gradient": (3, "table_conv"),
    "_weight_gradient": (3, "table_conv"),
}
"""By kernel: which of its arguments it fills, and its operator."""


def spoil(gpu, name):
    """The kernel gives the opposite order of its results."""
    right = gpu.kernels[name]

    def wrong(*arguments, **constants):
        right(*arguments, **constants)
        output = arguments[OUTPUTS[name][0]]
        output.copy_(output.flatten().flip(0).view_as(output))

    gpu.kernels[name] = wrong


def use():
    boxes = torch.ones(1, 7, device="cuda")
    assert box_iou(boxes, boxes).item() == pytest.approx(1)
