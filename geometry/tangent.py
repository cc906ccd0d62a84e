"""Tangent images (Tatarchenko et al. 2018): a 3×3 raster on each point's tangent plane."""

from dataclasses import dataclass

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bench.geometry.dispatch import kernel, on_host, operator, parallel_kernel
from bench.geometry.frames import cross, principal_frame, upright_frame
from bench.geometry.neighbours import nearest_neighbours
from bench.geometry.voxels import Voxels

PIXELS = 9
NEIGHBOURS = 100
SEARCH_RADIUS_IN_VOXELS = 4.0
PITCH_IN_VOXELS = 2**0.5

_LANES = 64


@dataclass(frozen=True, eq=False)
class TangentImages:
    frames: Tensor
    """(N, 3, 3) each point's right-handed frame, whose rows are the axes u, v and the normal."""
    table: Tensor
    """(N, 9) int32 kernel map: each pixel's point. Pixel 3j + i is at (i − 1, j − 1) × pitch."""
    depth: Tensor
    """(N, 9) that point's distance from the plane along the normal, in metres."""

    @classmethod
    def blank(cls, points: Tensor) -> TangentImages:
        """Allocates the images of (N, 3) points, for a kernel to fill."""
        frames, depth = points.new_empty(len(points), 3, 3), points.new_empty(len(points), PIXELS)
        return cls(frames, torch.empty_like(depth, dtype=torch.int32), depth)

    @property
    def normals(self) -> Tensor:
        return self.frames[:, 2]


def tangent_images(voxels: Voxels, upright: bool = False) -> TangentImages:
    """The tangent image of each voxel's point.

    The plane is fitted to the point's neighbours, about their mean. Each pixel takes the
    neighbour whose projection is nearest, at any distance; the point itself wins ties. The
    axes are the covariance's eigenvectors or, if `upright`, tied to gravity.
    """
    points = voxels.clouds.points.contiguous()
    near = nearest_neighbours(voxels.clouds, SEARCH_RADIUS_IN_VOXELS * voxels.size, NEIGHBOURS)
    return _images(points, near, PITCH_IN_VOXELS * voxels.size, upright)


@operator("tangent_images", cuda="tangent:project")
def _images(points: Tensor, near: Tensor, pitch: float, upright: bool) -> TangentImages:
    images = TangentImages.blank(points)
    outputs = (each.numpy() for each in (images.frames, images.table, images.depth))
    _project(on_host(points, np.float32), near.numpy(), pitch, upright, *outputs)
    return images


@parallel_kernel
def _project(
    points: np.ndarray,
    near: np.ndarray,
    pitch: float,
    upright: bool,
    frames: np.ndarray,
    kernel_map: np.ndarray,
    depth: np.ndarray,
) -> None:
    for block in prange((len(points) + _LANES - 1) // _LANES):
        first = block * _LANES
        offsets, counts = _gather(points, near, first)
        axes = _fit_planes(offsets, counts, upright)
        slots = _fill_pixels(offsets, axes, pitch)
        for i in range(first, min(first + _LANES, len(points))):
            lane = i - first
            for entry in range(9):
                frames[i, entry // 3, entry % 3] = axes[entry, lane]
            for pixel in range(PIXELS):
                j = i if slots[pixel, lane] < 0 else near[i, slots[pixel, lane]]
                kernel_map[i, pixel] = j
                depth[i, pixel] = (
                    axes[6, lane] * (points[j, 0] - points[i, 0])
                    + axes[7, lane] * (points[j, 1] - points[i, 1])
                    + axes[8, lane] * (points[j, 2] - points[i, 2])
                )


# A block of points runs along the last axis of every array below, so that each inner loop
# becomes vector instructions. A missing neighbour is a zero offset, which changes no result.


@kernel
def _gather(points: np.ndarray, near: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros((near.shape[1], 3, _LANES), np.float32)
    counts = np.ones(_LANES, np.float32)
    longest = 0
    for lane in range(min(_LANES, len(points) - first)):
        i = first + lane
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        count = 0
        for slot in range(near.shape[1]):
            if near[i, slot] < 0:
                break
            j = np.uint32(near[i, slot])
            offsets[slot, 0, lane] = points[j, 0] - x
            offsets[slot, 1, lane] = points[j, 1] - y
            offsets[slot, 2, lane] = points[j, 2] - z
            count += 1
        counts[lane], longest = count, max(longest, count)
    return offsets[:longest], counts


@kernel
def _fit_planes(offsets: np.ndarray, counts: np.ndarray, upright: bool) -> np.ndarray:
    sums, products = np.zeros((3, _LANES), np.float32), np.zeros((6, _LANES), np.float32)
    for slot in range(len(offsets)):
        for a in range(3):
            for lane in range(offsets.shape[2]):
                p, q = offsets[slot, a, lane], offsets[slot, (a + 1) % 3, lane]
                sums[a, lane] += p
                products[a, lane] += p * p
                products[3 + a, lane] += p * q
    axes = np.empty((9, _LANES), np.float32)
    for lane in range(offsets.shape[2]):
        x, y, z, share = sums[0, lane], sums[1, lane], sums[2, lane], 1 / counts[lane]
        normal, u = principal_frame(
            products[0, lane] - x * x * share,
            products[1, lane] - y * y * share,
            products[2, lane] - z * z * share,
            products[3, lane] - x * y * share,
            products[4, lane] - y * z * share,
            products[5, lane] - z * x * share,
        )
        if upright:
            normal, u = upright_frame(normal)
        axes[0, lane], axes[1, lane], axes[2, lane] = u
        axes[3, lane], axes[4, lane], axes[5, lane] = cross(normal, u)
        axes[6, lane], axes[7, lane], axes[8, lane] = normal
    return axes


@kernel
def _fill_pixels(offsets: np.ndarray, axes: np.ndarray, pitch: float) -> np.ndarray:
    """The neighbour slot that each pixel takes, or −1 for the point itself."""
    slots = np.full((PIXELS, _LANES), -1, np.int32)
    # Squared distance to the pixel, less that of the point itself.
    best = np.zeros((PIXELS, _LANES), np.float32)
    u, v = np.empty(_LANES, np.float32), np.empty(_LANES, np.float32)
    for slot in range(len(offsets)):
        for lane in range(offsets.shape[2]):
            x, y, z = offsets[slot, 0, lane], offsets[slot, 1, lane], offsets[slot, 2, lane]
            u[lane] = axes[0, lane] * x + axes[1, lane] * y + axes[2, lane] * z
            v[lane] = axes[3, lane] * x + axes[4, lane] * y + axes[5, lane] * z
        for pixel in range(PIXELS):
            u2 = np.float32(2 * pitch * (pixel % 3 - 1))
            v2 = np.float32(2 * pitch * (pixel // 3 - 1))
            for lane in range(offsets.shape[2]):
                distance = u[lane] * (u[lane] - u2) + v[lane] * (v[lane] - v2)
                nearer = distance < best[pixel, lane]
                best[pixel, lane] = distance if nearer else best[pixel, lane]
                slots[pixel, lane] = np.int32(slot) if nearer else slots[pixel, lane]
    return slots
