"""What formulas may call, under Python's names.

These are wrappers and not aliases, because Triton's interpreter swaps `tl`'s functions at launch.
"""

import triton
import triton.language as tl


@triton.jit
def abs(x: tl.tensor) -> tl.tensor:
    return tl.abs(x)


@triton.jit
def min(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return tl.minimum(x, y)


@triton.jit
def max(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return tl.maximum(x, y)


@triton.jit
def sqrt(x: tl.tensor) -> tl.tensor:
    return tl.sqrt(x)


@triton.jit
def cos(x: tl.tensor) -> tl.tensor:
    return tl.cos(x)


@triton.jit
def sin(x: tl.tensor) -> tl.tensor:
    return tl.sin(x)


@triton.jit
def where(condition: tl.tensor, x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return tl.where(condition, x, y)
