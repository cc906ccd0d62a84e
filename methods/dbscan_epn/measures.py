"""The paper's measure of each module (Tables 1 to 3)."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from bench.geometry.iou import box_iou
from bench.methods.dbscan_epn.branches import Objects
from bench.methods.dbscan_epn.epn import EdgeAwarePointNet
from bench.methods.dbscan_epn.foreground import ForegroundModule
from bench.methods.dbscan_epn.instances import Instances
from bench.methods.dbscan_epn.scan import NONE, Scan
from bench.metrics.box_ap import matched_scores
from bench.metrics.diagnosis import auroc
from bench.metrics.ranking import Matches
from bench.metrics.scores import mean

Figures = dict[str, float | None]

# Of each scene's random sample. Thousands of scenes then still fit in memory.
_POINTS_MEASURED = 2000


def foreground_accuracy(module: ForegroundModule, scans: Iterable[Scan]) -> Figures:
    """Accuracy by class, and how well each kind of doubt tells wrong labels from right ones."""
    columns = [np.zeros((4, 0))]
    for scan in filter(len, scans):
        found = module.sampled(scan)
        rows = (
            scan.owners[found.rows] != NONE,
            found.probability,
            found.variance,
            found.plain_probability,
        )
        columns.append(torch.stack(rows)[:, :_POINTS_MEASURED].numpy(force=True))
    truth, probability, variance, plain = np.concatenate(columns, 1)
    right, certain = (probability > 0.5) == truth, variance <= module.config.variance_threshold

    def accuracies(counted: np.ndarray | bool) -> list[float | None]:
        hits = (right[counted & (truth == label)] for label in (1, 0))
        return [own.mean() if len(own) else None for own in hits]

    foreground, background = accuracies(True)
    return {
        "foreground_accuracy": foreground,
        "background_accuracy": background,
        "mean_accuracy": mean([foreground, background]),
        "bayesian_mean": mean(accuracies(certain)),
        "variance_auroc": auroc(~right, variance),
        "softmax_auroc": auroc((plain > 0.5) != truth, -np.abs(plain - 0.5)),
    }


def instance_ap(classes: Sequence[str], found: Iterable[tuple[Scan, Instances]]) -> Figures:
    """AP^r. A proposal takes the class of the object that it overlaps most, and ranks by size."""
    scenes = []
    for scan, instances in found:
        overlaps, objects = best_overlaps(scan, instances)
        sizes = (instances.numbers + 1).bincount(minlength=instances.count + 1)[1:]
        touching = overlaps > 0
        fields = (
            scan.labels[objects[touching]],
            sizes[touching],
            objects[touching],
            overlaps[touching],
        )
        scenes.append(
            Matches(scan.scene.labelled.labels, *(each.numpy(force=True) for each in fields))
        )
    scores = matched_scores(classes, scenes)
    return {"instance_AP25": scores["mAP25"], "instance_AP50": scores["mAP50"]}


def recognition(epn: EdgeAwarePointNet, scans: Iterable[Scan], at_once: int) -> Figures:
    """On the true clusters, so that EPN is measured alone. This is an oracle."""
    right, overlaps = [], []
    for scan in scans:
        for chosen in filter(len, scan.present.split(at_once)):
            found = epn(Objects.cut(scan, scan.owners, chosen, epn.config.points))
            right += (found.probabilities.argmax(1) == scan.labels[chosen]).tolist()
            overlaps += box_iou(found.boxes, scan.boxes[chosen]).diagonal().tolist()
    return {"oracle_accuracy": mean(right), "oracle_box_iou": mean(overlaps)}


def best_overlaps(scan: Scan, instances: Instances) -> tuple[Tensor, Tensor]:
    """For each proposal, its highest IoU over points with an object, and that object or `NONE`."""
    columns = len(scan.boxes) + 1
    pairs = (instances.numbers + 1) * columns + scan.owners + 1
    shared = pairs.bincount(minlength=(instances.count + 1) * columns).view(-1, columns)
    iou = shared / (shared.sum(1, keepdim=True) + shared.sum(0) - shared).clamp(min=1)
    iou[:, 0] = 0
    overlaps, objects = iou[1:].max(1)
    return overlaps, objects - 1
