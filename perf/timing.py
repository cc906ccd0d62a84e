"""Times one piece of work, done by us and by each peer, in the same process."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from statistics import median

import torch
from torch import nn

from bench.devices.machine import synchronize
from bench.errors import first_line

Work = Callable[[], object]

_SECONDS, _FEWEST, _MOST = 1.0, 3, 20


@dataclass(frozen=True)
class Case:
    work: str
    input: str
    ours: Work
    peers: Mapping[str, Callable[[], Work]] = field(default_factory=dict)
    """Each sets its peer up, outside the timing."""
    parts: nn.Module | None = None
    """The time is split among this module's children."""


@dataclass(frozen=True)
class Timing:
    work: str
    input: str
    ours_ms: float
    peers_ms: dict[str, float | None] = field(default_factory=dict)
    """None for a peer that is not installed, or fails."""
    details: dict[str, float] = field(default_factory=dict)


def measure(case: Case, device: torch.device) -> Timing:
    peers: dict[str, float | None] = {}
    for name, set_up in case.peers.items():
        try:
            peers[name] = _median_ms(set_up(), device)
        # No peer may cost the other timings.
        except Exception as error:
            print(f"{name} was not timed ({first_line(error)}).", file=sys.stderr)
            peers[name] = None
    ours = _median_ms(case.ours, device)
    split = _split_ms(case.ours, case.parts, device) if case.parts else {}
    return Timing(case.work, case.input, ours, peers, split)


def _split_ms(work: Work, parts: nn.Module, device: torch.device) -> dict[str, float]:
    """From one further call, since waiting for the device after each part slows the whole."""
    spent: dict[str, float] = defaultdict(float)

    def clock(name: str, sign: int, *_: object) -> None:
        synchronize(device)
        spent[name] += sign * 1000 * time.perf_counter()

    with ExitStack() as hooks:
        for name, child in parts.named_children():
            hooks.enter_context(child.register_forward_pre_hook(partial(clock, f"{name} ms", -1)))
            hooks.enter_context(child.register_forward_hook(partial(clock, f"{name} ms", 1)))
        clock("whole", -1)
        work()
        clock("whole", 1)
    whole = spent.pop("whole")
    return {**spent, "other ms": whole - sum(spent.values())}


def _median_ms(work: Work, device: torch.device) -> float:
    # A peer's idle threads spin for a while, and the first call loads kernels.
    time.sleep(0.2)
    work()
    seconds: list[float] = []
    while len(seconds) < _FEWEST or (len(seconds) < _MOST and sum(seconds) < _SECONDS):
        synchronize(device)
        start = time.perf_counter()
        work()
        synchronize(device)
        seconds.append(time.perf_counter() - start)
    return 1000 * median(seconds)
