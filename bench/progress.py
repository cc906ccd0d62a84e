"""Progress on standard error: a live bar on a terminal, an occasional line in a log."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

from rich import progress
from rich.console import Console

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 20


class Progress:
    """Counts from `done` to `total` and estimates the time remaining."""

    def __init__(self, label: str, total: int, done: int = 0) -> None:
        self._label, self._total, self._first, self._done = label, total, done, done
        self._start = self._last_line = time.monotonic()
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left  {task.fields[note]}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(label, total=total, completed=done, note="")

    def __enter__(self) -> Progress:
        if console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if console.is_interactive:
            self._bar.stop()

    def advance(self, note: str = "") -> None:
        self._done += 1
        self._bar.update(self._task, completed=self._done, note=note)
        now = time.monotonic()
        if not console.is_interactive and now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            pace = (now - self._start) / (self._done - self._first)
            left = timedelta(seconds=round(pace * (self._total - self._done)))
            console.print(f"{self._label} {self._done}/{self._total}, {left} left  {note}".rstrip())


def track[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    with Progress(label, total) as counter:
        for item in items:
            yield item
            counter.advance()
