"""The head that all levels share, with its loss and its choice of detections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.iou import box_iou, nms
from bench.geometry.iou_loss import diou_loss, paired_iou
from bench.geometry.rows import count_each
from bench.geometry.scene import Detections, GroundTruth
from bench.geometry.transfers import download, upload_like
from bench.methods.blocks.detections import batched_nms, box_voting
from bench.methods.blocks.losses import object_weights
from bench.methods.detector import Losses, Task
from bench.methods.tr3d.assignment import AssignmentConfig, Predictions, assign, coarse_classes
from bench.methods.tr3d.backbone import Level
from bench.methods.tr3d.coding import CentreCoding, FaceCoding
from bench.methods.tr3d.neck import NeckConfig
from bench.settings import setting

_PRIOR = 0.01
_FOCAL_ALPHA = 0.25
# In box voting, every kept box gets these votes for no object, so a lone site counts for less.
_BACKGROUND_VOTES = 1.5
_KEPT_AT_ONCE = 128
# A GPU prefers more pairs to more waits.
_PAIRS_AT_ONCE_ON_CUDA = 2**24


@dataclass(frozen=True)
class HeadConfig:
    assignment: AssignmentConfig = AssignmentConfig()
    score: Literal["binary", "iou"] = setting(
        "binary", "A positive's target: 1, or its box's IoU.", affects="training"
    )
    coding: Literal["centre", "faces"] = setting(
        "centre", "What the box's outputs measure.", affects="weights"
    )
    l1_weight: float = setting(
        0.0, "The weight of an L1 loss on the box's outputs, beside DIoU.", 0, affects="training"
    )
    softmax_weight: float = setting(
        0.0, "The weight of a cross entropy on a positive's classes.", 0, affects="training"
    )
    balance_objects: bool = setting(
        False, "Weight up objects with few positive sites.", affects="training"
    )
    candidates: int = setting(
        1000, "How many of the best sites enter NMS.", 1, 100_000, affects="detection"
    )
    min_score: float = setting(
        0.01, "A site is detected as each class that scores more.", 0, 1, affects="detection"
    )
    nms_iou: float = setting(
        0.5, "The IoU threshold of NMS within each class.", 0, 1, affects="detection"
    )
    nms_on: Literal["footprint", "volume"] = setting(
        "footprint", "What NMS takes the IoU of.", affects="detection"
    )
    vote_iou: float | None = setting(
        None,
        "Box voting: average the boxes and scores of candidates above this IoU.",
        0,
        0.99,
        affects="detection",
    )
    score_power: float = setting(
        1.0, "An exponent for the final scores.", 0.01, 10, affects="detection"
    )
    sites_at: Literal["centre", "corner"] = setting(
        "centre", "A site's place in its cell.", since=3, affects="weights"
    )
    slips: bool = setting(
        False,
        "Keep the authors' slips in a turned box's height and in its DIoU.",
        since=3,
        affects="weights",
    )

    def __post_init__(self) -> None:
        if self.slips and (self.l1_weight or self.coding != "centre"):
            raise ValueError("l1_weight and coding=faces need slips=false")


class Head(nn.Module):
    class_levels: Tensor

    def __init__(self, config: HeadConfig, neck: NeckConfig, task: Task) -> None:
        super().__init__()
        self.config = config
        self.coding: CentreCoding | FaceCoding = CentreCoding(task.oriented, config.slips)
        if config.coding == "faces":
            self.coding = FaceCoding(task.oriented)
        self.classes = nn.Linear(neck.width, len(task.classes))
        self.boxes = nn.Linear(neck.width, self.coding.width)
        for layer, bias in (self.classes, math.log(_PRIOR / (1 - _PRIOR))), (self.boxes, 0):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.bias, bias)
        levels = torch.tensor(coarse_classes(config.assignment, task)) * (neck.heads - 1)
        self.register_buffer("class_levels", levels, persistent=False)

    def forward(self, levels: Sequence[Level]) -> list[Predictions]:
        """Returns each scene's predictions at the sites of all levels."""
        within = 0.5 if self.config.sites_at == "centre" else 0.0
        places = [level.sites.places(within) for level in levels]
        sites = torch.cat([each.points for each in places])
        batch_index = torch.cat([each.batch_index for each in places])
        numbers = torch.cat([torch.full_like(each.batch_index, k) for k, each in enumerate(places)])
        features = torch.cat([level.features for level in levels]).float()
        # In half precision, an offset of a metre would be good to only 4 mm.
        with torch.autocast(features.device.type, enabled=False):
            logits, codes = self.classes(features), self.boxes(features)
        cell_sizes = levels[0].sites.cell_size * 2.0**numbers
        boxes = self.coding.decode(codes.detach(), sites)
        whole = Predictions(sites, numbers, cell_sizes, logits, codes, boxes)
        if places[0].count == 1:
            return [whole]
        counts = count_each(batch_index, places[0].count).tolist()
        return [whole[rows] for rows in batch_index.argsort(stable=True).split(counts)]

    def loss(self, predictions: Sequence[Predictions], truths: Sequence[GroundTruth]) -> Losses:
        config, oriented = self.config, self.coding.oriented
        firsts = accumulate((len(each.sites) for each in predictions[:-1]), initial=0)
        parts = list(map(self._positives, predictions, truths, firsts, strict=True))
        rows, labels, sites, codes, objects, weights = map(torch.cat, zip(*parts, strict=True))
        logits = torch.cat([each.logits for each in predictions])
        boxes = self.coding.decode(codes, sites)
        targets = torch.zeros_like(logits).index_put_((rows, labels), logits.new_ones(()))
        emphasis = torch.ones_like(targets).index_put_((rows, labels), weights)
        if config.score == "iou":
            targets[rows, labels] = paired_iou(boxes.detach(), objects, oriented)
        else:
            emphasis *= torch.where(targets > 0, _FOCAL_ALPHA, 1 - _FOCAL_ALPHA)
        focal = functional.binary_cross_entropy_with_logits(
            logits, targets, emphasis, reduction="none"
        )
        focal = focal * (logits.sigmoid() - targets).square()
        offsets = None
        if config.slips and oriented:
            # The first side stands where z should.
            errors = boxes - objects
            offsets = torch.cat([errors[:, :2], errors[:, 3:4]], 1)
        terms = {"iou": diou_loss(boxes, objects, oriented, offsets)}
        if weight := config.l1_weight:
            terms["l1"] = weight * (codes - self.coding.encode(objects, sites)).abs().sum(1)
        if weight := config.softmax_weight:
            terms["class"] = weight * functional.cross_entropy(
                logits[rows], labels, reduction="none"
            )
        sums = {"focal": focal.sum()} | {name: (v * weights).sum() for name, v in terms.items()}
        return {name: total / max(1, len(objects)) for name, total in sums.items()}

    def _positives(
        self, predicted: Predictions, truth: GroundTruth, first: int
    ) -> tuple[Tensor, ...]:
        """The rows, from `first`, and the classes of the positive logits.

        Then those sites, their outputs, their true boxes and their weights.
        """
        boxes = upload_like(predicted.sites, truth.boxes)
        labels = upload_like(predicted.levels, truth.labels)
        levels = self.class_levels[labels]
        rows, assigned = assign(self.config.assignment, predicted, boxes, labels, levels)
        weights = boxes.new_ones(len(rows))
        if self.config.balance_objects:
            weights = object_weights(assigned, len(boxes))
        sites, codes = predicted.sites[rows], predicted.codes[rows]
        return rows + first, labels[assigned], sites, codes, boxes[assigned], weights

    def detections(self, augmented: Sequence[Predictions]) -> Detections:
        """One scene's detections, from its predictions under each test-time augmentation."""
        config = self.config
        boxes, scores = map(torch.cat, zip(*map(self._candidates, augmented), strict=True))
        if config.vote_iou is not None:
            boxes, scores = self._box_voting(
                boxes, scores, config.vote_iou, _BACKGROUND_VOTES * len(augmented)
            )
        rows, labels = (scores > config.min_score).nonzero().unbind(1)
        boxes, scores = boxes[rows], scores[rows, labels]
        kept = batched_nms(boxes, labels, scores, config.nms_iou, config.nms_on == "footprint")
        found, classes, confidences = download(boxes[kept], labels[kept], scores[kept])
        return Detections(found, classes, confidences.astype(float) ** config.score_power)

    def _candidates(self, predicted: Predictions) -> tuple[Tensor, Tensor]:
        count = min(self.config.candidates, len(predicted.logits))
        best, order = predicted.logits.amax(1).topk(count)
        if self.config.vote_iou is not None:
            # Those that would not be detected must not vote.
            order = order[best.sigmoid() > self.config.min_score]
        return predicted.boxes[order], predicted.logits[order].sigmoid()

    def _box_voting(
        self, boxes: Tensor, scores: Tensor, min_iou: float, background: float
    ) -> tuple[Tensor, Tensor]:
        """Averages the box and class scores of each box that NMS keeps with its overlaps'."""
        best, parts = scores.amax(1), []
        if not len(all_kept := nms(boxes, best, min_iou)):
            return boxes, scores
        reach = boxes[:, 3:5].norm(dim=1) / 2
        left, right = boxes[:, 0] - reach, boxes[:, 0] + reach
        at_once = max(_KEPT_AT_ONCE, _PAIRS_AT_ONCE_ON_CUDA // len(boxes) * boxes.is_cuda)
        # Strip by strip, so that a whole floor needs no matrix of all pairs.
        for kept in all_kept[left[all_kept].argsort()].split(at_once):
            near = ((right >= left[kept].min()) & (left <= right[kept].max())).nonzero()[:, 0]
            iou, rows = box_iou(boxes[kept], boxes[near]), torch.searchsorted(near, kept)
            votes = (iou > min_iou) * iou.float() * best[near]
            pooled = votes @ scores[near] / (votes.sum(1, keepdim=True) + background)
            mean = box_voting(boxes[near], best[near], rows, iou, min_iou, self.coding.oriented)
            parts.append((mean, pooled))
        boxes, scores = map(torch.cat, zip(*parts, strict=True))
        return boxes, scores
