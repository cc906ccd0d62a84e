"""The operators of `bench.geometry`."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from bench.geometry.boxes import points_in_boxes
from bench.geometry.clouds import Clouds
from bench.geometry.dbscan import dbscan
from bench.geometry.iou import box_iou, nms
from bench.geometry.knn import k_nearest
from bench.geometry.neighbours import nearest_neighbours
from bench.geometry.sampling import ball_query, farthest_points
from bench.geometry.scene import Scene
from bench.geometry.sparse import Sites
from bench.geometry.table_conv import table_conv
from bench.geometry.tangent import tangent_images
from bench.geometry.voxels import voxel_pyramid, voxelize
from perf import inputs, peers
from perf.timing import Case, Work


def cases(scene: Scene, device: torch.device) -> Iterator[Case]:
    raw = Clouds.join([torch.tensor(scene.points, device=device)])
    for group in _grids, _sampling, _boxes:
        yield from group(scene, raw)


def _grids(scene: Scene, raw: Clouds) -> Iterator[Case]:
    device = raw.points.device
    voxels = voxelize(raw, 0.05)
    means = voxels.clouds
    yield Case(
        "Voxel means, 5 cm",
        scene.id,
        lambda: voxelize(raw, 0.05),
        {"Open3D": lambda: peers.open3d_voxel_means(raw.points, 0.05)},
    )
    yield Case(
        "100 neighbours within 20 cm",
        scene.id,
        lambda: nearest_neighbours(means, 0.2, 100),
        {"pykdtree": lambda: peers.pykdtree_query(means.points, means.points, 100, 0.2)},
    )
    yield Case(
        "Pyramid and tangent tables, 3 scales",
        scene.id,
        lambda: [tangent_images(level) for level in voxel_pyramid(raw, 0.05, 3)],
        {"Open3D, first scale's normals": lambda: peers.open3d_normals(means.points, 0.2, 100)},
    )

    features = torch.randn(len(means), 64, device=device)
    cube, kernel = Sites.of(voxels).neighbours, torch.randn(27, 64, 64, device=device)
    yield Case(
        "3×3×3 convolution, 64 channels, forward",
        scene.id,
        lambda: table_conv(features, cube, kernel),
        {
            "spconv": lambda: peers.spconv_forward(features, voxels.coordinates),
            "gather, matmul": lambda: lambda: peers.gather_then_matmul(features, cube, kernel),
        },
    )
    table = tangent_images(voxels).table
    leaves = features.clone().requires_grad_(), kernel[:9].clone().requires_grad_()

    def both_ways(operator: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Work:
        return lambda: torch.autograd.grad(operator(leaves[0], table, leaves[1]), leaves, features)

    yield Case(
        "Tangent convolution, 64 channels, both ways",
        scene.id,
        both_ways(table_conv),
        {"gather, matmul": lambda: both_ways(peers.gather_then_matmul)},
    )


def _sampling(scene: Scene, raw: Clouds) -> Iterator[Case]:
    points = raw.points[torch.randperm(len(raw), generator=torch.manual_seed(0))[:40_000]]
    centres = points[farthest_points(points[None], 2048)[0]]
    yield Case(
        "Farthest points, 2,048 of 40,000",
        scene.id,
        lambda: farthest_points(points[None], 2048),
        {"fpsample": lambda: peers.fpsample_buckets(points, 2048)},
    )
    yield Case(
        "Ball query of those, 64 within 20 cm",
        scene.id,
        lambda: ball_query(points[None], centres[None], 0.2, 64),
        {"pykdtree": lambda: peers.pykdtree_query(points, centres, 64, 0.2)},
    )
    yield Case(
        "Three nearest of those",
        scene.id,
        lambda: k_nearest(centres[None], points[None], 3),
        {"pykdtree": lambda: peers.pykdtree_query(centres, points, 3)},
    )
    yield Case(
        "DBSCAN, 5 cm, 10 points",
        scene.id,
        lambda: dbscan(raw, 0.05, 10),
        {"Open3D": lambda: peers.open3d_dbscan(raw.points, 0.05, 10)},
    )


def _boxes(scene: Scene, raw: Clouds) -> Iterator[Case]:
    device = raw.points.device
    boxes = inputs.jittered(scene.labelled.boxes, 2000, np.random.default_rng(0))
    on_device, scores = torch.tensor(boxes, device=device), torch.rand(2000, device=device)
    yield Case(
        "Points in 100 oriented boxes",
        scene.id,
        lambda: points_in_boxes(raw.points, on_device[:100]),
        {"Open3D": lambda: peers.open3d_points_in_boxes(raw.points, boxes[:100])},
    )
    yield Case(
        "IoU of 2,000 × 100 oriented boxes",
        scene.id,
        lambda: box_iou(on_device, on_device[:100]),
        {"Shapely": lambda: peers.shapely_overlaps(boxes, boxes[:100])},
    )
    yield Case("NMS of 2,000 oriented boxes", scene.id, lambda: nms(on_device, scores, 0.25))
