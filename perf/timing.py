"""Times one piece of work, done by us and by each peer, in the same process."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import median

import torch

from bench.machine import synchronize

Work = Callable[[], object]

_SECONDS, _FEWEST, _MOST = 1.0, 3, 20


@dataclass(frozen=True)
class Case:
    work: str
    input: str
    ours: Work
    peers: Mapping[str, Callable[[], Work]] = field(default_factory=dict)
    """Each sets its peer up, outside the timing, and may raise ImportError."""


@dataclass(frozen=True)
class Timing:
    work: str
    input: str
    ours_ms: float
    peers_ms: dict[str, float | None]
    """None for a peer that is not installed."""


def measure(case: Case, device: torch.device) -> Timing:
    peers: dict[str, float | None] = {}
    for name, set_up in case.peers.items():
        try:
            peers[name] = _median_ms(set_up(), device)
        except ImportError:
            peers[name] = None
    return Timing(case.work, case.input, _median_ms(case.ours, device), peers)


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
