"""The region proposal network (thesis, 4.1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.iou import box_iou, nms
from bench.methods.blocks.detections import box_voting
from bench.methods.blocks.losses import object_weights
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.blocks.tangent_encoder import Encoder, EncoderConfig, Signals
from bench.methods.detector import Schedule
from bench.methods.tangent_frcnn.anchors import AnchorConfig, Anchors, decode, encode
from bench.methods.tangent_frcnn.matching import MatchConfig, balanced_sample, match
from bench.settings import setting


@dataclass(frozen=True)
class ProposalConfig:
    encoder: EncoderConfig = EncoderConfig()
    anchors: AnchorConfig = AnchorConfig()
    matching: MatchConfig = MatchConfig()
    objectness: Literal["binary", "iou"] = setting(
        "binary",
        "A positive anchor's target: 1, or the IoU of its refined box.",
        affects="training",
    )
    smooth_l1_beta: float = setting(
        1.0, "Where the box loss turns from square to linear.", 0, affects="training"
    )
    balance_objects: bool = setting(
        False, "Weight up objects with few positive anchors.", affects="training"
    )
    min_objectness: float = setting(
        0.5, "Anchors below this propose nothing.", 0, 1, affects="detection"
    )
    candidates: int = setting(
        2000, "How many of the best anchors enter NMS.", 1, 100_000, affects="detection"
    )
    nms_iou: float = setting(
        0.05, "The IoU threshold of NMS on the proposals.", 0, 1, affects="detection"
    )
    vote_iou: float | None = setting(
        None,
        "Box voting: average each proposal with the candidates above this IoU.",
        0,
        0.99,
        affects="detection",
    )
    proposals: int = setting(300, "The most proposals in a scene.", 1, 10_000, affects="detection")
    schedule: Schedule = Schedule(learning_rate=1e-4)


@dataclass(frozen=True, eq=False)
class AnchorPredictions:
    """One scene's points of the last scale and, point after point, their A anchors."""

    points: Tensor
    anchors: Tensor
    logits: Tensor
    refinements: Tensor


@dataclass(frozen=True, eq=False)
class Proposals:
    boxes: Tensor
    objectness: Tensor


class ProposalNetwork(nn.Module):
    def __init__(
        self, config: ProposalConfig, signals: Signals, sizes: np.ndarray, oriented: bool = False
    ) -> None:
        super().__init__()
        self.config, self.oriented, self.outputs = config, oriented, 10 if oriented else 7
        self.encoder = Encoder(config.encoder, signals)
        self.anchors = Anchors(config.anchors, sizes)
        self.head = nn.Linear(self.encoder.width, config.anchors.count * self.outputs)
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.bias)

    def forward(self, surfaces: Surfaces) -> list[AnchorPredictions]:
        voxels, features = self.encoder(surfaces)
        clouds, outputs = voxels.clouds, self.head(features).float()
        return [
            AnchorPredictions(points, self.anchors(points).flatten(0, 1), rows[:, 0], rows[:, 1:])
            for points, own in zip(clouds.split(clouds.points), clouds.split(outputs), strict=True)
            for rows in [own.reshape(-1, self.outputs)]
        ]

    def loss(
        self, predictions: Sequence[AnchorPredictions], objects: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        objectness, box = zip(
            *map(self._scene_loss, predictions, objects, strict=True), strict=True
        )
        return {"objectness": torch.stack(objectness).mean(), "box": torch.stack(box).mean()}

    def _scene_loss(self, predicted: AnchorPredictions, objects: Tensor) -> tuple[Tensor, Tensor]:
        """The two sums of Equation 14, each divided by its number of terms."""
        config = self.config
        matches = match(config.matching, predicted.points, predicted.anchors, objects)
        positives, negatives = balanced_sample(matches, config.matching.samples)
        assigned, anchors = matches[positives], predicted.anchors[positives]
        refinements, logits = predicted.refinements[positives], predicted.logits[positives]

        targets = torch.ones_like(logits)
        if config.objectness == "iou":
            iou = box_iou(decode(refinements.detach(), anchors), objects)
            targets = iou.gather(1, assigned[:, None])[:, 0].float()
        weights = torch.ones_like(logits)
        if config.balance_objects:
            weights = object_weights(assigned, len(objects))

        objectness = functional.softplus(predicted.logits[negatives]).sum()
        objectness = objectness + functional.binary_cross_entropy_with_logits(
            logits, targets, weights, reduction="sum"
        )
        errors = functional.smooth_l1_loss(
            refinements,
            encode(objects[assigned], anchors, self.oriented),
            reduction="none",
            beta=config.smooth_l1_beta,
        )
        sampled, box = len(positives) + len(negatives), (errors.sum(1) * weights).sum()
        return objectness / max(1, sampled), box / max(1, len(positives))

    def propose(self, predicted: AnchorPredictions, nms_iou: float | None = None) -> Proposals:
        """The refined boxes of the confident anchors after NMS, best first."""
        config = self.config
        scores, order = predicted.logits.sigmoid().sort(descending=True, stable=True)
        count = min(int((scores >= config.min_objectness).sum()), config.candidates)
        scores, order = scores[:count], order[:count]
        boxes = decode(predicted.refinements[order], predicted.anchors[order])
        nms_iou = config.nms_iou if nms_iou is None else nms_iou
        kept = nms(boxes, scores, nms_iou)[: config.proposals]
        if config.vote_iou is None:
            return Proposals(boxes[kept], scores[kept])
        iou = box_iou(boxes[kept], boxes)
        averaged = box_voting(boxes, scores, kept, iou, config.vote_iou, self.oriented)
        return Proposals(averaged, scores[kept])
