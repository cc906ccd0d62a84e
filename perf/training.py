"""Training as `bench run` does it, with loading and augmentation."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from bench.checkpoint import Checkpoint
from bench.config import configure
from bench.running import train_stages
from perf import inputs
from perf.detectors import REALISTIC
from perf.timing import Timing

_DATA = f"{inputs.__file__}:DenseRooms"


def timings(device: torch.device) -> Iterator[Timing]:
    """`paper` on CUDA, and `quick` on the CPU, each after a short run that loads the kernels."""
    preset, rooms, epochs = ("paper", 160, 4) if device.type == "cuda" else ("quick", 20, 3)
    for method in REALISTIC:
        _train(method, preset, 2, 1, device)
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        state = _train(method, preset, rooms, epochs, device)
        memory = {"peak GB": state.peak_memory_gb} if device.type == "cuda" else {}
        for stage, seconds in state.seconds.items():
            details = {"scenes/s": rooms * epochs / seconds, **memory}
            work, step = f"{method} {preset}: a step of {stage}", seconds / state.steps[stage]
            yield Timing(work, f"{rooms} rooms", 1000 * step, details=details)


def _train(method: str, preset: str, rooms: int, epochs: int, device: torch.device) -> Checkpoint:
    length = {"dataset.rooms": rooms, "train.epochs": epochs, "train.validations": 0}
    config = configure(method, _DATA, preset, REALISTIC[method] | length)
    with TemporaryDirectory() as out:
        train = partial(train_stages, config, out=out, device=device.type)
        train([stage.name for stage in train(()).stages()])
        return Checkpoint.load(next(Path(out).rglob("checkpoint.pt")))
