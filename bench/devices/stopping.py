"""Ctrl-C and SIGTERM, which end a run in order."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_STOPS = signal.SIGINT, signal.SIGTERM


class StopRequest:
    """Records a stop signal instead of raising, so that the current training step can finish.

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
    """Lets a loader's worker survive the first stop signal, since the last step still needs it."""
    _handle_stops(lambda number, _: signal.signal(number, signal.SIG_DFL))


@contextmanager
def interruptible() -> Iterator[None]:
    """Makes SIGTERM raise `KeyboardInterrupt` too, and restores the signal handlers on exit."""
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
