"""The cascade: foreground, instances, then a class and a box for each (paper, Figure 1)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from bench.geometry.scene import Detections, Scene
from bench.methods.blocks.losses import no_loss
from bench.methods.blocks.surfaces import with_color_dropout
from bench.methods.dbscan_epn import measures
from bench.methods.dbscan_epn.branches import Objects
from bench.methods.dbscan_epn.config import PRESETS, CascadeConfig
from bench.methods.dbscan_epn.epn import EdgeAwarePointNet
from bench.methods.dbscan_epn.foreground import ForegroundModule
from bench.methods.dbscan_epn.instances import InstanceModule, Instances
from bench.methods.dbscan_epn.scan import NONE, Scan
from bench.methods.detector import Detector, Stage, Task


class Cascade(Detector):
    """PointNet++, DBSCAN and Edge-Aware PointNet. Oriented boxes, masks and uncertainty."""

    presets = PRESETS
    config: CascadeConfig

    def __init__(self, config: CascadeConfig, task: Task) -> None:
        super().__init__(config, task)
        self.foreground = ForegroundModule(config.foreground, config.passes)
        self.instances = InstanceModule(config.instances, config.passes)
        self.epn = EdgeAwarePointNet(config.epn, task, config.passes)

    def stages(self) -> Sequence[Stage]:
        config, scans = self.config, self._scans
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
                lambda scenes: measures.instance_ap(
                    self.task.classes, ((scan, self._segment(scan)) for scan in scans(scenes))
                ),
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
        return [self._detect(scan) for scan in self._scans(scenes)]

    def _detect(self, scan: Scan) -> Detections:
        foreground = self.foreground(scan)
        instances = self.instances(scan, foreground.kept)
        numbers, *variances = (
            values[scan.stand_ins].numpy(force=True)
            for values in (instances.numbers, foreground.variance, instances.variance)
        )
        of_points = dict(zip(("foreground", "centre"), variances, strict=True))
        if not instances.count:
            nothing = {"class": np.zeros(0), "box": np.zeros(0)}
            return replace(
                Detections.empty(), masks=[], uncertainty=nothing, point_uncertainty=of_points
            )
        proposals = torch.arange(instances.count, device=self.device)
        found = self.epn(Objects.cut(scan, instances.numbers, proposals, self.config.epn.points))
        scores, labels = found.probabilities.topk(
            min(self.config.epn.classes_per_box, len(self.task.classes))
        )
        rows = np.arange(instances.count).repeat(labels.shape[1])
        masks = [np.flatnonzero(numbers == k) for k in range(instances.count)]
        return Detections(
            found.boxes.numpy(force=True)[rows],
            labels.numpy(force=True).ravel(),
            scores.numpy(force=True).ravel(),
            [masks[row] for row in rows],
            {
                "class": found.class_variance.numpy(force=True)[rows],
                "box": found.box_variance.numpy(force=True)[rows],
            },
            of_points,
        )

    def _epn_loss(self, scenes: Sequence[Scene]) -> Tensor:
        objects, labels, boxes = zip(
            *map(self._training_clusters, self._training_scans(scenes)), strict=True
        )
        count = sum(map(len, labels))
        if not count:
            return no_loss(self.epn)
        chosen = torch.randperm(count, device=self.device)[: self.config.epn.clusters_per_step]
        return self.epn.loss(
            Objects.join(objects)[chosen], torch.cat(labels)[chosen], torch.cat(boxes)[chosen]
        )

    def _training_clusters(self, scan: Scan) -> tuple[Objects, Tensor, Tensor]:
        """Clusters with their classes and boxes. Background comes after the classes."""
        config = self.config.epn
        if config.clusters == "true":
            numbers = scan.owners
            chosen = owners = scan.present
        else:
            # The trained modules keep their float32 results under mixed precision.
            with torch.autocast(self.device.type, enabled=False):
                instances = self._segment(scan)
            overlaps, owners = measures.best_overlaps(scan, instances)
            numbers, chosen = instances.numbers, torch.arange(instances.count, device=self.device)
            owners = torch.where(overlaps >= config.min_overlap, owners, NONE)
        labels = torch.cat([scan.labels, scan.labels.new_tensor([len(self.task.classes)])])
        boxes = torch.cat([scan.boxes, scan.boxes.new_ones(1, 7)])
        return Objects.cut(scan, numbers, chosen, config.points), labels[owners], boxes[owners]

    def _segment(self, scan: Scan) -> Instances:
        return self.instances(scan, self.foreground(scan).kept)

    def _training_scans(self, scenes: Sequence[Scene]) -> list[Scan]:
        return list(self._scans(with_color_dropout(scenes, self.config.color_dropout)))

    def _scans(self, scenes: Iterable[Scene]) -> Iterator[Scan]:
        config = self.config
        return (
            Scan.of(scene, config.spacing, config.use_instances, self.device) for scene in scenes
        )
