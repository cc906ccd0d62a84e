"""Counts floating-point operations: torch's matrix products and convolutions, and our sparse ones.

A multiplication and its addition are two.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Tally:
    seen_by_torch: Callable[[], int]
    correction: int = 0


_tally = ContextVar[_Tally | None]("tally", default=None)


def count_flops(work: Callable[[], object]) -> int:
    from torch.backends import mha
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # torch counts none of its fused attention on the CPU.
    was_fused = mha.get_fastpath_enabled()
    mha.set_fastpath_enabled(False)
    try:
        with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
            with _tally.set(tally := _Tally(counter.get_total_flops)):
                work()
            return counter.get_total_flops() + tally.correction
    finally:
        mha.set_fastpath_enabled(was_fused)


@contextmanager
def counted_as(flops: Callable[[], int]) -> Iterator[None]:
    """Within `count_flops`, the block counts as so many, whichever kernels it runs."""
    if (tally := _tally.get()) is None:
        yield
        return
    before = tally.seen_by_torch()
    yield
    tally.correction += flops() - (tally.seen_by_torch() - before)
