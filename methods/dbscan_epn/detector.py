"""The cascade: foreground, instances, then a class and a box for each (paper, Figure 1)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.detections import likeliest_classes
from bench.methods.blocks.draws import each_as_if_alone
from bench.methods.blocks.losses import no_loss
from bench.methods.blocks.owners import NONE
from bench.methods.blocks.surfaces import with_color_dropout
from bench.methods.dbscan_epn import measures
from bench.methods.dbscan_epn.config import PRESETS, CascadeConfig
from bench.methods.dbscan_epn.epn import EdgeAwarePointNet
from bench.methods.dbscan_epn.foreground import ForegroundModule
from bench.methods.dbscan_epn.instances import InstanceModule, Instances
from bench.methods.dbscan_epn.objects import Objects
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.detector import Detector, Stage, Task
from bench.metrics.scores import Scores


class Cascade(Detector):
    """PointNet++, DBSCAN and Edge-Aware PointNet. Oriented boxes, masks and uncertainty."""

    presets = PRESETS
    preset_versions = {"quick": 2}
    config: CascadeConfig

    def __init__(self, config: CascadeConfig, task: Task) -> None:
        super().__init__(config, task)
        self.foreground = ForegroundModule(config.foreground, config.passes)
        self.instances = InstanceModule(config.instances, config.passes)
        self.epn = EdgeAwarePointNet(config.epn, task, config.passes)

    def stages(self) -> Sequence[Stage]:
        config, scans = self.config, self.scans
        return (
            Stage(
                "foreground",
                self.foreground,
                config.foreground.schedule,
                lambda scenes: self.foreground.loss(self._training_scans(scenes)),
                lambda scenes: measures.foreground_accuracy(self.foreground, scans(scenes)),
            ),
            Stage(
                "instances",
                self.instances,
                config.instances.schedule,
                lambda scenes: self.instances.loss(self._training_scans(scenes)),
                lambda scenes: measures.instance_means(self.instance_scores(scenes)),
            ),
            Stage(
                "epn",
                self.epn,
                config.epn.schedule,
                self._epn_loss,
                lambda scenes: measures.recognition(
                    self.epn, scans(scenes), config.instances.proposals
                ),
            ),
        )

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        return each_as_if_alone(self._detect, scenes, self.device)

    def detect_in_true_clusters(self, scene: Scene) -> Detections:
        """An oracle: EPN alone, as in the paper's "standalone" row."""
        [scan] = self.scans([scene])
        return self._recognise(scan, [(scan.owners, scan.present)])

    def instance_scores(self, scenes: Iterable[Scene]) -> Scores:
        found = ((scan, self.segment(scan)[0]) for scan in self.scans(scenes))
        return measures.instance_ap(self.task.classes, found)

    def segment(self, scan: Scan) -> list[Instances]:
        return self.instances(scan, self.foreground(scan).kept)

    def scans(self, scenes: Iterable[Scene]) -> Iterator[Scan]:
        config = self.config
        return (
            Scan.of(scene, config.spacing, config.use_instances, self.device) for scene in scenes
        )

    def _detect(self, scene: Scene) -> Detections:
        [scan] = self.scans([scene])
        foreground = self.foreground(scan)
        found = self.instances(scan, foreground.kept)
        variances = {"foreground": foreground.variance, "centre": found[0].variance}
        return replace(
            self._recognise(scan, [(each.numbers, each.proposals) for each in found]),
            point_uncertainty={
                name: values[scan.stand_ins].numpy(force=True) for name, values in variances.items()
            },
        )

    def _recognise(self, scan: Scan, groupings: Sequence[tuple[Tensor, Tensor]]) -> Detections:
        """Each grouping is every point's cluster, and the clusters to detect."""
        config, masks = self.config.epn, []
        for numbers, chosen in groupings:
            spread = numbers[scan.stand_ins].numpy(force=True)
            masks += [np.flatnonzero(spread == k) for k in chosen.tolist()]
        if not masks:
            nothing = {"class": np.zeros(0), "box": np.zeros(0)}
            return replace(Detections.empty(), masks=[], uncertainty=nothing)
        found = self.epn(Objects.join([self.epn.cut(scan, *each) for each in groupings]))
        variances = {"class": found.class_variance, "box": found.box_variance}
        return likeliest_classes(
            found.boxes, found.scores, config.classes_per_box, config.nms_iou, masks, variances
        )

    def _epn_loss(self, scenes: Sequence[Scene]) -> Tensor:
        parts = [
            each for scan in self._training_scans(scenes) for each in self._training_clusters(scan)
        ]
        objects, labels, boxes = zip(*parts, strict=True)
        count = sum(map(len, labels))
        if not count:
            return no_loss(self.epn)
        chosen = torch.randperm(count, device=self.device)[: self.config.epn.clusters_per_step]
        return self.epn.loss(
            Objects.join(objects)[chosen], torch.cat(labels)[chosen], torch.cat(boxes)[chosen]
        )

    def _training_clusters(self, scan: Scan) -> Iterator[tuple[Objects, Tensor, Tensor]]:
        """Clusters with their classes and boxes. Background comes after the classes."""
        config = self.config.epn
        if config.clusters == "true" or (config.true_share and torch.rand(()) < config.true_share):
            present = scan.present
            yield (
                self.epn.cut(scan, scan.owners, present),
                scan.labels[present],
                scan.boxes[present],
            )
            return
        # The trained modules keep their float32 results under mixed precision.
        with torch.autocast(self.device.type, enabled=False):
            found = self.segment(scan)
        labels = torch.cat([scan.labels, scan.labels.new_tensor([len(self.task.classes)])])
        boxes = torch.cat([scan.boxes, scan.boxes.new_ones(1, 7)])
        for instances in found:
            overlaps, owners = measures.best_overlaps(scan, instances)
            owners = torch.where(overlaps >= config.min_overlap, owners, NONE)
            objects = self.epn.cut(scan, instances.numbers, instances.proposals)
            yield objects, labels[owners], boxes[owners]

    def _training_scans(self, scenes: Sequence[Scene]) -> list[Scan]:
        return list(self.scans(with_color_dropout(scenes, self.config.color_dropout)))
