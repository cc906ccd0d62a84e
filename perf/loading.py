"""What it costs the training process to take a batch from a loader's worker."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch.utils.data import DataLoader

from bench.engine.loader import Loader
from bench.geometry.transfers import can_pin
from perf import inputs
from perf.timing import Timing

_ROOMS, _STEPS = 16, 25


def timings(device: torch.device) -> Iterator[Timing]:
    dataset = inputs.DenseRooms(Path(), inputs.DenseRooms.defaults)
    batches: Any = [[dataset.read(f"train_{k:04}") for k in range(_ROOMS)]] * _STEPS
    loader = Loader(batches, range(_STEPS), workers=1)
    ours = _median_ms(loader, partial(loader.received, pinned=device.type == "cuda" and can_pin()))
    pipe = _median_ms(DataLoader(batches, None, num_workers=1, collate_fn=list), list)
    yield Timing("Receiving a batch", f"{_ROOMS} rooms", ours, {"DataLoader's pipe": pipe})


def _median_ms(loader: Iterable[Any], receive: Callable[[Any], object]) -> float:
    """From asking for a batch until it has been freed."""
    batches, seconds = iter(loader), []
    for _ in range(_STEPS):
        # The worker gets ahead, as it does during a step.
        time.sleep(0.15)
        start = time.perf_counter()
        receive(next(batches))
        seconds.append(time.perf_counter() - start)
    return 1000 * median(seconds)
