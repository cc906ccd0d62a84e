"""Tangent images on CUDA, with one point in each thread."""

import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

from bench.geometry import frames as formulas
from bench.geometry.cuda.porting import port
from bench.geometry.tangent import TangentImages

cross = port(formulas.cross)
principal_frame = port(formulas.principal_frame)
upright_frame = port(formulas.upright_frame)

_POINTS = 64


def project(points: Tensor, near: Tensor, pitch: float, upright: bool) -> TangentImages:
    images = TangentImages.blank(points)
    _project[(triton.cdiv(len(points), _POINTS),)](
        points, near, images.frames, images.table, images.depth, len(points), pitch,
        NEIGHBOURS=near.shape[1], UPRIGHT=upright, POINTS=_POINTS, num_warps=2,
    )  # fmt: skip
    return images


@triton.jit
def _offset(points: tensor, i: tensor, j: tensor) -> tensor:
    """The offset from point i to point j. For a missing j it is zero, which changes no result."""
    p, q = points + 3 * i, points + 3 * tl.where(j < 0, i, j)
    return tl.load(q) - tl.load(p), tl.load(q + 1) - tl.load(p + 1), tl.load(q + 2) - tl.load(p + 2)


@triton.jit
def _store(target: tensor, vector: tensor, real: tensor) -> None:
    for axis in tl.static_range(3):
        tl.store(target + axis, vector[axis], real)


@triton.jit(do_not_specialize=["count"])
def _project(
    points: tensor, near: tensor, frames: tensor, kernel_map: tensor, depth: tensor,
    count: int, pitch: float,
    NEIGHBOURS: tl.constexpr, UPRIGHT: tl.constexpr, POINTS: tl.constexpr,
) -> None:  # fmt: skip
    wanted = tl.program_id(0).to(tl.int64) * POINTS + tl.arange(0, POINTS)
    real, i = wanted < count, tl.minimum(wanted, count - 1)

    zero = tl.zeros((POINTS,), tl.float32)
    n, sx, sy, sz = zero, zero, zero, zero
    xx, yy, zz, xy, yz, zx = zero, zero, zero, zero, zero, zero
    for slot in range(NEIGHBOURS):
        j = tl.load(near + i * NEIGHBOURS + slot)
        x, y, z = _offset(points, i, j)
        n, sx, sy, sz = n + (j >= 0).to(tl.float32), sx + x, sy + y, sz + z
        xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
        xy, yz, zx = xy + x * y, yz + y * z, zx + z * x
    normal, u = principal_frame(
        xx - sx * sx / n, yy - sy * sy / n, zz - sz * sz / n,
        xy - sx * sy / n, yz - sy * sz / n, zx - sz * sx / n,
    )  # fmt: skip
    if UPRIGHT:
        normal, u = upright_frame(normal)
    v = cross(normal, u)
    _store(frames + 9 * i, u, real)
    _store(frames + 9 * i + 3, v, real)
    _store(frames + 9 * i + 6, normal, real)

    # Block sides are powers of two, so seven of these sixteen pixels are never stored.
    pixel = tl.arange(0, 16)[None, :]
    u2, v2 = 2 * pitch * (pixel % 3 - 1), 2 * pitch * (pixel // 3 - 1)
    best, heights = tl.zeros((POINTS, 16), tl.float32), tl.zeros((POINTS, 16), tl.float32)
    taken = tl.zeros((POINTS, 16), tl.int32) + i[:, None].to(tl.int32)
    for slot in range(NEIGHBOURS):
        j = tl.load(near + i * NEIGHBOURS + slot)
        x, y, z = _offset(points, i, j)
        along_u = (u[0] * x + u[1] * y + u[2] * z)[:, None]
        along_v = (v[0] * x + v[1] * y + v[2] * z)[:, None]
        height = (normal[0] * x + normal[1] * y + normal[2] * z)[:, None]
        distance = along_u * (along_u - u2) + along_v * (along_v - v2)
        nearer = distance < best
        best = tl.where(nearer, distance, best)
        taken = tl.where(nearer, j[:, None], taken)
        heights = tl.where(nearer, height, heights)
    stored = real[:, None] & (pixel < 9)
    tl.store(kernel_map + 9 * i[:, None] + pixel, taken, stored)
    tl.store(depth + 9 * i[:, None] + pixel, heights, stored)
