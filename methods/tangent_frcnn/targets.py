"""Labelled regions for the classifier, and its loss on them (thesis, 4.2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from bench.geometry.clouds import Clouds
from bench.geometry.rows import count_each
from bench.geometry.scene import Scene
from bench.geometry.transfers import upload_like
from bench.methods.blocks.instance_ids import NONE, point_instance_ids
from bench.methods.blocks.refinement import refinement_losses
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.tangent_frcnn.classifier import HeadOutputs

_MASK_WEIGHT = 4.0


@dataclass(frozen=True, eq=False)
class RoiTargets:
    """The R regions of all scenes, and what the classifier should give for each."""

    regions: Tensor
    classes: Tensor
    objects: Tensor
    """(R,) each region's assigned object within its scene. It means nothing for background."""
    boxes: Tensor
    """(R, 7) the assigned objects' boxes."""
    instance_ids: Tensor
    """(N,) the instance id of each of the scenes' points, from `instance_ids_in`."""


def loss(
    outputs: HeadOutputs, targets: RoiTargets, background: int, oriented: bool
) -> dict[str, Tensor]:
    """The loss of Equation 15, and the box and mask losses of each region that has an object."""
    classes, real = targets.classes, targets.classes < background
    errors = functional.cross_entropy(outputs.logits, classes, reduction="sum")
    terms = {"class": errors / max(1, len(classes))}
    shares = real / real.sum().clamp(min=1)
    if outputs.refinements is not None:
        losses = refinement_losses(outputs.refinements, targets.regions, targets.boxes, oriented)
        terms["box"] = (losses * shares).sum()
    if outputs.mask_logits is not None:
        aligned, regions = outputs.aligned, outputs.aligned.clouds.batch_index
        own = targets.instance_ids[outputs.thinned.firsts[aligned.rows]] == targets.objects[regions]
        losses = functional.binary_cross_entropy_with_logits(
            outputs.mask_logits, own.float(), reduction="none"
        )
        sizes = count_each(regions, len(classes)).clamp(min=1)
        terms["mask"] = _MASK_WEIGHT * (losses * (shares / sizes)[regions]).sum()
    return terms


def objects_alone(scenes: Sequence[Scene], surfaces: Surfaces, instance_ids: Tensor) -> Surfaces:
    """Each object's points as a cloud of their own."""
    clouds = surfaces.clouds
    *firsts, count = accumulate((len(scene.labelled) for scene in scenes), initial=0)
    [rows] = (instance_ids != NONE).nonzero().T
    numbers, order = (instance_ids + upload_like(instance_ids, firsts)[clouds.batch_index])[
        rows
    ].sort(stable=True)
    alone = Clouds(clouds.points[rows[order]], numbers, count)
    return Surfaces(alone, surfaces.signals[rows[order]])


def instance_ids_in(scenes: Sequence[Scene], clouds: Clouds) -> Tensor:
    """Each point's object, as an index within its scene, or `NONE`."""
    truths = (scene.labelled for scene in scenes)
    return torch.cat(
        list(map(point_instance_ids, truths, clouds.split(clouds.points), strict=True))
    )
