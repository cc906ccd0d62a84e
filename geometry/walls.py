"""The direction of a scan's walls."""

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.tangent import tangent_images
from bench.geometry.voxels import voxelize

_VOXEL = 0.1
_BINS = 180
# The concentration of a von Mises window on four times the angle: about 4° wide to each side.
_SHARPNESS = 16


def wall_heading(points: Tensor) -> float:
    """The yaw, within ±45°, that most upright surface follows or is square to, or else 0."""
    return wall_headings(Clouds.join([points]))[0]


def wall_headings(clouds: Clouds) -> list[float]:
    """The `wall_heading` of each cloud of a batch, in radians."""
    voxels = voxelize(clouds, _VOXEL)
    x, y, _ = tangent_images(voxels).normals.unbind(1)
    # In float64, the order in which a GPU adds them up does not show.
    angles, weights = 4 * torch.atan2(y, x), (x * x + y * y).double() ** 2
    bins = torch.arange(_BINS, device=x.device) * (2 * torch.pi / _BINS)
    places = (angles / bins[1]).round().long() % _BINS + _BINS * voxels.clouds.batch_index
    histograms = weights.new_zeros(clouds.count * _BINS).index_add_(0, places, weights)
    window = (_SHARPNESS * ((bins[:, None] - bins).cos() - 1)).exp()
    windows = window * histograms.view(-1, 1, _BINS)
    # The mean about the highest peak, which furniture at other angles does not pull.
    peaks = windows.take_along_dim(windows.sum(2, True).argmax(1, True), 1)[:, 0].float()
    return (torch.atan2((peaks * bins.sin()).sum(1), (peaks * bins.cos()).sum(1)) / 4).tolist()
