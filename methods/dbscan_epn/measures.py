"""The paper's measure of each module (Tables 1 to 3)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bench.geometry.iou import box_iou
from bench.geometry.rows import count_each
from bench.geometry.transfers import download
from bench.methods.blocks.instance_ids import NONE
from bench.methods.dbscan_epn.epn import EdgeAwarePointNet
from bench.methods.dbscan_epn.foreground import ForegroundModule, Variance
from bench.methods.dbscan_epn.instances import Instances
from bench.methods.dbscan_epn.scan import Scan
from bench.metrics.box_ap import matched_scores
from bench.metrics.classification import balanced_accuracy, recalls
from bench.metrics.diagnosis import auroc
from bench.metrics.ranking import Matches
from bench.metrics.scores import Scores, mean

Figures = dict[str, float | None]

# Only this many points of each scene's random sample count, so thousands of scenes fit in memory.
_POINTS_MEASURED = 2000


@dataclass(frozen=True, eq=False)
class JudgedPoints:
    """Sampled points of many scans, with their true labels and the first module's."""

    truth: np.ndarray
    given: np.ndarray
    variances: Mapping[Variance, np.ndarray]
    plain_probability: np.ndarray

    @classmethod
    def of(cls, module: ForegroundModule, scans: Iterable[Scan]) -> JudgedPoints:
        columns = [np.zeros((5, 0))]
        for scan in filter(len, scans):
            found = module.sampled(scan)
            truth = scan.instance_ids[found.rows] != NONE
            rows = truth, found.probability, *found.variances.values(), found.plain_probability
            columns.append(torch.stack(rows)[:, :_POINTS_MEASURED].numpy(force=True))
        labels, probability, label, dropout, plain = np.concatenate(columns, 1)
        return cls(labels > 0, probability > 0.5, {"label": label, "dropout": dropout}, plain)

    def confusion(self, variance: Variance, threshold: float = np.inf) -> np.ndarray:
        """The 2×2 confusion matrix, foreground first, of points with a variance ≤ `threshold`."""
        return self._counts(self.given, self.variances[variance] <= threshold)

    def softmax_confusion(self, count: int) -> np.ndarray:
        """The confusion matrix of the `count` most confident points without dropout."""
        surest = np.argsort(-np.abs(self.plain_probability - 0.5), kind="stable")[:count]
        return self._counts(self.plain_probability > 0.5, surest)

    def variance_auroc(self, variance: Variance) -> float | None:
        """How well the variance tells wrong labels from right ones."""
        return auroc(self.given != self.truth, self.variances[variance])

    def softmax_auroc(self) -> float | None:
        plain = self.plain_probability
        return auroc((plain > 0.5) != self.truth, -np.abs(plain - 0.5))

    def _counts(self, given: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.bincount((2 * ~self.truth + ~given)[rows], minlength=4).reshape(2, 2)


def foreground_accuracy(module: ForegroundModule, scans: Iterable[Scan]) -> Figures:
    points, variance = JudgedPoints.of(module, scans), module.config.variance
    every = points.confusion(variance)
    certain = points.confusion(variance, module.config.variance_threshold)
    foreground, background = recalls(every)
    return {
        "foreground_accuracy": foreground,
        "background_accuracy": background,
        "mean_accuracy": balanced_accuracy(every),
        "bayesian_mean": balanced_accuracy(certain),
        "variance_auroc": points.variance_auroc(variance),
        "softmax_auroc": points.softmax_auroc(),
    }


def instance_ap(classes: Sequence[str], found: Iterable[tuple[Scan, Instances]]) -> Scores:
    """Mask AP^r. A proposal takes the class of the object it overlaps most, and ranks by size."""
    scenes = []
    for scan, instances in found:
        overlaps, objects = best_overlaps(scan, instances)
        sizes = count_each(instances.ids + 1, instances.count + 1)[1:]
        sizes, objects, overlaps = (each[overlaps > 0] for each in (sizes, objects, overlaps))
        fields = scan.labels, scan.labels[objects], sizes, objects, overlaps
        scenes.append(Matches(*download(*fields)))
    return matched_scores(classes, scenes)


def instance_means(scores: Scores) -> Figures:
    return {"instance_AP25": scores["mAP25"], "instance_AP50": scores["mAP50"]}


def recognition(epn: EdgeAwarePointNet, scans: Iterable[Scan], at_once: int) -> Figures:
    """EPN's accuracy and box IoU on the true clusters. This oracle measures EPN alone."""
    right, overlaps = [], []
    for scan in scans:
        for chosen in filter(len, scan.present.split(at_once)):
            found = epn(epn.cut(scan, (scan.instance_ids, chosen)))
            right += (found.scores.argmax(1) == scan.labels[chosen]).tolist()
            overlaps += box_iou(found.boxes, scan.boxes[chosen]).diagonal().tolist()
    return {"oracle_accuracy": mean(right), "oracle_box_iou": mean(overlaps)}


def best_overlaps(scan: Scan, instances: Instances) -> tuple[Tensor, Tensor]:
    """For each proposal, its highest IoU over points with an object, and that object or `NONE`."""
    columns = len(scan.boxes) + 1
    pairs = (instances.ids + 1) * columns + scan.instance_ids + 1
    shared = count_each(pairs, (instances.count + 1) * columns).view(-1, columns)
    iou = shared / (shared.sum(1, keepdim=True) + shared.sum(0) - shared).clamp(min=1)
    iou[:, 0].zero_()
    overlaps, objects = iou[1:].max(1)
    return overlaps, objects - 1
