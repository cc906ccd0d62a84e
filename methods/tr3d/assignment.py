"""Which sites of a scene learn which of its boxes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from bench.geometry.iou import box_iou
from bench.methods.blocks.refinement import in_frame
from bench.methods.detector import Task
from bench.settings import setting

_COARSE_IN_SCANNET = {
    "bed", "sofa", "table", "window", "bookshelf", "counter", "desk", "curtain", "bathtub",
}  # fmt: skip
_COARSE_AND_FINE = (
    (
        {"bed", "table", "sofa", "desk", "bookshelf"},
        {"chair", "toilet", "dresser", "night_stand", "bathtub"},
    ),
    ({"table", "sofa", "bookcase"}, {"chair", "board"}),
)
"""The authors' levels on SUN RGB-D and S3DIS."""
_COARSE_SIDE = 1.2
_CLASS_COST, _DISTANCE_COST = 0.25, 0.25


@dataclass(frozen=True)
class AssignmentConfig:
    rule: Literal["nearest", "original", "cost"] = setting(
        "nearest",
        "A box takes the sites nearest its centre, or with cost those on it that predict it best. "
        "With original, a site refuses all but the nearest box.",
        affects="training",
    )
    sites: int = setting(6, "The most sites that a box takes.", 1, 10_000, affects="training")
    published_levels: bool = setting(
        False,
        "SUN RGB-D's and S3DIS's classes have the authors' levels, like ScanNet's.",
        since=3,
        affects="weights",
    )


@dataclass(frozen=True, eq=False)
class Predictions:
    """The head's outputs, a row for each site: its place, class logits, coded and decoded box."""

    sites: Tensor
    levels: Tensor
    cell_sizes: Tensor
    logits: Tensor
    codes: Tensor
    boxes: Tensor

    def __getitem__(self, rows: Tensor) -> Predictions:
        return Predictions(*(field.index_select(0, rows) for field in vars(self).values()))


def coarse_classes(config: AssignmentConfig, task: Task) -> list[bool]:
    """Which classes use the coarse level: as published, or else those with long sides."""
    for coarse, fine in _COARSE_AND_FINE if config.published_levels else ():
        if set(task.classes) == coarse | fine:
            return [name in coarse for name in task.classes]
    if set(task.classes) >= _COARSE_IN_SCANNET:
        return [name in _COARSE_IN_SCANNET for name in task.classes]
    excess = task.sizes[:, :2].max(1) - _COARSE_SIDE
    return (np.bincount(task.labels, excess, len(task.classes)) > 0).tolist()


@torch.no_grad()
def assign(
    config: AssignmentConfig, predicted: Predictions, boxes: Tensor, labels: Tensor, levels: Tensor
) -> tuple[Tensor, Tensor]:
    """The positive sites' rows, and each one's assigned box: the cheapest, if several take it."""
    if not (len(boxes) and len(predicted.sites)):
        return labels[:0], labels[:0]
    if config.rule == "original":
        return _mutually_nearest(predicted, boxes, levels, config.sites)
    if config.rule == "nearest":
        costs = (predicted.sites - boxes[:, None, :3]).norm(dim=2)
    else:
        costs = _costs(predicted, boxes, labels)
    costs.masked_fill_(predicted.levels != levels[:, None], torch.inf)
    lowest, taken = costs.topk(min(config.sites, costs.shape[1]), largest=False, sorted=False)
    best, assigned = costs.fill_(torch.inf).scatter_(1, taken, lowest).min(0)
    positives = best.isfinite().nonzero()[:, 0]
    return positives, assigned[positives]


def _mutually_nearest(
    predicted: Predictions, boxes: Tensor, levels: Tensor, most: int
) -> tuple[Tensor, Tensor]:
    """A site is positive for its nearest box, of either level, if that box has chosen it.

    A box chooses the sites of its level that are strictly nearer than the one after the `most`.
    """
    distances = (predicted.sites - boxes[:, None, :3]).square().sum(2)
    on_level = distances.masked_fill(predicted.levels != levels[:, None], torch.inf)
    limits = on_level.topk(min(most + 1, on_level.shape[1]), largest=False).values[:, -1:]
    nearest = distances.argmin(0)
    positives = (on_level < limits).gather(0, nearest[None])[0].nonzero()[:, 0]
    return positives, nearest[positives]


def _costs(predicted: Predictions, boxes: Tensor, labels: Tensor) -> Tensor:
    """The (K, M) cost of each site for each box, infinite unless its cell touches the box."""
    reach = (boxes[:, None, 3:6] + predicted.cell_sizes[:, None]) / 2
    distance = (in_frame(predicted.sites.expand(len(boxes), -1, -1), boxes[:, None]) / reach).abs()
    iou = box_iou(boxes, predicted.boxes).float()
    merit = iou + _CLASS_COST * predicted.logits.T[labels].sigmoid()
    # Distance decides until the predicted boxes overlap the true one.
    costs = _DISTANCE_COST * distance.mean(2) - merit
    return costs.masked_fill_(distance.amax(2) > 1, torch.inf)
