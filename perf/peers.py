"""The same work through other libraries. Each function sets up and returns the work to time."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from perf.timing import Work


def _open3d_cloud(points: Tensor) -> tuple[Any, Any]:
    import open3d

    vectors = open3d.utility.Vector3dVector(points.double().numpy(force=True))
    return open3d, open3d.geometry.PointCloud(vectors)


def open3d_voxel_means(points: Tensor, size: float) -> Work:
    _, cloud = _open3d_cloud(points)
    return lambda: cloud.voxel_down_sample(size)


def open3d_normals(points: Tensor, radius: float, limit: int) -> Work:
    open3d, cloud = _open3d_cloud(points)
    return lambda: cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(radius, limit))


def open3d_points_in_boxes(points: Tensor, boxes: np.ndarray) -> Work:
    open3d, cloud = _open3d_cloud(points)
    turn = open3d.geometry.get_rotation_matrix_from_xyz
    regions = [
        open3d.geometry.OrientedBoundingBox(b[:3], turn([0, 0, b[6]]), b[3:6]) for b in boxes
    ]
    return lambda: [each.get_point_indices_within_bounding_box(cloud.points) for each in regions]


def pykdtree_query(points: Tensor, queries: Tensor, k: int, radius: float | None = None) -> Work:
    from pykdtree.kdtree import KDTree

    array, asked = points.numpy(force=True), queries.numpy(force=True)
    return lambda: KDTree(array).query(asked, k, distance_upper_bound=radius)


def fpsample_buckets(points: Tensor, count: int) -> Work:
    import fpsample

    array = points.numpy(force=True)
    return lambda: fpsample.bucket_fps_kdline_sampling(array, count, h=7)


def open3d_dbscan(points: Tensor, radius: float, min_points: int) -> Work:
    _, cloud = _open3d_cloud(points)
    return lambda: cloud.cluster_dbscan(radius, min_points)


def shapely_overlaps(a: np.ndarray, b: np.ndarray) -> Work:
    """Footprint intersections only, of the pairs that its tree finds."""
    import shapely

    def footprints(boxes: np.ndarray) -> Any:
        local = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2
        local = local.real * boxes[:, 3:4] + 1j * local.imag * boxes[:, 4:5]
        corners = local * np.exp(1j * boxes[:, 6:]) + boxes[:, :1] + 1j * boxes[:, 1:2]
        return shapely.polygons(np.stack([corners.real, corners.imag], 2))

    def work() -> object:
        first, second = footprints(a), footprints(b)
        i, j = shapely.STRtree(second).query(first)
        return shapely.area(shapely.intersection(first[i], second[j]))

    return work


def gather_then_matmul(features: Tensor, table: Tensor, weight: Tensor) -> Tensor:
    padded = torch.cat([features.new_zeros(1, features.shape[1]), features])
    return padded.index_select(0, table.flatten() + 1).view(len(table), -1) @ weight.flatten(0, 1)


def spconv_forward(features: Tensor, coordinates: Tensor) -> Work:
    """A submanifold convolution whose index pairs are already built, as our table is."""
    import spconv.pytorch as spconv
    from spconv.cppconstants import CPU_ONLY_BUILD

    if features.is_cuda and CPU_ONLY_BUILD:
        raise ImportError("this build of spconv has no CUDA kernels")

    cells = torch.nn.functional.pad(coordinates - coordinates.amin(0), (1, 0)).int()
    width = features.shape[1]
    layer = spconv.SubMConv3d(width, width, 3, bias=False, indice_key="shared")
    layer = layer.to(features.device).eval().requires_grad_(False)
    shape = (cells[:, 1:].amax(0) + 1).tolist()
    indexed = layer(spconv.SparseConvTensor(features, cells, shape, 1))
    return lambda: layer(indexed)


def pyarrow_rows(path: Path) -> Work:
    from pyarrow import csv

    options = csv.ReadOptions(autogenerate_column_names=True), csv.ParseOptions(delimiter=" ")
    return lambda: csv.read_csv(path, *options)
