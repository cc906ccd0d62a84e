"""The targets and losses of the authors' code, and of MMDetection3D's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.geometry.scene import GroundTruth
from bench.geometry.transfers import upload_like
from bench.methods.blocks.refinement import in_frame
from bench.methods.votenet.coding import LinearSizeHeads
from bench.methods.votenet.proposals import (
    BIN_WEIGHT,
    FAR,
    NEAR,
    NEGATIVE_WEIGHT,
    POSITIVE_WEIGHT,
    ProposalModule,
    Proposals,
)
from bench.methods.votenet.voting import Votes

_AUTHORS_ROWS = 64
_TINY = 1e-6


@dataclass(frozen=True, eq=False)
class _Labels:
    """The boxes of B scenes, padded to K rows with boxes of class 0 at the origin."""

    boxes: Tensor
    classes: Tensor
    real: Tensor
    """(B, K) which rows are no padding."""

    @classmethod
    def of(cls, truths: Sequence[GroundTruth], least_rows: int, like: Tensor) -> _Labels:
        rows = np.zeros((len(truths), max(least_rows, *map(len, truths)), 9))
        for own, truth in zip(rows, truths, strict=True):
            own[: len(truth)] = np.column_stack([truth.boxes, truth.labels, np.ones(len(truth))])
        table = upload_like(like, rows)
        return cls(table[..., :7], table[..., 7].long(), table[..., 8] > 0)


def original_losses(
    module: ProposalModule, votes: Votes, found: Proposals, truths: Sequence[GroundTruth]
) -> dict[str, Tensor]:
    """Each term with its weight, if the vote loss has 1."""
    config, coder = module.config, module.coder
    assert isinstance(coder, LinearSizeHeads)
    authors = config.original == "authors"
    labels = _Labels.of(truths, _AUTHORS_ROWS if authors else 1, votes.points)
    centres, boxes = labels.boxes[..., :3], labels.boxes
    distances = _squared_distances(found.centres.detach(), centres)
    if authors:
        # Their slip: a cluster near the origin is positive for the padding, of the first template.
        template = functional.pad(coder.anchors[0], (3, 1))
        boxes = boxes.where(labels.real[..., None], template)
    else:
        # A scene without boxes keeps its first row of padding.
        takeable = functional.pad(labels.real[:, 1:], (1, 0), value=True)
        distances = distances.masked_fill(~takeable[:, None], torch.inf)
    squared, taken = distances.min(2)
    distance = (squared + _TINY).sqrt().flatten()
    positive, negative = distance < NEAR, distance > FAR

    classes = labels.classes.gather(1, taken).flatten()
    wanted = boxes.take_along_dim(taken[..., None], 1).flatten(0, 1)
    heads = found.heads.flatten(0, 1).split(coder.widths, 1)
    offsets, errors = coder.errors(heads, coder.encode(wanted, wanted[:, :3], classes))
    errors["sem_cls"] = functional.cross_entropy(
        found.classes.flatten(0, 1), classes, reduction="none"
    )
    weights = {"heading_cls": BIN_WEIGHT, "size_cls": BIN_WEIGHT, "sem_cls": config.class_weight}

    objectness = functional.binary_cross_entropy_with_logits(
        found.objectness.flatten(),
        positive.float(),
        POSITIVE_WEIGHT * positive + NEGATIVE_WEIGHT * negative,
        reduction="none",
    )
    # A chamfer distance: from positives to the nearest row, and from objects to any cluster.
    misses = _squared_distances(found.centres + offsets.view_as(found.centres), centres)
    return {
        "vote": _vote_loss(votes, truths, labels, coder.oriented),
        "objectness": config.objectness_weight * _mean(objectness, positive | negative),
        "center": _mean(misses.amin(2).flatten(), positive) + _mean(misses.amin(1), labels.real),
        **{name: weights.get(name, 1) * _mean(each, positive) for name, each in errors.items()},
    }


def _vote_loss(
    votes: Votes, truths: Sequence[GroundTruth], labels: _Labels, oriented: bool
) -> Tensor:
    """The L1 distance from each vote to the nearest centre that its seed may aim at."""
    if oriented or any(truth.instances is None for truth in truths):
        centres, allowed = labels.boxes[..., :3], _containing_boxes(votes, labels)
    else:
        centres, allowed = _instance_middles(votes, truths, labels.real.shape[1])
    distances = (votes.points[:, :, None] - centres[:, None]).abs().sum(3)
    return _mean(distances.masked_fill(~allowed, torch.inf).amin(2), allowed.any(2))


def _containing_boxes(votes: Votes, labels: _Labels) -> Tensor:
    """(B, S, K) the boxes that hold each seed. Of more than three, the first two and the last."""
    seeds, boxes = votes.cloud.take_along_dim(votes.seeds[..., None], 1), labels.boxes[:, None]
    inside = (in_frame(seeds[:, :, None], boxes).abs() <= boxes[..., 3:6] / 2).all(3)
    inside &= labels.real[:, None]
    ranks = inside.cumsum(2)
    return inside & ((ranks <= 2) | (ranks == ranks[..., -1:]))


def _instance_middles(
    votes: Votes, truths: Sequence[GroundTruth], rows: int
) -> tuple[Tensor, Tensor]:
    """The (B, K, 3) middles of the instances' sampled points, and (B, S, K) the seeds' own."""
    whole = (upload_like(votes.samples, np.asarray(truth.instances)) for truth in truths)
    ids = torch.stack([own[samples] for own, samples in zip(whole, votes.samples, strict=True)])
    slots, bounds = (ids + 1)[..., None].expand_as(votes.cloud), []
    for extreme in "amin", "amax":
        zeros = votes.cloud.new_zeros(len(truths), rows + 1, 3)
        bounds.append(zeros.scatter_reduce(1, slots, votes.cloud, extreme, include_self=False))
    own = ids.gather(1, votes.seeds)[..., None] == torch.arange(rows, device=ids.device)
    return (bounds[0] + bounds[1])[:, 1:] / 2, own


def _squared_distances(points: Tensor, others: Tensor) -> Tensor:
    return (points[:, :, None] - others[:, None]).square().sum(3)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return values.where(counted, 0).sum() / (counted.sum() + _TINY)
