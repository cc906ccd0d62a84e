"""Module 3: Edge-Aware PointNet, which gives a cluster its class and box (paper, 3.3 and 3.4)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks.box_coding import BinnedHeads
from bench.methods.blocks.sizes import typical_sizes
from bench.methods.dbscan_epn.batch_huber import BatchHuberHeads
from bench.methods.dbscan_epn.box_heads import FittedHeads
from bench.methods.dbscan_epn.branches import Branches, BranchesConfig, DropoutMLP
from bench.methods.dbscan_epn.objects import Grouping, Objects, crop
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.dbscan_epn.schedule import StaircaseSchedule
from bench.methods.dbscan_epn.segmenter import total_variance
from bench.methods.detector import Task
from bench.settings import setting


@dataclass(frozen=True)
class EpnConfig:
    points: int = setting(1024, "Points sampled from each cluster.", 1, 2**14, affects="weights")
    branches: BranchesConfig = BranchesConfig()
    head_widths: tuple[int, ...] = setting((512, 256), "Each head's hidden layer widths.", 1, 4096)
    dropout: float = setting(
        0.5, "The dropout rate after every dense layer.", 0, 0.95, affects="weights"
    )
    size_anchors: int = setting(
        4, "How many size anchors k-means finds in training boxes.", 1, 64, affects="weights"
    )
    heading_bins: int = setting(
        4, "How many heading bins divide a full turn.", 1, 64, affects="weights"
    )
    huber_delta: float = setting(
        2.0, "Where the regression losses turn linear.", 1e-6, affects="training"
    )
    loss_weights: tuple[float, float, float, float, float] = setting(
        (1.0, 1.0, 1.0, 1.0, 1.0),
        "λ₁ to λ₅: anchor, bin, centre, size and heading residual.",
        0,
        affects="training",
    )
    clusters: Literal["true", "predicted"] = setting(
        "true", "What it trains on. With predicted clusters it learns a background class too."
    )
    min_overlap: float = setting(
        0.25, "A predicted cluster below this IoU is background.", 1e-6, 1, affects="training"
    )
    clusters_per_step: int = setting(
        16, "The most clusters in a training step.", 1, affects="training"
    )
    classes_per_box: int = setting(
        1, "How many of its best classes a cluster is detected as.", 1, affects="detection"
    )
    schedule: StaircaseSchedule = StaircaseSchedule(batch_size=4)
    boxes: Literal["binned", "fitted"] = setting(
        "binned", "Boxes from anchors and bins, or from the cluster's bounds.", since=2
    )
    true_share: float = setting(
        0.0,
        "With predicted clusters, the share of scenes that use true ones.",
        0,
        1,
        since=2,
        affects="training",
    )
    nms_iou: float | None = setting(
        None, "The IoU threshold of NMS, if any.", 0, 1, since=2, affects="detection"
    )
    batch_norm: Literal["convolutions", "dense"] = setting(
        "convolutions", "After the edge CNN's convolutions, or every hidden dense layer.", since=3
    )
    huber_of: Literal["object", "batch"] = setting(
        "object",
        "For binned boxes: each object's errors, or the norm of the batch's.",
        since=3,
        affects="training",
    )


@dataclass(frozen=True, eq=False)
class EpnOutputs:
    boxes: Tensor
    scores: Tensor
    """(K, classes) each cluster's class scores, without any background class."""
    class_variance: Tensor
    box_variance: Tensor
    """(K,) the variances of the centre and the sizes over the passes, summed, in m²."""


class EdgeAwarePointNet(nn.Module):
    def __init__(self, config: EpnConfig, task: Task, passes: int) -> None:
        super().__init__()
        self.config, self.passes, self.classes = config, passes, len(task.classes)
        self.coder: BinnedHeads | FittedHeads = FittedHeads(task.oriented)
        if config.boxes == "binned":
            sizes = task.sizes if len(task.sizes) else np.ones((1, 3))
            anchors = typical_sizes(sizes, config.size_anchors)
            heads = BatchHuberHeads if config.huber_of == "batch" else BinnedHeads
            self.coder = heads(
                anchors, config.heading_bins, task.oriented, config.huber_delta, config.loss_weights
            )
        dense_norm = config.batch_norm == "dense"
        self.branches = Branches(config.branches, config.dropout, dense_norm)
        widths = self.branches.width, *config.head_widths
        counts = self.classes + (config.clusters == "predicted"), *self.coder.widths
        self.hidden = nn.ModuleList(DropoutMLP(widths, config.dropout, dense_norm) for _ in counts)
        self.outputs = nn.ModuleList(nn.Linear(widths[-1], count) for count in counts)

    def cut(self, scan: Scan, *groupings: Grouping) -> Objects:
        fitted, with_bev = self.config.boxes == "fitted", bool(self.config.branches.view_filters)
        return crop(scan, groupings, self.config.points, fitted, self.coder.oriented, with_bev)

    def loss(self, objects: Objects, labels: Tensor, boxes: Tensor) -> dict[str, Tensor]:
        """The loss of Equation 5. A label past the classes is background, which has no box loss."""
        classes, *heads = self._heads(objects, None)
        real = labels < self.classes
        if isinstance(self.coder, BatchHuberHeads):
            box = self.coder.batch_loss(heads, objects.references, boxes, real)
        else:
            losses = self.coder.losses(heads, objects.references, boxes) * real
            box = losses.sum() / real.sum().clamp(min=1)
        return {"class": functional.cross_entropy(classes, labels), "box": box}

    def forward(self, objects: Objects) -> EpnOutputs:
        classes, *heads = self._heads(objects, self.passes)
        probabilities = classes.softmax(2)
        boxes, quality = self.coder.boxes(heads, objects.references)
        # Every pass of every object, as an object with one pass.
        single = [each.flatten(0, 1)[None] for each in heads]
        drawn, _ = self.coder.boxes(single, objects.references.repeat(self.passes, 1))
        box_variance = total_variance(drawn[:, :6].unflatten(0, (self.passes, -1)), 2)
        scores = probabilities.mean(0)[:, : self.classes] * quality[:, None]
        return EpnOutputs(boxes, scores, total_variance(probabilities, 2), box_variance)

    def _heads(self, objects: Objects, passes: int | None) -> list[Tensor]:
        """The class logits, then the box's heads. With `passes`, they lead the axes."""
        features = self.branches(objects, passes)
        sampling = (passes or 1) > 1
        layers = zip(self.hidden, self.outputs, strict=True)
        return [output(hidden(features, sampling)).float() for hidden, output in layers]
