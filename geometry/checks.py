"""Checks each operator on a small input on some device, against a plain version on the CPU."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.errors import first_line
from bench.geometry import cuda, frames, references, tangent
from bench.geometry.boxes import points_in_boxes
from bench.geometry.dbscan import dbscan
from bench.geometry.dispatch import Operator
from bench.geometry.iou import box_iou, nms
from bench.geometry.iou_loss import diou_loss, paired_iou
from bench.geometry.knn import interpolate, k_nearest
from bench.geometry.neighbours import nearest_neighbours
from bench.geometry.precision import full_precision, has_fast_bfloat16
from bench.geometry.references import join, random_boxes, squared_distances
from bench.geometry.sampling import ball_query, farthest_points
from bench.geometry.sparse import Sites
from bench.geometry.table_conv import table_conv
from bench.geometry.transfers import upload
from bench.geometry.voxels import voxelize
from bench.geometry.walls import wall_headings

Check = Callable[[torch.device], None]
"""A check runs on the given device, and raises if something is wrong."""


class Mismatch(Exception):
    """A result differs from the plain version's."""


@dataclass(frozen=True)
class Verdict:
    name: str
    fault: str | None
    seconds: float


def verdict(name: str, check: Check, device: torch.device) -> Verdict:
    """Runs and times a check. The caller's autocast and gradient mode do not affect it."""
    start, fault = time.perf_counter(), None
    plain = torch.autocast(device.type, enabled=False)
    try:
        with torch.inference_mode(False), torch.enable_grad(), plain, full_precision():
            check(device)
    except torch.OutOfMemoryError, MemoryError:
        raise
    except Mismatch as error:
        fault = str(error)
    except Exception as error:
        fault = first_line(error)
    return Verdict(name, fault, time.perf_counter() - start)


def require_close(what: str, found: Any, expected: Any, tolerance: float = 0.0) -> None:
    """Raises `Mismatch` on an error above `tolerance`, a share of the largest expected value."""
    found, expected = (
        each.detach().cpu().double().numpy()
        if isinstance(each, Tensor)
        else np.asarray(each, float)
        for each in (found, expected)
    )
    if found.shape != expected.shape:
        raise Mismatch(f"wrong {what}: the shape is {found.shape}, not {expected.shape}")
    error = np.abs(found - expected).max(initial=0)
    if not error <= tolerance * np.abs(expected).max(initial=0):
        raise Mismatch(f"wrong {what}: off by up to {error:.2g}")


def _rng() -> np.random.Generator:
    """Checks can run in the midst of training, so they leave torch's generator alone."""
    return np.random.default_rng(0)


def _lattice(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Points whose distances are exact in any arithmetic, and often tie."""
    return (rng.integers(-12, 12, (*shape, 3)) / [8, 8, 32]).astype(np.float32)


def _with_gradients(work: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = work(*leaves)
    upstream = upload(_rng().integers(-4, 5, result.shape), result.device, result.dtype)
    return [result, *torch.autograd.grad(result, leaves, upstream)]


def _require_gradients(found: list[Tensor], expected: list[Tensor], tolerance: float) -> None:
    for k, pair in enumerate(zip(found, expected, strict=True)):
        require_close("gradients" if k else "values", *pair, tolerance)


def _points_in_boxes(device: torch.device) -> None:
    points, boxes = _lattice(rng := _rng(), 1500), random_boxes(rng, 5, 1)
    expected = [references.inside(points, box) for box in boxes]
    rows, counts = points_in_boxes(upload(points, device), upload(boxes, device))
    require_close("counts", counts, list(map(len, expected)))
    require_close("points", rows, np.concatenate(expected))


def _box_iou(device: torch.device) -> None:
    a, b = random_boxes(rng := _rng(), 70), random_boxes(rng, 35)
    expected = [[references.iou(p, q) for q in b] for p in a]
    require_close("IoU", box_iou(upload(a, device), upload(b, device)), expected, 1e-9)


def _nms(device: torch.device) -> None:
    boxes, scores = random_boxes(rng := _rng(), 300, 4), rng.random(300).round(1)
    overlaps = box_iou(upload(boxes, device), upload(boxes, device)).numpy(force=True)
    kept = nms(upload(boxes, device), upload(scores, device), 0.1)
    require_close("boxes", kept, references.nms(overlaps, scores, 0.1))


def _farthest_points(device: torch.device) -> None:
    for shape, count in ((2, 500), 40), ((1, 70_000), 4):
        clouds = _lattice(_rng(), *shape)
        expected = [references.farthest_points(cloud, count) for cloud in clouds]
        require_close("points", farthest_points(upload(clouds, device), count), expected)


def _ball_query(device: torch.device) -> None:
    clouds, centres = _lattice(rng := _rng(), 2, 600), _lattice(rng, 2, 21) * 1.5
    expected = [
        [references.ball(cloud, centre, 0.5, 16) for centre in own]
        for cloud, own in zip(clouds, centres, strict=True)
    ]
    groups = ball_query(upload(clouds, device), upload(centres, device), 0.5, 16)
    require_close("groups", groups, expected)


def _k_nearest(device: torch.device) -> None:
    clouds, queries = _lattice(rng := _rng(), 2, 90), _lattice(rng, 2, 140)
    distances = squared_distances(queries, clouds)
    indices, found = k_nearest(upload(clouds, device), upload(queries, device), 3)
    require_close("points", indices, distances.argsort(kind="stable")[..., :3])
    require_close("distances", found, np.sort(distances)[..., :3])


def _nearest_neighbours(device: torch.device) -> None:
    points = _lattice(_rng(), 150)
    found = nearest_neighbours(join(device, points), 0.75, 20).numpy(force=True)
    # Ties may fall either way, so distances are compared. The last column is for padding.
    distances = np.pad(squared_distances(points, points), [(0, 0), (0, 1)], constant_values=1)
    expected = np.sort(np.where(distances < 0.75**2, distances, 1))[:, :20]
    require_close("neighbours", np.sort(np.take_along_axis(distances, found, 1)), expected)
    distinct = [len(set(row) - {-1}) for row in found.tolist()]
    require_close("neighbours", distinct, (expected < 1).sum(1))


def _dbscan(device: torch.device) -> None:
    points = _lattice(_rng(), 120)
    found = dbscan(join(device, points), 0.375, 4)
    require_close("clusters", found, references.dbscan(points, 0.375, 4))


def _tangent_images(device: torch.device) -> None:
    """The points lie on two narrow, tilted strips, whose axes rounding cannot turn."""
    strip = _rng().uniform(0, [0.8, 0.12, 0.01], (200, 3))
    level = np.array([[0.8, 0.6, 0], [-0.57, 0.76, 0.3], [0, 0, 1]])
    steep = np.array([[0.6, 0, 0.8], [0, 1, 0.2], [1, 0, 0]])
    voxels = voxelize(join(device, np.concatenate([strip @ level, strip @ steep + 1])), 0.05)
    points = voxels.clouds.points.numpy(force=True).astype(float)
    radius, pitch = 0.05 * tangent.SEARCH_RADIUS_IN_VOXELS, 0.05 * tangent.PITCH_IN_VOXELS
    pixels = np.array([(i, j) for j, i in product((-1, 0, 1), repeat=2)]) * pitch
    for upright in False, True:
        axes, kernel_map, depth = [], [], []
        for i, point in enumerate(points):
            near = references.neighbours(points, i, radius, tangent.NEIGHBOURS)
            (xx, xy, zx), (_, yy, yz), (_, _, zz) = np.cov(points[near].T)
            normal, u = frames.principal_frame(xx, yy, zz, xy, yz, zx)
            normal, u = frames.upright_frame(normal) if upright else (normal, u)
            axes.append(np.array([u, np.cross(normal, u), normal]))
            local = (points[near] - point) @ axes[-1].T
            taken = squared_distances(pixels, local[:, :2]).argmin(1)
            kernel_map.append(near[taken])
            depth.append(local[taken, 2])
        images = tangent.tangent_images(voxels, upright)
        require_close("frames", images.frames, axes, 1e-3)
        require_close("kernel maps", images.table, kernel_map)
        require_close("depths", images.depth, depth, 1e-2)


def _table_conv(device: torch.device) -> None:
    """Checks a narrow and a wide layer, since their kernels differ in their blocks."""
    precisions = [(torch.float32, 2e-5), (torch.bfloat16, 2e-2)][: 1 + has_fast_bfloat16(device)]
    layers = (2100, 2, 7, 24), (90, 3, 72, 80)
    for (dtype, tolerance), (rows, *layer) in product(precisions, layers):
        rng = _rng()
        kernel_map = torch.from_numpy(rng.integers(-20, 60, (rows, layer[0])).clip(min=-1))
        features, weight = (torch.from_numpy(rng.normal(size=s)) for s in ((60, layer[1]), layer))
        found = _with_gradients(
            lambda a, b, kernel_map=kernel_map: table_conv(a, kernel_map.to(device), b),
            features.to(device, dtype),
            weight.to(device, dtype),
        )
        expected = _with_gradients(
            lambda a, b, kernel_map=kernel_map: references.table_conv(a, kernel_map, b),
            features,
            weight,
        )
        _require_gradients(found, expected, tolerance)


def _voxelize(device: torch.device) -> None:
    points = _lattice(rng := _rng(), 300)
    voxels = voxelize(join(device, points), 0.5)
    require_close("means", voxels.clouds.points, references.voxel_means(points, 0.5), 1e-6)
    cells = np.unique(np.floor(points / 0.5), axis=0, return_inverse=True)[1]
    members = cells == np.arange(cells.max() + 1)[:, None]
    means = torch.from_numpy(members / members.sum(1, keepdims=True))
    values = torch.from_numpy(rng.normal(size=(300, 5)))
    found = _with_gradients(voxels.pool, values.to(device, torch.float32))
    _require_gradients(found, _with_gradients(means.matmul, values), 1e-5)


def _sites(device: torch.device) -> None:
    points = _lattice(_rng(), 200)
    fine = Sites.of(voxelize(join(device, points), 0.25))
    cells = np.unique(np.floor(points / 0.25), axis=0)
    rows = {tuple(cell): row for row, cell in enumerate(cells)}
    for sites in fine, fine.coarser()[0]:
        corners = np.unique(cells // sites.stride * sites.stride, axis=0)
        around_sites = corners[:, None] + list(product((-1, 0, 1), repeat=3))
        expected = [[rows.get(tuple(cell), -1) for cell in around] for around in around_sites]
        require_close("kernel maps", sites.table_from(fine), expected)


def _interpolate(device: torch.device) -> None:
    points, queries = _lattice(rng := _rng(), 2, 40), _lattice(rng, 2, 30) + 1 / 64
    distances = squared_distances(queries, points).astype(float)
    weights = (distances.argsort(kind="stable").argsort() < 3) / distances
    shares = torch.from_numpy(weights / weights.sum(2, keepdims=True))
    features = torch.from_numpy(rng.normal(size=(2, 40, 5)))
    found = _with_gradients(
        lambda values: interpolate(upload(points, device), values, upload(queries, device)),
        features.to(device, torch.float32),
    )
    _require_gradients(found, _with_gradients(shares.matmul, features), 1e-4)


def _iou_loss(device: torch.device) -> None:
    a, b = random_boxes(rng := _rng(), 20, 0.5), random_boxes(rng, 20, 0.5)
    boxes, others, way = (upload(each, device) for each in (a, b, rng.normal(size=(20, 7))))
    require_close(
        "IoU", paired_iou(boxes, others, True), list(map(references.iou, a, b, strict=True)), 1e-9
    )
    for oriented in False, True:
        ahead, behind = (diou_loss(boxes + step * way, others, oriented) for step in (1e-7, -1e-7))
        leaf = boxes.clone().requires_grad_()
        [gradient] = torch.autograd.grad(diou_loss(leaf, others, oriented).sum(), leaf)
        require_close("gradients", (gradient * way).sum(1), (ahead - behind) / 2e-7, 1e-5)


def _wall_heading(device: torch.device) -> None:
    (along, height), yaws = _rng().uniform(0, 1, (2, 400)), (0.3, -0.6)
    walls = (np.column_stack([along * np.cos(yaw), along * np.sin(yaw), height]) for yaw in yaws)
    require_close("headings", wall_headings(join(device, *walls)), yaws, 0.02)


@cache
def _noise(device: torch.device) -> Tensor:
    """A prime number of values, so that repeating them follows no layer's width."""
    return upload(_rng().normal(size=4099), device, torch.float32)


def check_variant(operator: Operator, arguments: Sequence[Any]) -> None:
    """Compares the kernel with its fallback, on random values in the shapes of `arguments`."""
    noise = _noise(arguments[0].device).to(arguments[0].dtype)
    given = [
        noise.repeat(each.numel() // len(noise) + 1)[: each.numel()].view(each.shape)
        if isinstance(each, Tensor) and each.is_floating_point()
        else each
        for each in arguments
    ]
    assert operator.fallback
    with torch.autocast("cuda", enabled=False), full_precision():
        found, expected = cuda.launch(operator, given).float(), operator.fallback(*given).float()
    error, size = torch.stack([(found - expected).norm(), expected.norm()]).tolist()
    if not error <= (1e-4 if noise.dtype == torch.float32 else 2e-2) * size:
        raise Mismatch(f"wrong values for a layer: off by {error:.2g} in {size:.2g}")


KERNEL_CHECKS: dict[str, Check] = {
    "points_in_boxes": _points_in_boxes,
    "box_iou": _box_iou,
    "nms": _nms,
    "farthest_points": _farthest_points,
    "ball_query": _ball_query,
    "k_nearest": _k_nearest,
    "nearest_neighbours": _nearest_neighbours,
    "dbscan": _dbscan,
    "tangent_images": _tangent_images,
    "table_conv": _table_conv,
}
"""The checks of the operators that have CUDA kernels, each after those that it calls."""

TORCH_CHECKS: dict[str, Check] = {
    "voxelize": _voxelize,
    "Sites": _sites,
    "interpolate": _interpolate,
    "paired_iou, diou_loss": _iou_loss,
    "wall_heading": _wall_heading,
}
"""The checks of the operators that are built from torch's own kernels and the ones above."""
