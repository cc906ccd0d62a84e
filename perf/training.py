"""Training as `bench run` does it, with loading and augmentation."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory

import torch

from bench.config import Config, RunOptions, configure
from bench.devices import machine
from bench.doctor.untrained import REALISTIC
from bench.geometry.scene import Scene
from bench.methods.detector import Losses, Stage
from bench.running import train_stages
from bench.settings import walk
from perf import inputs
from perf.timing import Timing

_DATA = f"{inputs.__file__}:DenseRooms"
# These steps load kernels, and use up the batches that the workers made meanwhile.
_WARM_UP = 20

Starts = dict[str, list[tuple[float, int]]]
"""By stage, when each step began and how many scenes it had."""


def timings(device: torch.device) -> Iterator[Timing]:
    """`paper` on CUDA, and `quick` on the CPU."""
    preset, rooms, steps = ("paper", 160, 200) if device.type == "cuda" else ("quick", 20, 60)
    for method in REALISTIC:
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
        starts = _train(_config(method, preset, rooms, _WARM_UP + steps + 1), device)
        memory = {"peak GB": machine.peak_memory_gb(device)} if device.type == "cuda" else {}
        for stage, own in starts.items():
            clock, scenes = zip(*own[_WARM_UP:], strict=True)
            seconds = clock[-1] - clock[0]
            details = {"scenes/s": sum(scenes[:-1]) / seconds, **memory}
            work = f"{method} {preset}: a step of {stage}"
            yield Timing(work, f"{rooms} rooms", 1000 * seconds / steps, details=details)


def _config(method: str, preset: str, rooms: int, steps: int) -> Config:
    length = {"epochs": 1, "min_steps": steps}
    names = (name for name, *_ in walk(configure(method, _DATA, preset).settings.model, "model."))
    settings = {name: length[leaf] for name in names if (leaf := name.split(".")[-1]) in length}
    data = {"dataset.rooms": rooms, "train.validations": 0}
    return configure(method, _DATA, preset, REALISTIC[method] | settings | data)


def _train(config: Config, device: torch.device) -> Starts:
    starts: Starts = defaultdict(list)

    def clocked(stage: Stage, scenes: Sequence[Scene]) -> Losses:
        starts[stage.name].append((time.perf_counter(), len(scenes)))
        return stage.loss(scenes)

    class Clocked(config.method.cls):  # type: ignore[name-defined]
        def stages(self) -> Sequence[Stage]:
            return [replace(each, loss=partial(clocked, each)) for each in super().stages()]

    with TemporaryDirectory() as out:
        timed = replace(config, method=replace(config.method, cls=Clocked))
        train = partial(train_stages, timed, options=RunOptions(out=out, device=device.type))
        train([stage.name for stage in train(()).stages()])
    return starts
