"""The PointNet++ that both segmentation modules use, with its Monte Carlo dropout head."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks import pointnet2
from bench.methods.blocks.pointnet2 import Level, SetAbstractionConfig, SharedMLP
from bench.methods.dbscan_epn.scan import SHAPE_FEATURES, Scan
from bench.settings import setting


@dataclass(frozen=True)
class SegmenterConfig:
    abstraction: SetAbstractionConfig = SetAbstractionConfig()
    propagation: tuple[tuple[int, ...], ...] = setting(
        ((256, 256), (256, 256), (256, 128), (128, 128, 128)),
        "Each feature propagation's MLP widths.",
        1,
        4096,
    )
    head_width: int = setting(128, "The width of the dense layer before the dropout.", 1, 4096)
    dropout: float = setting(
        0.5, "The share of features that a pass drops.", 0, 0.95, affects="weights"
    )
    position: Literal["xyz", "height"] = setting("xyz", "The inputs beside colour.")
    local_shape: bool = setting(
        False, "Give each point its normal, and its offset from the level above.", since=2
    )

    def __post_init__(self) -> None:
        if len(self.propagation) != len(self.abstraction.widths) or not all(self.propagation):
            raise ValueError("propagation needs one MLP for each level of the abstraction")


class Segmenter(nn.Module):
    def __init__(self, config: SegmenterConfig, outputs: int, extra_inputs: int = 0) -> None:
        super().__init__()
        self.config = config
        inputs = (6 if config.position == "xyz" else 4) + SHAPE_FEATURES * config.local_shape
        self.down = pointnet2.SetAbstractionStack(inputs + extra_inputs, config.abstraction)
        self.up = pointnet2.FeaturePropagation(self.down, config.propagation, config.local_shape)
        self.hidden = SharedMLP([config.propagation[-1][-1], config.head_width])
        self.output = nn.Linear(config.head_width, outputs)

    def forward(self, scan: Scan, samples: Tensor, extra: Tensor | None = None) -> Tensor:
        """(B, N, head_width) features of (B, N) sampled points and their (B, N, C) extra inputs."""

        def sampled(values: Tensor) -> Tensor:
            return values.index_select(0, samples.flatten()).unflatten(0, samples.shape)

        points, features = sampled(scan.points), sampled(scan.signals)
        if self.config.position == "xyz":
            features = torch.cat([points[..., :2] - points[..., :2].mean(1, True), features], 2)
        if self.config.local_shape:
            features = torch.cat([features, sampled(scan.shapes)], 2)
        if extra is not None:
            features = torch.cat([features, extra], 2)
        return self.hidden(self.up(self.down(Level(points, features))).features)

    def predict(self, features: Tensor) -> Tensor:
        """The outputs, with dropout only in training."""
        dropped = functional.dropout(features, self.config.dropout, self.training)
        return self.output(dropped).float()

    def passes(self, features: Tensor, count: int) -> Tensor:
        """(count, B, outputs, N) outputs of (B, N, head_width) features.

        A pass is one draw of the weights for all of a scene's points, so all passes are one
        product. A single pass drops nothing.
        """
        weights = self.output.weight
        ones = weights.new_ones(len(features), count, 1, weights.shape[1])
        masks = functional.dropout(ones, self.config.dropout, count > 1)
        outputs = (masks * weights).flatten(1, 2) @ features.mT
        return outputs.unflatten(1, (count, -1)).transpose(0, 1) + self.output.bias[:, None]


def total_variance(passes: Tensor, axis: int) -> Tensor:
    """The variance over the first axis, summed over the outputs along `axis`."""
    return (passes - passes.mean(0)).square().sum(axis).mean(0)
