"""The detector: proposals, ROI alignment, classification (thesis, Figure 9)."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bench.geometry.boxes import axis_aligned
from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.surfaces import Surfaces, with_color_dropout
from bench.methods.detector import Detector, Stage, Task
from bench.methods.tangent_frcnn.classifier import UNUSED, Classifier
from bench.methods.tangent_frcnn.config import PRESETS, TangentConfig
from bench.methods.tangent_frcnn.matching import random_subset
from bench.methods.tangent_frcnn.rpn import ProposalNetwork
from bench.metrics.scores import mean


class TangentFasterRCNN(Detector):
    """Faster R-CNN on tangent convolutions. It gives axis-aligned boxes."""

    presets = PRESETS
    config: TangentConfig

    def __init__(self, config: TangentConfig, task: Task) -> None:
        super().__init__(config, task)
        self.rpn = ProposalNetwork(config.rpn, config.signals, task.sizes)
        self.classifier = Classifier(config.classifier, config.signals, len(task.classes))

    def stages(self) -> Sequence[Stage]:
        rpn, classifier = self.config.rpn.schedule, self.config.classifier.schedule
        return (
            Stage("rpn", self.rpn, rpn, self._rpn_loss, self._recall),
            Stage("classifier", self.classifier, classifier, self._classifier_loss, self._accuracy),
        )

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        surfaces = Surfaces.of(scenes, self.device)
        proposals = [self.rpn.propose(each) for each in self.rpn(surfaces)]
        logits = self.classifier(surfaces, [each.boxes for each in proposals])
        probabilities = logits.softmax(1)[:, : len(self.task.classes)]
        best = min(self.config.classifier.classes_per_box, len(self.task.classes))
        detections = []
        for regions, own in zip(
            proposals, probabilities.split([len(each.boxes) for each in proposals]), strict=True
        ):
            likeliest, labels = own.topk(best)
            scores = (likeliest * regions.objectness[:, None]).numpy(force=True)
            boxes = regions.boxes.numpy(force=True).repeat(best, 0)
            detections.append(Detections(boxes, labels.numpy(force=True).ravel(), scores.ravel()))
        return detections

    def _rpn_loss(self, scenes: Sequence[Scene]) -> Tensor:
        scenes = with_color_dropout(scenes, self.config.color_dropout)
        predictions = self.rpn(Surfaces.of(scenes, self.device))
        return self.rpn.loss(predictions, [self._objects(scene) for scene in scenes])

    def _classifier_loss(self, scenes: Sequence[Scene]) -> Tensor:
        scenes = with_color_dropout(scenes, self.config.color_dropout)
        logits, targets = self._classify_labelled(scenes)
        return functional.cross_entropy(logits, targets, reduction="sum") / max(1, len(targets))

    def _classify_labelled(self, scenes: Sequence[Scene]) -> tuple[Tensor, Tensor]:
        """Logits and true classes for a sample of the trained RPN's proposals."""
        config, surfaces = self.config.classifier, Surfaces.of(scenes, self.device)
        regions, targets = [], []
        for scene, predicted in zip(scenes, self.rpn(surfaces), strict=True):
            boxes = self.rpn.propose(predicted, config.training_nms_iou).boxes
            labels = torch.tensor(scene.labelled.labels, device=self.device)
            classes = self.classifier.targets(boxes, self._objects(scene), labels)
            chosen = random_subset(classes != UNUSED, config.training_proposals)
            regions.append(boxes[chosen])
            targets.append(classes[chosen])
        return self.classifier(surfaces, regions), torch.cat(targets)

    def _recall(self, scenes: Iterable[Scene]) -> dict[str, float | None]:
        overlaps, counts = [], []
        for scene in scenes:
            [predicted] = self.rpn(Surfaces.of([scene], self.device))
            boxes = self.rpn.propose(predicted).boxes.numpy(force=True)
            overlaps += box_iou(scene.labelled.boxes, boxes).max(1, initial=0).tolist()
            counts.append(len(boxes))
        return {
            "recall25": mean(iou > 0.25 for iou in overlaps),
            "recall50": mean(iou > 0.5 for iou in overlaps),
            "proposals": mean(counts),
        }

    def _accuracy(self, scenes: Iterable[Scene]) -> dict[str, float | None]:
        right = []
        for scene in scenes:
            logits, targets = self._classify_labelled([scene])
            right += (logits.argmax(1) == targets).tolist()
        return {"accuracy": mean(right)}

    def _objects(self, scene: Scene) -> Tensor:
        boxes = axis_aligned(scene.labelled.boxes).astype(np.float32)
        return torch.from_numpy(boxes).to(self.device)
