"""A box as a correction of a rough one: each face moves outwards, and the whole turns a little."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from bench.geometry.boxes import turned_xy
from bench.geometry.iou import box_iou
from bench.methods.blocks.sizes import THINNEST

OUTPUTS = 8
"""The three low faces and the three high ones in metres, the turn, and the logit of the IoU."""

# An error counts as a share of the side, as in the IoU, but a thin side must not dominate.
_SHORTEST_SIDE = 0.3


def turned(vectors: Tensor, yaw: Tensor) -> Tensor:
    """Turns (..., 3) vectors counter-clockwise about z, by the (...) `yaw` in radians."""
    x, y, z = vectors.unbind(-1)
    return torch.stack([*turned_xy(x, y, yaw.cos(), yaw.sin()), z], -1)


def in_frame(points: Tensor, boxes: Tensor) -> Tensor:
    """The offsets of (..., 3) points from the centres of (..., 7) boxes, on the boxes' own axes."""
    return turned(points - boxes[..., :3], -boxes[..., 6])


def refined(outputs: Tensor, rough: Tensor, oriented: bool) -> Tensor:
    """The (..., 7) boxes that (..., OUTPUTS) outputs make of `rough` ones."""
    low, high, turn = outputs[..., :3], outputs[..., 3:6], outputs[..., 6] * oriented
    centres = rough[..., :3] + turned((high - low) / 2, rough[..., 6])
    sizes = (rough[..., 3:6] + low + high).clamp(min=THINNEST)
    return torch.cat([centres, sizes, (rough[..., 6] + turn)[..., None]], -1)


def expected_iou(outputs: Tensor) -> Tensor:
    return outputs[..., 7].sigmoid()


def swapped_sides(boxes: Tensor) -> Tensor:
    """The (K, 3) sizes of boxes after a quarter turn."""
    return torch.cat([boxes[:, 4:5], boxes[:, 3:4], boxes[:, 5:6]], 1)


def corrections(boxes: Tensor, rough: Tensor) -> Tensor:
    """The (K, 7) box deltas from `rough` to `boxes`. A quarter turn only swaps a box's sides."""
    quarters = (boxes[:, 6] - rough[:, 6]) / (math.pi / 2)
    swapped = quarters.round()[:, None] % 2 == 1
    growth = (torch.where(swapped, swapped_sides(boxes), boxes[:, 3:6]) - rough[:, 3:6]) / 2
    shift, turn = in_frame(boxes[:, :3], rough), (quarters - quarters.round()) * math.pi / 2
    return torch.cat([growth - shift, growth + shift, turn[:, None]], 1)


def refinement_losses(outputs: Tensor, rough: Tensor, boxes: Tensor, oriented: bool) -> Tensor:
    """The (K,) sums of L1 on the corrections and the cross entropy of the IoU that they reach."""
    targets = corrections(boxes, rough)
    sides = (rough[:, 3:6] + targets[:, :3] + targets[:, 3:6]).clamp(min=_SHORTEST_SIDE)
    errors = (outputs[:, :7] - targets).abs()
    iou = box_iou(refined(outputs.detach(), rough, oriented), boxes).diagonal().float()
    quality = functional.binary_cross_entropy_with_logits(outputs[:, 7], iou, reduction="none")
    return (errors[:, :6] / sides.repeat(1, 2)).sum(1) + errors[:, 6] + quality
