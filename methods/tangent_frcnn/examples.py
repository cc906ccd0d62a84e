"""Labelled regions for the classifier, and its loss on them (thesis, 4.2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from torch.nn import functional

from bench.geometry.clouds import Clouds
from bench.geometry.scene import Scene
from bench.methods.blocks.refinement import refinement_losses
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.tangent_frcnn.classifier import Verdicts

_MASK_WEIGHT = 4.0


@dataclass(frozen=True, eq=False)
class Examples:
    """For the regions of all scenes."""

    regions: Tensor
    classes: Tensor
    objects: Tensor
    """Indices within the region's scene. They mean nothing for background."""
    boxes: Tensor
    """Those objects' boxes."""


def loss(
    verdicts: Verdicts, examples: Examples, scenes: Sequence[Scene], background: int, oriented: bool
) -> Tensor:
    """Equation 15, and the refinement and the mask of each region that has an object."""
    classes, real = examples.classes, examples.classes < background
    total = functional.cross_entropy(verdicts.logits, classes, reduction="sum") / max(
        1, len(classes)
    )
    shares = real / real.sum().clamp(min=1)
    if verdicts.refinements is not None:
        losses = refinement_losses(verdicts.refinements, examples.regions, examples.boxes, oriented)
        total = total + (losses * shares).sum()
    if verdicts.mask_logits is not None:
        aligned, regions = verdicts.aligned, verdicts.aligned.clouds.owners
        owners = classes.new_tensor(np.concatenate([scene.owners() for scene in scenes]))
        own = owners[verdicts.thinned.firsts[aligned.rows]] == examples.objects[regions]
        losses = functional.binary_cross_entropy_with_logits(
            verdicts.mask_logits, own.float(), reduction="none"
        )
        sizes = regions.bincount(minlength=len(classes)).clamp(min=1)
        total = total + _MASK_WEIGHT * (losses * (shares / sizes)[regions]).sum()
    return total


def objects_alone(scenes: Sequence[Scene], surfaces: Surfaces) -> Surfaces:
    """Each object's points as a cloud of their own."""
    firsts = np.cumsum([0, *(len(scene.labelled) for scene in scenes)])
    owners = [scene.owners() for scene in scenes]
    numbers = [np.where(own < 0, -1, own + k) for own, k in zip(owners, firsts, strict=False)]
    ranked, rows = surfaces.clouds.owners.new_tensor(np.concatenate(numbers)).sort(stable=True)
    rows = rows[ranked >= 0]
    clouds = Clouds(surfaces.clouds.points[rows], ranked[ranked >= 0], int(firsts[-1]))
    return Surfaces(clouds, surfaces.signals[rows])
