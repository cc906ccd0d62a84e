"""Box IoU and non-maximum suppression on CUDA."""

from typing import Any

import torch
import triton
import triton.language as tl
from triton.language import tensor

from bench.geometry import iou as formulas
from bench.geometry.cuda.porting import port

pair_iou = port(formulas.pair_iou)

_ROWS, _COLUMNS = 64, 32
_SWEEP = 4096


def box_iou(a: Any, b: Any) -> Any:
    iou = a.new_empty((len(a), len(b)), dtype=torch.float64)
    tiles = triton.cdiv(len(a), _ROWS) * triton.cdiv(len(b), _COLUMNS)
    queues = a.new_empty((tiles, _ROWS * _COLUMNS), dtype=torch.int16)
    exact = a.double().contiguous(), b.double().contiguous()
    _pairs[(tiles,)](
        *exact, iou, a.float().contiguous(), b.float().contiguous(), queues, len(a), len(b),
        ROWS=_ROWS, COLUMNS=_COLUMNS, num_warps=_ROWS // 32,
    )  # fmt: skip
    return iou


def nms(boxes: Any, scores: Any, threshold: float) -> Any:
    """Takes the ranking in slices, so that memory does not grow with its square.

    The overlaps come from the operator, which is right even where its kernel is not.
    """
    order = scores.argsort(descending=True, stable=True)
    kept = order[:0]
    for part in order.split(_SWEEP):
        ranked, alive = boxes[part], torch.ones_like(part, dtype=torch.bool)
        for better in kept.split(_SWEEP) if len(kept) else ():
            alive &= ~(formulas.box_iou(boxes[better], ranked) > threshold).any(0)
        clashes = formulas.box_iou(ranked, ranked) > threshold
        _sweep[(1,)](
            clashes.view(torch.int8), alive.view(torch.int8), len(part), BLOCK=_SWEEP, num_warps=8
        )
        kept = torch.cat([kept, part[alive]])
    return kept


@triton.jit
def _cylinder(box: tensor) -> tensor:
    """The centre, radius and half height of a cylinder around a box, with room for rounding."""
    x, y, z = tl.load(box), tl.load(box + 1), tl.load(box + 2)
    dx, dy = tl.load(box + 3), tl.load(box + 4)
    radius, height = tl.sqrt(dx * dx + dy * dy) / 2, tl.load(box + 5) / 2
    radius += 1e-6 * (radius + tl.abs(x) + tl.abs(y))
    return x, y, z, radius, height + 1e-6 * (height + tl.abs(z))


@triton.jit(do_not_specialize=["rows", "columns"])
def _pairs(
    a: tensor, b: tensor, iou: tensor, rough_a: tensor, rough_b: tensor, queues: tensor,
    rows: int, columns: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """Few pairs are near each other, and float64 is slow on most GPUs.

    So a tile's pairs are first tried in float32. The near ones queue up, to keep every thread busy.
    """
    tile, across = tl.program_id(0).to(tl.int64), tl.cdiv(columns, COLUMNS)
    top, left = tile // across * ROWS, tile % across * COLUMNS
    row, column = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    x, y, z, radius, height = _cylinder(rough_a + 7 * tl.minimum(top + row, rows - 1))
    u, v, w, reach, rise = _cylinder(rough_b + 7 * tl.minimum(left + column, columns - 1))
    apart = (x - u) * (x - u) + (y - v) * (y - v) > (radius + reach) * (radius + reach)
    apart |= tl.abs(z - w) > height + rise
    real = (top + row < rows) & (left + column < columns)
    tl.store(iou + (top + row) * columns + left + column, 0.0, real & apart)

    near, queue = tl.where(real & ~apart, 1, 0), queues + tile * ROWS * COLUMNS
    in_row = tl.sum(near, 1)
    places = (tl.cumsum(in_row, 0) - in_row)[:, None] + tl.cumsum(near, 1) - 1
    tl.store(queue + places, (row * COLUMNS + column).to(tl.int16), near > 0)
    tl.debug_barrier()

    queued, first = tl.sum(in_row), 0
    while first < queued:
        place = first + tl.arange(0, ROWS)
        pair = tl.load(queue + place, place < queued, 0).to(tl.int32)
        i, j = top + pair // COLUMNS, left + pair % COLUMNS
        p, q = a + 7 * i, b + 7 * j
        value = pair_iou(
            tl.load(q) - tl.load(p),
            tl.load(q + 1) - tl.load(p + 1),
            tl.load(q + 2) - tl.load(p + 2),
            tl.load(p + 3), tl.load(p + 4), tl.load(p + 5), tl.load(p + 6),
            tl.load(q + 3), tl.load(q + 4), tl.load(q + 5), tl.load(q + 6),
        )  # fmt: skip
        tl.store(iou + i * columns + j, value, place < queued)
        first += ROWS


@triton.jit(do_not_specialize=["count"])
def _sweep(clashes: tensor, alive: tensor, count: int, BLOCK: tl.constexpr) -> None:
    box = tl.arange(0, BLOCK)
    real = box < count
    standing = tl.load(alive + box, real, 0) != 0
    best = tl.min(tl.where(standing, box, BLOCK))
    while best < BLOCK:
        beaten = tl.load(clashes + best * count + box, real & (box > best), 0)
        standing = standing & (beaten == 0)
        best = tl.min(tl.where(standing & (box > best), box, BLOCK))
    tl.store(alive + box, standing.to(tl.int8), real)
