"""Scenes, boxes and the operators on them. Metres, z up, colour from 0 to 1."""

from collections.abc import Sequence
from typing import Any

from bench.geometry import dispatch


def _run_on_gpu(operator: dispatch.Operator, arguments: Sequence[Any]) -> Any:
    # `trust` checks every operator, so it stands above them. It needs torch, which they may not.
    from bench.geometry import trust

    return trust.run(operator, arguments)


dispatch.Operator.run_on_gpu = _run_on_gpu
