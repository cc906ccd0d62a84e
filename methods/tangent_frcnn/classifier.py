"""The network that names each proposed region (thesis, 4.2), and may refine and mask it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.clouds import Clouds
from bench.geometry.iou import box_iou
from bench.geometry.rows import count_each, summable
from bench.geometry.transfers import download, upload_like
from bench.geometry.voxels import Cells, voxelize
from bench.methods.blocks import refinement
from bench.methods.blocks.layers import SparseConv
from bench.methods.blocks.sizes import THINNEST
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.blocks.tangent_encoder import (
    LEAKY_SLOPE,
    Encoded,
    Encoder,
    EncoderConfig,
    Signals,
)
from bench.methods.detector import Schedule
from bench.methods.tangent_frcnn.masks import MaskBranch
from bench.methods.tangent_frcnn.occupancy import OccupancyNetwork
from bench.methods.tangent_frcnn.roi_align import Aligned, align, raster
from bench.settings import setting

UNUSED = -1
_USUAL_CELLS = 16
# Per metre, so that a point's depth inside a face saturates about 15 cm from it.
_FACE_SHARPNESS = 10


@dataclass(frozen=True)
class ClassifierConfig:
    encoder: EncoderConfig = EncoderConfig(voxel_size=0.1)
    grid_side: int = setting(10, "Cells of the last scale along each side of the grid.", 1, 32)
    context: float = setting(
        0.0, "Regions grow by this many metres on every side.", 0, 2, affects="weights"
    )
    hidden_width: int = setting(128, "The width of the first dense layer.", 1, 4096)
    pooled: bool = setting(False, "Give the first dense layer the mean feature too.")
    min_iou: float = setting(
        0.1, "A proposal takes its object's class from this IoU on.", 1e-6, 1, affects="training"
    )
    background: bool = setting(False, "Learn the other proposals as a class of their own.")
    training_nms_iou: float = setting(
        0.05, "The NMS threshold for training proposals.", 0, 1, affects="training"
    )
    training_proposals: int = setting(
        66, "The most proposals that a scene trains.", 1, affects="training"
    )
    classes_per_box: int = setting(
        1, "How many of its best classes a proposal is detected as.", 1, affects="detection"
    )
    schedule: Schedule = Schedule(epochs=50, learning_rate=1e-4)
    convolutions: Literal["tangent", "grid"] = setting(
        "tangent", "With grid, they are 3D convolutions on occupied and free cells.", since=2
    )
    regions: Literal["proposals", "instances"] = setting(
        "proposals",
        "It trains and is measured on the RPN's proposals, or on true objects.",
        since=2,
        affects="training",
    )
    refine: bool = setting(False, "Refine each box again, and score it by its IoU.", since=2)
    nms_iou: float = setting(
        0.25, "The NMS threshold for boxes refined again.", 0, 1, since=2, affects="detection"
    )
    mask_width: int = setting(0, "The mask branch's width, or 0 for none.", 0, 512, since=2)

    def __post_init__(self) -> None:
        if self.convolutions == "grid" and (self.pooled or self.locates):
            raise ValueError("grid convolutions go without pooled, refine and mask_width")
        if self.regions == "instances" and self.locates:
            raise ValueError("instances go without refine and mask_width")

    @property
    def locates(self) -> bool:
        """Whether it needs the whole of a region, and each point's place in it."""
        return self.refine or self.mask_width > 0


@dataclass(frozen=True, eq=False)
class HeadOutputs:
    """What the classifier gives for the R regions of all scenes."""

    logits: Tensor
    """(R, classes) class logits, with one more at the end if background is learnt."""
    refinements: Tensor | None
    mask_logits: Tensor | None
    """One foreground logit for each point of `aligned`."""
    aligned: Aligned
    thinned: Cells
    """The scenes' points that each of `aligned.rows` stands for."""

    def masks(self) -> list[np.ndarray] | None:
        """Each region's mask, as indices of the scenes' points."""
        if self.mask_logits is None:
            return None
        rows, regions, cells = self.aligned.rows, self.aligned.clouds, self.thinned
        counts = cells.offsets.diff()[rows] * (self.mask_logits > 0)
        entries = torch.repeat_interleave(counts)
        shifts = cells.offsets[rows + 1] - counts.cumsum(0)
        places = torch.arange(len(entries), device=rows.device) + shifts[entries]
        sizes = counts.new_zeros(regions.count).index_add_(0, regions.batch_index, counts)
        points, ends = download(cells.order[places], sizes.cumsum(0))
        return np.split(points, ends)[:-1]


class Classifier(nn.Module):
    def __init__(self, config: ClassifierConfig, signals: Signals, classes: int) -> None:
        super().__init__()
        self.config, self.classes, width = config, classes, config.hidden_width
        if config.convolutions == "grid":
            self.occupancy = OccupancyNetwork(config.encoder, config.grid_side, width)
        else:
            self.encoder = Encoder(config.encoder, signals, 9 * config.locates)
            self.dense = SparseConv(config.grid_side**3, self.encoder.width, width, _USUAL_CELLS)
            self.dense_bias = nn.Parameter(torch.zeros(width))
        if config.pooled:
            self.mean = nn.Linear(self.encoder.width + 3, width, bias=False)
            self.dense.weight.data *= 0.1
        self.output = nn.Linear(width, classes + config.background)
        if config.refine:
            self.refiner = nn.Linear(width, refinement.OUTPUTS)
            self.refiner.weight.data *= 0.01
            nn.init.zeros_(self.refiner.bias)
        if config.mask_width:
            self.masks = MaskBranch(self.encoder, width, config.mask_width)

    def forward(self, scenes: Surfaces, regions: Sequence[Tensor]) -> HeadOutputs:
        config, first_scale = self.config, self.config.encoder.voxel_size
        extent = config.grid_side * first_scale * config.encoder.stride
        growth = upload_like(scenes.signals, [0, 0, 0, 2, 2, 2, 0]) * config.context
        # Regions overlap, so thinning first bounds the work however dense the scan.
        thinned = voxelize(scenes.clouds, first_scale / 2)
        grown = [boxes + growth for boxes in regions]
        aligned = align(thinned.clouds, grown, math.inf if config.locates else extent)
        if config.convolutions == "grid":
            logits = self.output(functional.leaky_relu(self.occupancy(aligned.clouds), LEAKY_SLOPE))
            return HeadOutputs(logits.float(), None, None, aligned, thinned.children)

        sizes = torch.cat(list(regions))[:, 3:6].clamp(min=THINNEST)
        signals = thinned.pool(scenes.signals).index_select(0, aligned.rows)
        if config.locates:
            signals = torch.cat([signals, self._places(aligned.clouds, sizes)], 1)
        encoded = self.encoder.encode(Surfaces(aligned.clouds, signals))
        hidden = self._summary(encoded, sizes)
        logits = self.output(hidden).float()
        refinements = self.refiner(hidden).float() if config.refine else None
        masks = self.masks(encoded, hidden) if config.mask_width else None
        return HeadOutputs(logits, refinements, masks, aligned, thinned.children)

    def targets(self, regions: Tensor, objects: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The class of the object that each region overlaps most, and that object.

        A region without one has background, or else `UNUSED`.
        """
        otherwise = self.classes if self.config.background else UNUSED
        overlap, nearest = functional.pad(box_iou(regions, objects), (0, 1)).max(1)
        classes = functional.pad(labels, (0, 1))[nearest]
        return torch.where(overlap >= self.config.min_iou, classes, otherwise), nearest

    def _places(self, regions: Clouds, sizes: Tensor) -> Tensor:
        """(N, 9) where points lie in their box, from −1 to 1, and how near each of its faces."""
        low, sides = (
            regions.points - self.config.context,
            sizes.index_select(0, regions.batch_index),
        )
        faces = (torch.cat([low, sides - low], 1) * _FACE_SHARPNESS).tanh()
        return torch.cat([(2 * low - sides) / (sides + self.config.context), faces], 1)

    def _summary(self, encoded: Encoded, sizes: Tensor) -> Tensor:
        hidden = self.dense(encoded.features, raster(encoded.voxels, self.config.grid_side))
        hidden = hidden + self.dense_bias
        if self.config.pooled:
            features, batch_index = summable(encoded.features), encoded.voxels.clouds.batch_index
            sums = features.new_zeros(len(hidden), features.shape[1]).index_add(
                0, batch_index, features
            )
            means = sums / count_each(batch_index, len(hidden)).clamp(min=1)[:, None]
            hidden = hidden + self.mean(torch.cat([means, sizes.log()], 1))
        return functional.leaky_relu(hidden, LEAKY_SLOPE)
