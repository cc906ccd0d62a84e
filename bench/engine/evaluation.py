"""Runs a trained detector over a split, and scores it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np
import torch

from bench.datasets.splits import Split
from bench.devices.memory import within_gpu_memory
from bench.devices.ranks import ALONE, Ranks
from bench.digests import derived_seed
from bench.errors import InvalidData, UserError
from bench.files.names import places
from bench.geometry.boxes import moved
from bench.geometry.precision import full_precision
from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.squaring import detect_squared
from bench.methods.detector import Detector, Stage
from bench.metrics.box_ap import box_scores
from bench.metrics.mask_ap import MaskAP
from bench.metrics.scores import Scores
from bench.metrics.thresholds import choose_thresholds
from bench.progress import track


@dataclass(frozen=True, eq=False)
class Outcome:
    scene: Scene
    detections: Detections
    seconds: float

    @property
    def in_source(self) -> Detections:
        """The detections in the coordinates of the source, without their per-point parts."""
        boxes = moved(self.detections.boxes, self.scene.origin)
        return replace(self.detections, boxes=boxes, masks=None, point_uncertainty={})


@dataclass(frozen=True, eq=False)
class Evaluation:
    detector: Detector
    split: Split
    seed: int
    devices: int
    detections: dict[str, Detections]
    box: Scores
    mask: Scores | None
    latency_ms: float

    def thresholds(self) -> dict[str, float]:
        """By class, the least score worth listing, as these scenes have it."""
        truths = self.split.truths().values()
        return choose_thresholds(self.split.dataset.classes, truths, self.detections.values())


def detect_scene(detector: Detector, scene: Scene, seed: int) -> Outcome:
    """Detects in one scene without its ground truth, seeded by its id. Labels are the model's."""
    unlabelled = scene.without_truth()
    torch.manual_seed(derived_seed(seed, scene.id))
    start = time.perf_counter()
    try:
        with torch.no_grad(), within_gpu_memory(f"on scene {scene.id}", detector.config):
            results = detector.detect([unlabelled])
    except InvalidData as error:
        raise UserError(
            f"{type(detector).__name__} gave invalid detections for {scene.id}: {error}. "
            "If training diverged, lower the learning_rate."
        ) from error
    seconds = time.perf_counter() - start
    return Outcome(scene, _checked(results, detector, scene), seconds)


def detect_in_frame(detector: Detector, scene: Scene, seed: int, square: bool) -> Outcome:
    """Detects in one scene. With `square` it is aligned to its walls, and the boxes turned back."""
    if not square:
        return detect_scene(detector, scene, seed)
    start = time.perf_counter()
    [found] = detect_squared(
        lambda turned: [detect_scene(detector, turned[0], seed).detections],
        [scene],
        detector.device,
    )
    return Outcome(scene, found, time.perf_counter() - start)


def detect_split(
    detector: Detector, split: Split, seed: int, any_yaw: bool = False
) -> Iterator[Outcome]:
    """Detects in each scene, matches classes by name, and drops those that the split lacks.

    A model that needs square walls gets them if the dataset's boxes have a yaw, or with `any_yaw`.
    """
    square = detector.task.square and (any_yaw or split.dataset.oriented)
    renumbered = np.array(places(detector.task.classes, split.dataset.classes))
    for scene in split:
        outcome = detect_in_frame(detector, scene, seed, square)
        found = replace(outcome.detections, labels=renumbered[outcome.detections.labels])
        yield replace(outcome, detections=found[found.labels >= 0])


def evaluate(detector: Detector, split: Split, seed: int, ranks: Ranks = ALONE) -> Evaluation:
    """Each process detects in its own scenes, and all get the scores of the whole split."""
    truths, dataset, has_instances = split.truths(), split.dataset, split.has_instances
    own = replace(split, entries=ranks.shard(split.entries))

    def detect_own() -> tuple[dict[str, Detections], list[float], MaskAP]:
        found, seconds, masks = {}, [], MaskAP(dataset.classes, dataset.subsets)
        for each in track(detect_split(detector, own, seed), f"Scoring {own.name}", len(own)):
            if has_instances:
                masks.add_scene(each.scene, each.detections)
            found[each.scene.id] = each.in_source
            seconds.append(each.seconds)
        # The first scene pays for loading kernels.
        return found, seconds[1:] or seconds, masks

    (found, seconds, masks), *others = ranks.all_gather(detect_own)
    for their_found, their_seconds, their_masks in others:
        found, seconds = found | their_found, seconds + their_seconds
        masks.absorb(their_masks)
    detections = {id: found[id] for id in truths}
    box = box_scores(
        dataset.classes, list(truths.values()), list(detections.values()), dataset.subsets
    )
    mask, latency = masks.scores() if has_instances else None, 1000 * median(seconds)
    return Evaluation(detector, split, seed, ranks.size, detections, box, mask, latency)


def validate(
    detector: Detector, stage: Stage, split: Split, seed: int, whole: bool
) -> dict[str, Any]:
    """Returns the stage's own metrics and, if the `whole` detector is trained, its mAP."""
    figures = measure_stage(detector, stage, split, seed)
    if whole:
        found = [each.in_source for each in detect_split(detector, split, seed)]
        scores = box_scores(split.dataset.classes, list(split.truths().values()), found)
        figures |= {name: scores[name] for name in ("mAP25", "mAP50")}
    return figures


def measure_stage(detector: Detector, stage: Stage, split: Split, seed: int) -> dict[str, Any]:
    memory = within_gpu_memory(f"measuring stage {stage.name}", detector.config)
    with torch.no_grad(), full_precision(), memory:
        figures = stage.measure(seeded_scenes(split, seed)) if stage.measure else {}
    return {
        name: float(value) if value is not None and np.isfinite(float(value)) else None
        for name, value in figures.items()
    }


def seeded_scenes(split: Split, seed: int) -> Iterator[Scene]:
    """Yields each scene after seeding torch's generator as `detect_scene` would."""
    for scene in split:
        torch.manual_seed(derived_seed(seed, scene.id))
        yield scene


def _checked(results: object, detector: Detector, scene: Scene) -> Detections:
    method = f"{type(detector).__name__}.detect"
    if not isinstance(results, list | tuple) or [type(each) for each in results] != [Detections]:
        raise UserError(f"{method} must return a list with one Detections for each scene.")
    [found] = results
    if not np.isin(found.labels, range(len(detector.task.classes))).all():
        raise UserError(f"{method} gave scene {scene.id} a label that is not an index of a class.")
    end = max(1, len(scene.points))
    for mask in found.masks or ():
        if mask.dtype.kind not in "iu" or mask.min(initial=0) < 0 or mask.max(initial=0) >= end:
            raise UserError(f"{method} gave scene {scene.id} a mask that is not point indices.")
    for name, values in found.point_uncertainty.items():
        if np.shape(values) != (len(scene.points),):
            raise UserError(f"{method}: point_uncertainty {name!r} needs one value for each point.")
    return found
