"""The direction of a scan's walls."""

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.tangent import tangent_images
from bench.geometry.voxels import voxelize

_VOXEL = 0.1
_BINS = 180
# Of a von Mises window on four times the angle. It is about 4° wide to each side.
_SHARPNESS = 16


def wall_heading(points: Tensor) -> float:
    """The yaw, within ±45°, that most upright surface follows or is square to, or else 0."""
    x, y, _ = tangent_images(voxelize(Clouds.join([points]), _VOXEL)).normals.unbind(1)
    # In float64, the order in which a GPU adds them up does not show.
    angles, weights = 4 * torch.atan2(y, x), (x * x + y * y).double() ** 2
    bins = torch.arange(_BINS, device=points.device) * (2 * torch.pi / _BINS)
    places = (angles / bins[1]).round().long() % _BINS
    histogram = weights.new_zeros(_BINS).index_add_(0, places, weights)
    windows = (_SHARPNESS * ((bins[:, None] - bins).cos() - 1)).exp() * histogram
    # The mean about the highest peak, which furniture at other angles does not pull.
    peak = windows[windows.sum(1).argmax()].float()
    return float(torch.atan2((peak * bins.sin()).sum(), (peak * bins.cos()).sum())) / 4
