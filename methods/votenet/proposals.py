"""Clusters of votes, and the box that each proposes."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.boxes import points_in_boxes
from bench.geometry.iou import box_iou, nms
from bench.geometry.iou_loss import extents, paired_iou
from bench.geometry.sampling import farthest_points
from bench.geometry.scene import Detections
from bench.methods.blocks.box_coding import BinnedHeads
from bench.methods.blocks.detections import batched_nms, box_voting, likeliest_classes
from bench.methods.blocks.pointnet2 import SetAbstraction, SetAbstractionConfig, SharedMLP
from bench.methods.detector import Task
from bench.methods.votenet.coding import LinearSizeHeads
from bench.methods.votenet.templates import size_templates
from bench.methods.votenet.voting import Votes
from bench.settings import setting

NEAR, FAR = 0.3, 0.6
POSITIVE_WEIGHT, NEGATIVE_WEIGHT = 0.8, 0.2
BIN_WEIGHT = 0.1


@dataclass(frozen=True)
class ProposalConfig:
    clusters: int = setting(
        256, "How many clusters of votes each propose a box.", 1, 2**14, affects="detection"
    )
    radius: float = setting(0.3, "The radius of a cluster, in metres.", 1e-3, affects="weights")
    votes: int = setting(16, "The most votes in a cluster.", 1, 1024, affects="weights")
    widths: tuple[int, ...] = setting((128, 128, 128), "The MLP of each vote.", 1, 4096)
    head_widths: tuple[int, ...] = setting((128, 128), "The MLP of each cluster.", 1, 4096)
    heading_bins: int = setting(
        12, "How many heading bins divide a full turn.", 1, 64, affects="weights"
    )
    objectness: Literal["distance", "iou"] = setting(
        "distance",
        "Its target: 1 near an object's centre, or the IoU with its seed's object.",
        affects="training",
    )
    huber_delta: float = setting(
        1.0, "Where the regression losses turn linear.", 1e-6, affects="training"
    )
    objectness_weight: float = setting(
        0.5, "The objectness loss's weight. The vote loss has 1.", 0, affects="training"
    )
    class_weight: float = setting(0.1, "The classification loss's weight.", 0, affects="training")
    min_objectness: float = setting(
        0.05, "Only clusters above this are detected.", 0, 1, affects="detection"
    )
    nms_iou: float = setting(0.25, "The IoU threshold of NMS.", 0, 1, affects="detection")
    vote_iou: float | None = setting(
        None,
        "Box voting: average each box with those that overlap it above this IoU.",
        0,
        0.99,
        affects="detection",
    )
    classes_per_box: int = setting(
        1000, "How many of its best classes a box is detected as.", 1, affects="detection"
    )
    original: Literal["authors", "mmdet3d"] | None = setting(
        None,
        "Take the size templates, box coding, targets and losses of this code.",
        since=3,
        affects="weights",
    )
    test_clusters: Literal["votes", "seeds"] = setting(
        "votes",
        "In testing, the farthest of these lead the clusters.",
        since=3,
        affects="detection",
    )
    min_points: int = setting(
        0, "Drop boxes that hold fewer of the sampled points.", 0, since=3, affects="detection"
    )
    nms_by_class: bool = setting(
        False,
        "NMS is on axis-aligned bounds, among boxes of one likeliest class.",
        since=3,
        affects="detection",
    )

    def __post_init__(self) -> None:
        if not self.widths:
            raise ValueError("widths needs at least one layer")
        if self.original and self.objectness != "distance":
            raise ValueError("objectness=iou needs original=none")


@dataclass(frozen=True, eq=False)
class Proposals:
    """The P clusters of each of B scenes."""

    sampled: Tensor
    """(B, P) the index of the vote at the middle of each cluster."""
    centres: Tensor
    """(B, P, 3) the positions of those votes."""
    objectness: Tensor
    """(B, P) the logit of each cluster being an object."""
    classes: Tensor
    """(B, P, classes) logits."""
    heads: Tensor
    """(B, P, …) the box's outputs."""


class ProposalModule(nn.Module):
    def __init__(self, config: ProposalConfig, inputs: int, task: Task) -> None:
        super().__init__()
        self.config = config
        grouping = (config.clusters,), (config.radius,), (config.votes,), (config.widths,)
        self.cluster = SetAbstraction(inputs, SetAbstractionConfig(*grouping), 0)
        # As if one layer read both. Larger weights would drown the votes' normalised features.
        nn.init.uniform_(self.cluster.from_offsets.weight, -(inputs**-0.5), inputs**-0.5)
        # Dividing by δ keeps the slope at 1, however small δ is.
        weights = BIN_WEIGHT, BIN_WEIGHT, *[1 / config.huber_delta] * 3
        templates = size_templates(task, published=bool(config.original))
        self.coder = (LinearSizeHeads if config.original else BinnedHeads)(
            templates, config.heading_bins, task.oriented, config.huber_delta, weights
        )
        widths = config.widths[-1], *config.head_widths
        self.hidden = SharedMLP(widths)
        self.objectness = nn.Linear(widths[-1], 2 if config.original else 1)
        self.classes = nn.Linear(widths[-1], len(task.classes))
        self.boxes = nn.Linear(widths[-1], sum(self.coder.widths))

    def forward(self, votes: Votes, testing: bool = False) -> Proposals:
        count, (scenes, seeds) = self.config.clusters, votes.seeds.shape
        if testing and self.config.test_clusters == "seeds":
            # Seeds are in the order of farthest point sampling.
            sampled = torch.arange(min(count, seeds), device=votes.seeds.device).expand(scenes, -1)
        else:
            sampled = _sample_votes(votes, count)
        clusters = self.cluster(votes, sampled)
        hidden = self.hidden(clusters.features)
        objectness, classes, heads = (
            layer(hidden).float() for layer in (self.objectness, self.classes, self.boxes)
        )
        # The softmax of two logits, for no and yes, is the sigmoid of their difference.
        logit = (objectness.diff() if self.config.original else objectness)[..., 0]
        return Proposals(sampled, clusters.points, logit, classes, heads)

    def loss(
        self, found: Proposals, seed_ids: Tensor, boxes: Tensor, labels: Tensor, scenes: Tensor
    ) -> dict[str, Tensor]:
        """The loss, given the seeds' instance ids, all boxes of the batch, and each box's scene."""
        config = self.config
        if config.objectness == "distance":
            assigned, weights = by_distance(found.centres, boxes, scenes)
        else:
            assigned, weights = seed_ids.gather(1, found.sampled), torch.ones_like(found.objectness)
        targets = (assigned >= 0).float()
        positive = targets.nonzero(as_tuple=True)
        boxes, labels = boxes[assigned[positive]], labels[assigned[positive]]
        heads, centres = found.heads[positive], found.centres[positive]
        if config.objectness == "iou":
            decoded = self._boxes(heads.detach(), centres.detach())
            targets[positive] = paired_iou(decoded, boxes, self.coder.oriented)
        objectness = functional.binary_cross_entropy_with_logits(
            found.objectness, targets, weights, reduction="sum"
        ) / weights.count_nonzero().clamp(min=1)
        box = self.coder.losses(heads.split(self.coder.widths, 1), centres, boxes, labels).sum()
        classes = functional.cross_entropy(found.classes[positive], labels, reduction="sum")
        return {
            "objectness": config.objectness_weight * objectness,
            "box": box / max(1, len(boxes)),
            "class": config.class_weight * classes / max(1, len(boxes)),
        }

    def detections(self, found: Proposals, cloud: Tensor) -> Detections:
        """The detections of a batch that holds one scene, whose sampled points are `cloud`."""
        config, objectness = self.config, found.objectness[0].sigmoid()
        boxes, wanted = (
            self._boxes(found.heads[0], found.centres[0]),
            objectness > config.min_objectness,
        )
        if config.min_points:
            wanted &= points_in_boxes(cloud, boxes)[1] >= config.min_points
        likely = wanted.nonzero()[:, 0]
        boxes, objectness = boxes[likely], objectness[likely]
        if config.nms_by_class:
            bounds = functional.pad(torch.cat([boxes[:, :3], extents(boxes)], 1), (0, 1))
            kept = batched_nms(
                bounds, found.classes[0, likely].argmax(1), objectness, config.nms_iou
            )
        else:
            kept = nms(boxes, objectness, config.nms_iou)
        best = boxes[kept]
        if config.vote_iou is not None:
            iou = box_iou(best, boxes)
            best = box_voting(boxes, objectness, kept, iou, config.vote_iou, self.coder.oriented)
        scores = found.classes[0, likely[kept]].softmax(1) * objectness[kept, None]
        return likeliest_classes(best, scores, config.classes_per_box, None)

    def _boxes(self, heads: Tensor, centres: Tensor) -> Tensor:
        return self.coder.boxes(heads[None].split(self.coder.widths, 2), centres)[0]


def _sample_votes(votes: Votes, count: int) -> Tensor:
    """The (B, count) farthest votes or, if seeds predict foreground, the first seeds on it.

    Seeds are in the order of farthest point sampling, so those cover it evenly.
    """
    if votes.foreground is None:
        return farthest_points(votes.points, count)
    return votes.foreground.clamp(max=0).argsort(dim=1, descending=True, stable=True)[:, :count]


def by_distance(centres: Tensor, boxes: Tensor, scenes: Tensor) -> tuple[Tensor, Tensor]:
    """Each cluster's assigned box or −1, and the weight of its objectness loss, both (B, P)."""
    distances = (centres.detach()[:, :, None] - boxes[:, :3]).norm(dim=3)
    others = scenes != torch.arange(len(centres), device=scenes.device)[:, None, None]
    padded = functional.pad(distances.masked_fill(others, torch.inf), (0, 1), value=torch.inf)
    distance, nearest = padded.min(2)
    weights = POSITIVE_WEIGHT * (distance < NEAR) + NEGATIVE_WEIGHT * (distance > FAR)
    return nearest.masked_fill(distance >= NEAR, -1), weights
