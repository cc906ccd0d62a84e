"""Anchor boxes on points, and boxes as refinements of them (thesis, 4.1.1 and Equation 12)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.methods.blocks.sizes import LARGEST_LOG_SCALE, THINNEST, typical_sizes
from bench.settings import setting

# Sets of one, five and nine take the first so many.
_STANDARD_SIZES = (
    (1.0, 1.0, 1.0), (0.5, 0.5, 1.0), (2.0, 2.0, 1.0), (1.5, 0.5, 1.5), (0.5, 1.5, 1.5),
    (0.5, 0.5, 0.5), (2.0, 1.0, 1.0), (1.0, 2.0, 1.0), (1.0, 1.0, 2.0),
)  # fmt: skip
_CENTRE_FROM_POINT = {"lower": 0.5, "centre": 0.0, "upper": -0.5}


@dataclass(frozen=True)
class AnchorConfig:
    shapes: Literal["standard", "tailored"] = setting(
        "standard",
        "Fixed sides of 0.5 to 2 m, or k-means on the training boxes.",
        affects="weights",
    )
    count: Literal[1, 5, 9] = setting(5, "Anchors at each point.")
    reference: Literal["lower", "centre", "upper"] = setting(
        "centre",
        "The point is the anchor's lowest corner, its centre or its highest corner.",
        affects="weights",
    )


class Anchors(nn.Module):
    sizes: Tensor

    def __init__(self, config: AnchorConfig, training_sizes: np.ndarray) -> None:
        super().__init__()
        self.shift = _CENTRE_FROM_POINT[config.reference]
        sizes = np.array(_STANDARD_SIZES[: config.count])
        if config.shapes == "tailored":
            tailored = typical_sizes(training_sizes, config.count)
            sizes[: len(tailored)] = tailored
        self.register_buffer("sizes", torch.tensor(sizes, dtype=torch.float32))

    def forward(self, points: Tensor) -> Tensor:
        """The (N, A, 7) anchors at (N, 3) points."""
        centres = points[:, None] + self.shift * self.sizes
        return functional.pad(torch.cat([centres, self.sizes.expand_as(centres)], 2), (0, 1))


def encode(boxes: Tensor, anchors: Tensor, oriented: bool = False) -> Tensor:
    """The (K, 6) refinements that turn anchors into boxes, or with `oriented` (K, 9).

    A box with yaw t is the same box at t + 90° with its sides swapped. So that no target jumps
    there, the footprint's elongation turns with 2t and the direction with 4t.
    """
    shifts = (boxes[:, :3] - anchors[:, :3]) / anchors[:, 3:6]
    x, y, z = boxes[:, 3:6].clamp(min=THINNEST).log().unbind(1)
    mean, elongation, yaw = (x + y) / 2, (x - y) / 2, boxes[:, 6]
    along, across = elongation * (2 * yaw).cos(), elongation * (2 * yaw).sin()
    scales = torch.stack([mean + along, mean - along, z], 1) - anchors[:, 3:6].log()
    turn = torch.stack([across, (4 * yaw).sin() / 2, ((4 * yaw).cos() - 1) / 2], 1)
    return torch.cat([shifts, scales, turn[:, : 3 * oriented]], 1)


def decode(refinements: Tensor, anchors: Tensor) -> Tensor:
    """The (K, 7) refined anchors. Their yaw is within ±45°, or 0 if there are six refinements."""
    refinements = functional.pad(refinements, (0, 9 - refinements.shape[1]))
    centres = anchors[:, :3] + refinements[:, :3] * anchors[:, 3:6]
    x, y, z = (anchors[:, 3:6].log() + refinements[:, 3:6].clamp(max=LARGEST_LOG_SCALE)).unbind(1)
    across, sin, cos = refinements[:, 6:].unbind(1)
    yaw = torch.atan2(2 * sin, 2 * cos + 1) / 4
    mean = (x + y) / 2
    elongation = (x - y) / 2 * (2 * yaw).cos() + across.clamp(-2, 2) * (2 * yaw).sin()
    sizes = torch.stack([mean + elongation, mean - elongation, z], 1).exp()
    return torch.cat([centres, sizes, yaw[:, None]], 1)
