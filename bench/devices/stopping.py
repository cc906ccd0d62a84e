"""Ctrl-C and SIGTERM, which end a run in order."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_STOPS = signal.SIGINT, signal.SIGTERM


class StopRequest:
    """Only notes a signal, so that a step can end.

    A second Ctrl-C stops at once. SIGTERM does not, since each launcher passes on its own.
    """

    def __init__(self) -> None:
        self.made = False

    def listen(self) -> None:
        _handle_stops(self._note)

    def _note(self, number: int, _: object) -> None:
        self.made = True
        if number == signal.SIGINT:
            signal.signal(number, signal.default_int_handler)


def outlast_one_stop(*_: object) -> None:
    """For a loader's worker: a scheduler signals every process, and the step still needs it."""
    _handle_stops(lambda number, _: signal.signal(number, signal.SIG_DFL))


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM raises `KeyboardInterrupt` too. Whatever handlers are set within are undone."""
    before = {number: signal.getsignal(number) for number in _STOPS}
    _handle_stops(signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in before.items():
            _handle_stops(handler, number)


def _handle_stops(handler: Callable[..., Any] | int | None, *numbers: int) -> None:
    if threading.current_thread() is threading.main_thread():
        for number in numbers or _STOPS:
            signal.signal(number, handler)
