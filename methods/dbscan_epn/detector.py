"""The cascade: foreground, instances, then a class and a box for each (paper, Figure 1)."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import download, upload
from bench.methods.blocks.detections import likeliest_classes
from bench.methods.blocks.draws import each_as_if_alone
from bench.methods.blocks.instance_ids import NONE
from bench.methods.blocks.losses import no_loss
from bench.methods.blocks.surfaces import with_color_dropout
from bench.methods.dbscan_epn import measures
from bench.methods.dbscan_epn.config import PRESETS, CascadeConfig
from bench.methods.dbscan_epn.epn import EdgeAwarePointNet
from bench.methods.dbscan_epn.foreground import ForegroundModule
from bench.methods.dbscan_epn.instances import InstanceModule, Instances
from bench.methods.dbscan_epn.objects import Grouping, Objects
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.detector import Detector, Losses, Stage, Task
from bench.metrics.scores import Scores


@dataclass(frozen=True, eq=False)
class _Clusters:
    """One grouping of a scan's points, for EPN to learn from."""

    ids: Tensor
    """(N,) each point's cluster id."""
    chosen: Tensor
    assigned: Tensor
    """The true object of each chosen cluster, or `NONE`."""

    def picked(self, wanted: Tensor) -> _Clusters:
        """Keeps the chosen clusters for which `wanted`, a boolean mask on the host, is true."""
        rows = upload(np.flatnonzero(wanted), self.chosen.device)
        return _Clusters(self.ids, self.chosen[rows], self.assigned[rows])


class Cascade(Detector):
    """PointNet++, DBSCAN and Edge-Aware PointNet. Oriented boxes, masks and uncertainty."""

    presets = PRESETS
    preset_versions = {"paper": 2, "quick": 2}
    config: CascadeConfig

    def __init__(self, config: CascadeConfig, task: Task) -> None:
        super().__init__(config, task)
        self.foreground = ForegroundModule(config.foreground, config.passes)
        self.instances = InstanceModule(config.instances, config.passes)
        self.epn = EdgeAwarePointNet(config.epn, task, config.passes)

    @property
    def resolution(self) -> tuple[float, str]:
        return self.config.instances.dbscan_radius, "model.instances.dbscan_radius"

    def class_rows(self) -> Mapping[nn.Module, Sequence[Hashable]]:
        background = [None] * (self.config.epn.clusters == "predicted")
        return {self.epn.outputs[0]: [*self.task.classes, *background]}

    def stages(self) -> Sequence[Stage]:
        config, scans, at_once = self.config, self.scans, self.config.instances.proposals
        return (
            Stage(
                "foreground",
                self.foreground,
                config.foreground.schedule,
                lambda scenes: self.foreground.loss(self._training_scan(scenes)),
                lambda scenes: measures.foreground_accuracy(self.foreground, scans(scenes)),
            ),
            Stage(
                "instances",
                self.instances,
                config.instances.schedule,
                lambda scenes: self.instances.loss(self._training_scan(scenes)),
                lambda scenes: measures.instance_means(self.instance_scores(scenes)),
            ),
            Stage(
                "epn",
                self.epn,
                config.epn.schedule,
                self._epn_loss,
                lambda scenes: measures.recognition(self.epn, scans(scenes), at_once),
            ),
        )

    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        return each_as_if_alone(self._detect, scenes, self.device)

    def detect_in_true_clusters(self, scene: Scene) -> Detections:
        """An oracle: runs EPN alone on the true instances, as in the paper's "standalone" row."""
        scan = self._scan([scene])
        return self._recognise(scan, [(scan.instance_ids, scan.present)])

    def instance_scores(self, scenes: Iterable[Scene]) -> Scores:
        found = ((scan, self.segment(scan)[0]) for scan in self.scans(scenes))
        return measures.instance_ap(self.task.classes, found)

    def segment(self, scan: Scan) -> list[Instances]:
        return self.instances(scan, self.foreground(scan).kept)

    def scans(self, scenes: Iterable[Scene]) -> Iterator[Scan]:
        """Yields a separate `Scan` for each scene."""
        return (self._scan([scene]) for scene in scenes)

    def _scan(self, scenes: Sequence[Scene]) -> Scan:
        return Scan.of(scenes, self.config.spacing, self.config.use_instances, self.device)

    def _training_scan(self, scenes: Sequence[Scene]) -> Scan:
        return self._scan(with_color_dropout(scenes, self.config.color_dropout))

    def _detect(self, scene: Scene) -> Detections:
        scan = self._scan([scene])
        foreground = self.foreground(scan)
        found = self.instances(scan, foreground.kept)
        detections = self._recognise(scan, [(each.ids, each.proposals) for each in found])
        variances = {"foreground": foreground.dropout_variance, "centre": found[0].variance}
        if self.config.foreground.variance == "label":
            variances["foreground_label"] = foreground.label_variance
        values = download(*(each[scan.inverse] for each in variances.values()))
        return replace(detections, point_uncertainty=dict(zip(variances, values, strict=True)))

    def _recognise(self, scan: Scan, groupings: Sequence[Grouping]) -> Detections:
        config, masks = self.config.epn, []
        for ids, chosen in groupings:
            spread, wanted = download(ids[scan.inverse], chosen)
            masks += [np.flatnonzero(spread == k) for k in wanted]
        if not masks:
            nothing = {"class": np.zeros(0), "box": np.zeros(0)}
            return replace(Detections.empty(), masks=[], uncertainty=nothing)
        found = self.epn(self.epn.cut(scan, *groupings))
        variances = {"class": found.class_variance, "box": found.box_variance}
        return likeliest_classes(
            found.boxes, found.scores, config.classes_per_box, config.nms_iou, masks, variances
        )

    def _epn_loss(self, scenes: Sequence[Scene]) -> Losses:
        """EPN's loss on a random `clusters_per_step` of the batch's clusters."""
        config = self.config.epn
        shares = torch.rand(len(scenes)) < (1 if config.clusters == "true" else config.true_share)
        scans = []
        for clusters, among in (self._true_clusters, shares), (self._predicted_clusters, ~shares):
            if among.any():
                scan = self._training_scan(list(compress(scenes, among)))
                scans.append((scan, clusters(scan)))
        counts = [len(each.chosen) for _, own in scans for each in own]
        if not sum(counts):
            return no_loss(self.epn)
        taken = iter((torch.randperm(sum(counts)) < config.clusters_per_step).split(counts))
        objects, labels, boxes = [], [], []
        for scan, own in scans:
            picked = [each.picked(next(taken)) for each in own]
            assigned = torch.cat([each.assigned for each in picked])
            objects.append(self.epn.cut(scan, *((each.ids, each.chosen) for each in picked)))
            # Background comes after the classes, which is where `NONE` points.
            labels.append(
                functional.pad(scan.labels, (0, 1), value=len(self.task.classes))[assigned]
            )
            boxes.append(functional.pad(scan.boxes, (0, 0, 0, 1), value=1)[assigned])
        return self.epn.loss(Objects.join(objects), torch.cat(labels), torch.cat(boxes))

    def _true_clusters(self, scan: Scan) -> list[_Clusters]:
        return [_Clusters(scan.instance_ids, scan.present, scan.present)]

    def _predicted_clusters(self, scan: Scan) -> list[_Clusters]:
        # The trained modules keep their float32 results under mixed precision.
        with torch.autocast(self.device.type, enabled=False):
            found = self.segment(scan)
        clusters = []
        for each in found:
            overlaps, assigned = measures.best_overlaps(scan, each)
            assigned = assigned.where(overlaps >= self.config.epn.min_overlap, NONE)
            clusters.append(_Clusters(each.ids, each.proposals, assigned))
        return clusters
