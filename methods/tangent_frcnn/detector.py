"""The detector: proposals, ROI alignment, classification (thesis, Figure 9)."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.boxes import axis_aligned
from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import download, upload
from bench.methods.blocks.detections import likeliest_classes
from bench.methods.blocks.refinement import expected_iou, refined
from bench.methods.blocks.surfaces import Surfaces, with_color_dropout
from bench.methods.detector import Detector, Losses, Stage, Task
from bench.methods.tangent_frcnn import targets
from bench.methods.tangent_frcnn.classifier import UNUSED, Classifier, HeadOutputs
from bench.methods.tangent_frcnn.config import PRESETS, RECIPES, TangentConfig
from bench.methods.tangent_frcnn.matching import random_subset
from bench.methods.tangent_frcnn.rpn import AnchorPredictions, ProposalNetwork
from bench.methods.tangent_frcnn.targets import RoiTargets
from bench.metrics.mask_ap import MaskAP
from bench.metrics.scores import mean


class TangentFasterRCNN(Detector):
    """Faster R-CNN on tangent convolutions. Beyond `paper`, it gives yaws and masks."""

    presets = PRESETS
    preset_versions = {"paper": 2, "quick": 2}
    recipes = RECIPES
    config: TangentConfig

    def __init__(self, config: TangentConfig, task: Task) -> None:
        super().__init__(config, task)
        self.oriented, classes = config.oriented and task.oriented, len(task.classes)
        self.rpn = ProposalNetwork(config.rpn, config.signals, task.sizes, self.oriented)
        self.classifier = Classifier(config.classifier, config.signals, classes)

    @property
    def resolution(self) -> tuple[float, str]:
        encoder = self.config.rpn.encoder
        return encoder.voxel_size * encoder.stride, "model.rpn.encoder.voxel_size"

    def unused_in_detection(self) -> Mapping[str, str]:
        reason = "its boxes are not refined, and only model.rpn.nms_iou applies"
        return {} if self.config.classifier.refine else {"model.classifier.nms_iou": reason}

    def class_rows(self) -> Mapping[nn.Module, Sequence[Hashable]]:
        background = [None] * self.config.classifier.background
        return {self.classifier.output: [*self.task.classes, *background]}

    def stages(self) -> Sequence[Stage]:
        first, second = self.config.rpn.schedule, self.config.classifier.schedule
        return (
            Stage("rpn", self.rpn, first, self._rpn_loss, self._recall),
            Stage("classifier", self.classifier, second, self._classifier_loss, self._accuracy),
        )

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        return [self._detect(Surfaces.of([scene], self.device)) for scene in scenes]

    def anchor_predictions(self, scenes: Sequence[Scene]) -> list[AnchorPredictions]:
        return self.rpn(Surfaces.of(scenes, self.device))

    def proposals(self, scene: Scene) -> list[np.ndarray]:
        """The (K, 7) boxes that the RPN proposes, and their (K,) objectness."""
        found = self.rpn.propose(self.anchor_predictions([scene])[0])
        return download(found.boxes, found.objectness)

    def true_and_predicted(self, scene: Scene) -> tuple[np.ndarray, ...]:
        """The true and the predicted class of each region of `classify_labelled`."""
        outputs, wanted = self.classify_labelled([scene])
        return tuple(download(wanted.classes, outputs.logits.argmax(1)))

    def objects(self, scene: Scene) -> Tensor:
        """The (K, 7) true boxes, made axis-aligned unless this detector gives yaws."""
        boxes = scene.labelled.boxes if self.oriented else axis_aligned(scene.labelled.boxes)
        return upload(boxes, self.device, torch.float32)

    def classify_labelled(self, scenes: Sequence[Scene]) -> tuple[HeadOutputs, RoiTargets]:
        """Classifies a sample of the trained RPN's proposals, or else the true objects."""
        config, surfaces = self.config.classifier, Surfaces.of(scenes, self.device)
        boxes = [self.objects(scene) for scene in scenes]
        labels = [upload(scene.labelled.labels, self.device) for scene in scenes]
        instance_ids = targets.instance_ids_in(scenes, surfaces.clouds)
        if config.regions == "instances":
            whole = torch.cat(boxes)
            alone = targets.objects_alone(scenes, surfaces, instance_ids)
            numbers = torch.cat([torch.arange(len(own), device=self.device) for own in boxes])
            found = RoiTargets(whole, torch.cat(labels), numbers, whole, instance_ids)
            return self.classifier(alone, whole.split(1)), found
        parts = []
        for predicted, objects, own in zip(self.rpn(surfaces), boxes, labels, strict=True):
            regions = self.rpn.propose(predicted, config.training_nms_iou).boxes
            classes, nearest = self.classifier.targets(regions, objects, own)
            chosen = random_subset(classes != UNUSED, config.training_proposals)
            true_boxes = functional.pad(objects, (0, 0, 0, 1), value=1)[nearest]
            parts.append([each[chosen] for each in (regions, classes, nearest, true_boxes)])
        outputs = self.classifier(surfaces, [regions for regions, *_ in parts])
        regions, classes, nearest, true_boxes = map(torch.cat, zip(*parts, strict=True))
        return outputs, RoiTargets(regions, classes, nearest, true_boxes, instance_ids)

    def _detect(self, surfaces: Surfaces) -> Detections:
        config = self.config.classifier
        proposals = self.rpn.propose(self.rpn(surfaces)[0])
        outputs = self.classifier(surfaces, [proposals.boxes])
        probabilities = outputs.logits.softmax(1)[:, : len(self.task.classes)]
        boxes, quality, nms_iou = proposals.boxes, proposals.objectness, None
        if outputs.refinements is not None:
            boxes, nms_iou = refined(outputs.refinements, boxes, self.oriented), config.nms_iou
            quality = (quality * expected_iou(outputs.refinements)).sqrt()
        scores = probabilities * quality[:, None]
        return likeliest_classes(boxes, scores, config.classes_per_box, nms_iou, outputs.masks())

    def _rpn_loss(self, scenes: Sequence[Scene]) -> Losses:
        predictions = self.anchor_predictions(with_color_dropout(scenes, self.config.color_dropout))
        return self.rpn.loss(predictions, [self.objects(scene) for scene in scenes])

    def _classifier_loss(self, scenes: Sequence[Scene]) -> Losses:
        scenes = with_color_dropout(scenes, self.config.color_dropout)
        outputs, labelled = self.classify_labelled(scenes)
        return targets.loss(outputs, labelled, len(self.task.classes), self.oriented)

    def _recall(self, scenes: Iterable[Scene]) -> dict[str, float | None]:
        overlaps, counts = [], []
        for scene in scenes:
            boxes, _ = self.proposals(scene)
            overlaps += box_iou(scene.labelled.boxes, boxes).max(1, initial=0).tolist()
            counts.append(len(boxes))
        recalls = {f"recall{k}": mean(iou > k / 100 for iou in overlaps) for k in (25, 50)}
        return recalls | {"proposals": mean(counts)}

    def _accuracy(self, scenes: Iterable[Scene]) -> dict[str, float | None]:
        """With a mask branch, it also measures the mask AP of all points in the detected boxes."""
        right, plain = [], MaskAP(self.task.classes)
        has_masks = self.config.classifier.mask_width > 0
        for scene in scenes:
            right += np.equal(*self.true_and_predicted(scene)).tolist()
            if has_masks and scene.labelled.instances is not None:
                [found] = self.detect([scene.without_truth()])
                plain.add_scene(scene, replace(found, masks=None))
        masks = {"mask_AP_of_boxes": plain.scores()["mAP"]} if has_masks else {}
        return {"accuracy": mean(right)} | masks
