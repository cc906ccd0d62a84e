"""Hands the formulas of the CPU kernels to Triton, so that each is written once."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import triton
import triton.language as tl

from bench.geometry.cuda import primitives


@cache
def port(formula: Any) -> Callable[..., Any]:
    """The Triton function with the source of a `dispatch.formula`."""
    source = formula.py_func
    # Triton looks up the names in annotations too, and accepts only its own types.
    scope = {"__name__": __name__, "tl": tl, "bool": tl.tensor, "Vector": tl.tensor}
    for name in source.__code__.co_names:
        if hasattr(primitives, name):
            scope[name] = getattr(primitives, name)
        elif name in source.__globals__:
            used = source.__globals__[name]
            scope[name] = port(used) if callable(used) else tl.constexpr(used)
    return triton.jit(FunctionType(source.__code__, scope))
