"""Points in boxes on CUDA."""

from typing import Any

import torch
import triton
import triton.language as tl
from triton.language import tensor

from bench.geometry import boxes as formulas
from bench.geometry.cuda.porting import port

holds = port(formulas.holds)

_BLOCK = 1024
_PAIRS_AT_ONCE = 2**28


def points_in_boxes(points: Any, boxes: Any) -> tuple[Any, Any]:
    points, boxes = points.float().contiguous(), boxes.double().contiguous()
    blocks = triton.cdiv(len(points), _BLOCK)
    indices, counts = [], []
    for part in boxes.split(max(1, _PAIRS_AT_ONCE // max(1, len(points)))):
        inside = points.new_empty((len(part), len(points)), dtype=torch.int8)
        _mark[(len(part) * blocks,)](points, part, inside, len(points), BLOCK=_BLOCK)
        indices.append(inside.nonzero()[:, 1])
        counts.append(inside.count_nonzero(1))
    return torch.cat(indices), torch.cat(counts)


@triton.jit(do_not_specialize=["count"])
def _mark(points: tensor, boxes: tensor, inside: tensor, count: int, BLOCK: tl.constexpr) -> None:
    blocks = tl.cdiv(count, BLOCK)
    k = tl.program_id(0) // blocks
    i = (tl.program_id(0) % blocks).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    box, real = boxes + 7 * k, i < count
    x = tl.load(points + 3 * i, real) - tl.load(box)
    y = tl.load(points + 3 * i + 1, real) - tl.load(box + 1)
    z = tl.load(points + 3 * i + 2, real) - tl.load(box + 2)
    held = holds(x, y, z, tl.load(box + 3), tl.load(box + 4), tl.load(box + 5), tl.load(box + 6))
    tl.store(inside + k * count + i, held.to(tl.int8), real)
