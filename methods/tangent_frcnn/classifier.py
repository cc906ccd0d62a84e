"""The network that names each proposed region (thesis, 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.geometry.iou import box_iou
from bench.methods.blocks.sizes import THINNEST
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.blocks.table_conv import TableConv
from bench.methods.blocks.tangent_encoder import LEAKY_SLOPE, Encoder, EncoderConfig, Signals
from bench.methods.detector import Schedule
from bench.methods.tangent_frcnn.roi_align import align, raster
from bench.settings import setting

UNUSED = -1
_USUAL_CELLS = 16


@dataclass(frozen=True)
class ClassifierConfig:
    encoder: EncoderConfig = field(default_factory=lambda: EncoderConfig(voxel_size=0.1))
    grid_side: int = setting(10, "Cells of the last scale along each side of the grid.", 1, 32)
    context: float = setting(0.0, "Regions grow by this many metres on every side.", 0, 2)
    hidden_width: int = setting(128, "The width of the first dense layer.", 1, 4096)
    pooled: bool = setting(False, "Give the first dense layer the mean feature too.")
    min_iou: float = setting(0.1, "A proposal takes its object's class from this IoU on.", 1e-6, 1)
    background: bool = setting(False, "Learn the other proposals as a class of their own.")
    training_nms_iou: float = setting(0.05, "The NMS threshold for training proposals.", 0, 1)
    training_proposals: int = setting(66, "The most proposals that a scene trains.", 1)
    classes_per_box: int = setting(1, "A proposal is detected as its likeliest so many.", 1)
    schedule: Schedule = field(default_factory=lambda: Schedule(epochs=50, learning_rate=1e-4))


class Classifier(nn.Module):
    def __init__(self, config: ClassifierConfig, signals: Signals, classes: int) -> None:
        super().__init__()
        self.config, self.classes = config, classes
        self.encoder = Encoder(config.encoder, signals)
        self.dense = TableConv(
            config.grid_side**3, self.encoder.width, config.hidden_width, _USUAL_CELLS
        )
        self.dense_bias = nn.Parameter(torch.zeros(config.hidden_width))
        self.mean = (
            nn.Linear(self.encoder.width + 3, config.hidden_width, bias=False)
            if config.pooled
            else None
        )
        if config.pooled:
            self.dense.weight.data *= 0.1
        self.output = nn.Linear(config.hidden_width, classes + config.background)

    def forward(self, scenes: Surfaces, regions: Sequence[Tensor]) -> Tensor:
        """Class logits for the regions of all scenes. Background, if learnt, comes last."""
        config, first_scale = self.config, self.config.encoder.voxel_size
        extent = config.grid_side * first_scale * 2 ** (len(config.encoder.widths) - 1)
        growth = scenes.signals.new_tensor([0, 0, 0, 2, 2, 2, 0]) * config.context
        # Regions overlap, so thinning first bounds the work however dense the scan.
        aligned = align(
            scenes.thinned(first_scale / 2), [boxes + growth for boxes in regions], extent
        )
        voxels, features = self.encoder(aligned)
        hidden = self.dense(features, raster(voxels, config.grid_side)) + self.dense_bias
        if self.mean:
            owners = voxels.clouds.owners
            # A sum in half precision would round after every term.
            features = features.float()
            sums = features.new_zeros(len(hidden), features.shape[1]).index_add(0, owners, features)
            means = sums / owners.bincount(minlength=len(hidden)).clamp(min=1)[:, None]
            hidden = hidden + self.mean(
                torch.cat([means, torch.cat(list(regions))[:, 3:6].clamp(min=THINNEST).log()], 1)
            )
        return self.output(functional.leaky_relu(hidden, LEAKY_SLOPE)).float()

    def targets(self, regions: Tensor, objects: Tensor, labels: Tensor) -> Tensor:
        """Each region's class: that of the object it overlaps most, background or `UNUSED`."""
        otherwise = self.classes if self.config.background else UNUSED
        if not len(objects):
            return labels.new_full((len(regions),), otherwise)
        overlap, nearest = box_iou(regions, objects).max(1)
        return torch.where(overlap >= self.config.min_iou, labels[nearest], otherwise)
