"""Triton kernels. None is autotuned, and none is compiled again for another input size."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from bench.geometry.dispatch import Operator


def launch(operator: Operator, arguments: Sequence[Any]) -> Any:
    """Runs the operator's Triton kernel, whose module is imported on first use."""
    return resolve_name(f"{__name__}.{operator.cuda}")(*arguments)
