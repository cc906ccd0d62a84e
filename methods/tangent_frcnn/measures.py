"""The thesis's measures of each part, for the studies. All of them read the ground truth."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, Scene
from bench.methods.tangent_frcnn.anchors import decode
from bench.methods.tangent_frcnn.detector import TangentFasterRCNN
from bench.methods.tangent_frcnn.matching import match
from bench.metrics.scores import ByClass

ANCHOR_MEASURES = "Baseline", "Objectness", "Refinement", "RPN"
IOU_BINS = np.linspace(0, 1, 11)


def confusion(detector: TangentFasterRCNN, scenes: Iterable[Scene]) -> np.ndarray:
    """The confusion matrix of regions, by true and then predicted class. Any background is last."""
    counts = np.zeros([detector.classifier.output.out_features] * 2, int)
    for scene in scenes:
        np.add.at(counts, detector.true_and_predicted(scene), 1)
    return counts


def labelled_proposals(detector: TangentFasterRCNN, scene: Scene) -> Detections:
    """Gives each proposal the class of the object it overlaps most, or a random one (5.3.4)."""
    (boxes, objectness), truth = detector.proposals(scene), scene.labelled
    labels = torch.randint(len(detector.task.classes), [len(boxes)]).numpy()
    iou = box_iou(boxes, truth.boxes)
    if (touching := iou.any(1)).any():
        labels[touching] = truth.labels[iou[touching].argmax(1)]
    return Detections(boxes, labels, objectness)


def anchor_histogram(detector: TangentFasterRCNN, scenes: Iterable[Scene]) -> np.ndarray:
    """Anchors counted in `IOU_BINS` by their best IoU with an object. It needs no training."""
    counts = np.zeros(len(IOU_BINS) - 1, int)
    for scene in scenes:
        iou = box_iou(detector.anchor_predictions([scene])[0].anchors, detector.objects(scene))
        counts += np.histogram(iou.numpy(force=True).max(1, initial=0), IOU_BINS)[0]
    return counts


def anchor_ious(detector: TangentFasterRCNN, scenes: Iterable[Scene]) -> dict[str, ByClass]:
    """The four `ANCHOR_MEASURES` of section 5.3.1: mean IoUs with the objects of each class."""
    classes = detector.task.classes
    sums, counts = np.zeros((2, len(ANCHOR_MEASURES), len(classes)))
    for scene in filter(lambda each: len(each.labelled), scenes):
        for k, (iou, objects) in enumerate(_anchor_overlaps(detector, scene)):
            labels = scene.labelled.labels[objects.numpy(force=True)]
            sums[k] += np.bincount(labels, iou.numpy(force=True), len(classes))
            counts[k] += np.bincount(labels, minlength=len(classes))
    means = np.where(counts > 0, sums / counts.clip(min=1), np.array(None))
    return {m: dict(zip(classes, means[k], strict=True)) for k, m in enumerate(ANCHOR_MEASURES)}


def _anchor_overlaps(detector: TangentFasterRCNN, scene: Scene) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields IoUs and assigned objects of the positive and the confident anchors, then refined."""
    config, objects = detector.config.rpn, detector.objects(scene)
    [predicted] = detector.anchor_predictions([scene])
    matches = match(config.matching, predicted.points, predicted.anchors, objects)
    positive, chosen = matches >= 0, predicted.logits.sigmoid() >= config.min_objectness
    for boxes in predicted.anchors, decode(predicted.refinements, predicted.anchors):
        iou = box_iou(boxes, objects)
        yield iou[positive, matches[positive]], matches[positive]
        # One that overlaps nothing counts as 0 for the nearest object.
        best, assigned = iou[chosen].max(1)
        nearest = torch.cdist(boxes[chosen, :3], objects[:, :3]).argmin(1)
        yield best, torch.where(best > 0, assigned, nearest)
