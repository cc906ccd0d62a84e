"""Which anchors learn from which objects (thesis, 4.1.2 and 5.3.2)."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from bench.geometry.iou import box_iou
from bench.methods.blocks.refinement import in_frame
from bench.settings import setting

NEGATIVE, IGNORED = -1, -2


@dataclass(frozen=True)
class MatchConfig:
    rule: Literal["iou", "inside"] = setting(
        "iou",
        "Positive anchors overlap an object, or have their point inside its box.",
        affects="training",
    )
    positive_iou: float = setting(
        0.5, "With the iou rule, positive above this.", 0, 1, affects="training"
    )
    negative_iou: float = setting(
        0.1, "With the iou rule, negative below this.", 0, 1, affects="training"
    )
    margin: float = setting(
        0.05, "With the inside rule, boxes grow by this many metres.", 0, affects="training"
    )
    samples: int = setting(
        256, "Anchors that a scene trains, at most half of them positive.", 2, affects="training"
    )

    def __post_init__(self) -> None:
        if self.negative_iou > self.positive_iou:
            raise ValueError("negative_iou must not be above positive_iou")


def match(config: MatchConfig, points: Tensor, anchors: Tensor, objects: Tensor) -> Tensor:
    """For each anchor, its object's index, `NEGATIVE` or `IGNORED`.

    `anchors` is (N·A, 7): the A anchors of each of the (N, 3) `points` in turn.
    """
    if not len(objects) or not len(points):
        return torch.full((len(anchors),), NEGATIVE, device=anchors.device)
    iou = box_iou(anchors, objects)
    if config.rule == "iou":
        overlap, matches = iou.max(1)
        matches[overlap <= config.positive_iou] = IGNORED
        matches[overlap < config.negative_iou] = NEGATIVE
    else:
        reach = objects[:, 3:6] / 2 + config.margin
        inside = (in_frame(points[:, None], objects).abs() <= reach).all(2)
        volume, smallest = torch.where(inside, reach.prod(1), torch.inf).min(1)
        matches = torch.where(volume.isfinite(), smallest, NEGATIVE)
        matches = matches.repeat_interleave(len(anchors) // len(points))
    # Without its best anchor, a thin object would have none. Where many anchors enclose it and
    # so tie, the nearest is the best.
    distances = (anchors[:, None, :3] - objects[:, :3]).norm(dim=2)
    best = torch.where(iou >= iou.amax(0) * 0.999, distances, torch.inf).argmin(0)
    # An object that no anchor touches takes a spare one past the end.
    best = best.where(iou.amax(0) > 0, len(anchors))
    indices = torch.arange(len(objects), device=objects.device)
    padded = functional.pad(matches, (0, 1))
    return padded.scatter_reduce_(0, best, indices, "amax", include_self=False)[:-1]


def balanced_sample(matches: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Random positives for up to half of `size`, and random negatives for the rest."""
    positives = random_subset(matches >= 0, size // 2)
    return positives, random_subset(matches == NEGATIVE, size - len(positives))


def random_subset(allowed: Tensor, size: int) -> Tensor:
    indices = allowed.nonzero()[:, 0]
    return indices[torch.randperm(len(indices), device=indices.device)[:size]]
