"""Box IoU and non-maximum suppression on CUDA."""

from typing import Any

import torch
import triton
import triton.language as tl
from triton.language import tensor

from bench.geometry import iou as formulas
from bench.geometry.cuda.porting import port

pair_iou = port(formulas.pair_iou)

_PAIRS = 256
_SWEEP = 1024


def box_iou(a: Any, b: Any) -> Any:
    a, b = a.double().contiguous(), b.double().contiguous()
    iou = a.new_empty(len(a), len(b))
    _pairs[(triton.cdiv(iou.numel(), _PAIRS),)](a, b, iou, len(a), len(b), BLOCK=_PAIRS)
    return iou


def nms(boxes: Any, scores: Any, threshold: float) -> Any:
    """Takes the ranking in slices, so that memory does not grow with its square."""
    order = scores.argsort(descending=True, stable=True)
    kept = order[:0]
    for part in order.split(_SWEEP):
        ranked = boxes[part]
        alive = (box_iou(boxes[kept], ranked) <= threshold).all(0).to(torch.int8)
        clashes = (box_iou(ranked, ranked) > threshold).to(torch.int8)
        _sweep[(1,)](clashes, alive, len(part), BLOCK=_SWEEP)
        kept = torch.cat([kept, part[alive.bool()]])
    return kept


@triton.jit(do_not_specialize=["rows", "columns"])
def _pairs(a: tensor, b: tensor, iou: tensor, rows: int, columns: int, BLOCK: tl.constexpr) -> None:
    pair = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    real = pair // columns < rows
    p, q = a + 7 * tl.minimum(pair // columns, rows - 1), b + 7 * (pair % columns)
    value = pair_iou(
        tl.load(q) - tl.load(p), tl.load(q + 1) - tl.load(p + 1), tl.load(q + 2) - tl.load(p + 2),
        tl.load(p + 3), tl.load(p + 4), tl.load(p + 5), tl.load(p + 6),
        tl.load(q + 3), tl.load(q + 4), tl.load(q + 5), tl.load(q + 6),
    )  # fmt: skip
    tl.store(iou + pair, value, real)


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
