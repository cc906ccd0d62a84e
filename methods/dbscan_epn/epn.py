"""Module 3: Edge-Aware PointNet, which gives a cluster its class and box (paper, 3.3 and 3.4)."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks.box_coding import BoxCode, BoxCoder
from bench.methods.blocks.sizes import typical_sizes
from bench.methods.dbscan_epn.branches import Branches, BranchesConfig, DropoutMLP, Objects
from bench.methods.dbscan_epn.segmenter import total_variance
from bench.methods.detector import Schedule, Task
from bench.settings import setting


@dataclass(frozen=True)
class EpnConfig:
    points: int = setting(1024, "Points sampled from each cluster.", 1, 2**14)
    branches: BranchesConfig = field(default_factory=BranchesConfig)
    head_widths: tuple[int, ...] = setting((512, 256), "Each of the four heads.", 1, 4096)
    dropout: float = setting(0.5, "After every dense layer.", 0, 0.95)
    size_anchors: int = setting(4, "Found by k-means on the training boxes.", 1, 64)
    heading_bins: int = setting(4, "Over a full turn.", 1, 64)
    huber_delta: float = setting(2.0, "Where the regression losses turn linear.", 1e-6)
    loss_weights: tuple[float, float, float, float, float] = setting(
        (1.0, 1.0, 1.0, 1.0, 1.0), "λ₁ to λ₅: anchor, bin, centre, size and heading residual.", 0
    )
    clusters: Literal["true", "predicted"] = setting(
        "true", "What it trains on. With predicted clusters it learns a background class too."
    )
    min_overlap: float = setting(0.25, "A predicted cluster below this IoU is background.", 1e-6, 1)
    clusters_per_step: int = setting(16, "The most clusters in a training step.", 1)
    classes_per_box: int = setting(1, "A cluster is detected as its likeliest so many.", 1)
    schedule: Schedule = field(default_factory=lambda: Schedule(batch_size=4))


@dataclass(frozen=True, eq=False)
class Heads:
    """The outputs for K objects, after any leading axes."""

    classes: Tensor
    anchors: Tensor
    bins: Tensor
    residuals: Tensor
    """The centre, then three for each anchor, then one for each bin."""

    def code(self, anchor: Tensor, heading_bin: Tensor) -> BoxCode:
        """The residuals of the given anchors and bins."""
        centre, sizes, headings = self.residuals.split(
            [3, 3 * self.anchors.shape[-1], self.bins.shape[-1]], -1
        )
        size = sizes.unflatten(-1, (-1, 3)).take_along_dim(anchor[..., None, None], -2)[..., 0, :]
        heading = headings.take_along_dim(heading_bin[..., None], -1)[..., 0]
        return BoxCode(anchor, heading_bin, centre, size, heading)


@dataclass(frozen=True, eq=False)
class Recognised:
    boxes: Tensor
    probabilities: Tensor
    """(K, classes), without any background class."""
    class_variance: Tensor
    box_variance: Tensor
    """Of the centre and the sizes, summed, in m²."""


class EdgeAwarePointNet(nn.Module):
    def __init__(self, config: EpnConfig, task: Task, passes: int) -> None:
        super().__init__()
        self.config, self.passes, self.classes = config, passes, len(task.classes)
        anchors = typical_sizes(
            task.sizes if len(task.sizes) else np.ones((1, 3)), config.size_anchors
        )
        self.coder = BoxCoder(anchors, config.heading_bins, task.oriented)
        self.branches = Branches(config.branches, config.dropout)
        labels, bins = self.classes + (config.clusters == "predicted"), self.coder.bins
        widths = self.branches.width, *config.head_widths
        counts = labels, len(anchors), bins, 3 + 3 * len(anchors) + bins
        self.hidden = nn.ModuleList(DropoutMLP(widths, config.dropout) for _ in counts)
        self.outputs = nn.ModuleList(nn.Linear(widths[-1], count) for count in counts)

    def loss(self, objects: Objects, labels: Tensor, boxes: Tensor) -> Tensor:
        """Equation 5. A label past the classes is background, whose box does not count."""
        heads, target = self._heads(objects, None), self.coder.encode(boxes, objects.centroids)
        found = heads.code(target.anchor, target.heading_bin)

        def huber(values: Tensor, targets: Tensor) -> Tensor:
            return functional.huber_loss(values, targets, "none", self.config.huber_delta)

        parts = (
            functional.cross_entropy(heads.anchors, target.anchor, reduction="none"),
            functional.cross_entropy(heads.bins, target.heading_bin, reduction="none"),
            huber(found.centre, target.centre).sum(1),
            huber(found.size, target.size).sum(1),
            huber(found.heading, target.heading),
        )
        weighted = (torch.stack(parts, 1) * boxes.new_tensor(self.config.loss_weights)).sum(1)
        real = labels < self.classes
        return functional.cross_entropy(heads.classes, labels) + (
            weighted * real
        ).sum() / real.sum().clamp(min=1)

    def forward(self, objects: Objects) -> Recognised:
        heads = self._heads(objects, self.passes)
        classes, anchors, bins = (
            each.softmax(2) for each in (heads.classes, heads.anchors, heads.bins)
        )
        mean = Heads(classes.mean(0), anchors.mean(0), bins.mean(0), heads.residuals.mean(0))
        boxes, drawn = (
            self.coder.decode(
                each.code(each.anchors.argmax(-1), each.bins.argmax(-1)), objects.centroids
            )
            for each in (mean, heads)
        )
        variances = total_variance(classes, 2), total_variance(drawn[..., :6], 2)
        return Recognised(boxes, mean.classes[:, : self.classes], *variances)

    def _heads(self, objects: Objects, passes: int | None) -> Heads:
        """With `passes`, they lead the axes."""
        features = self.branches(objects, passes)
        sampling = (passes or 1) > 1
        layers = zip(self.hidden, self.outputs, strict=True)
        return Heads(*(output(hidden(features, sampling)).float() for hidden, output in layers))
