import argparse
import logging
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

import torch

from bench.devices import machine
from bench.devices.allocator import keep_freed_memory
from bench.errors import UserError
from bench.files import write_json
from perf import commands, detectors, inputs, loading, operators, scoring, training
from perf.timing import Case, Timing, measure

_GROUPS: dict[str, Callable[[torch.device], Iterable[Case | Timing]]] = {
    "operators": lambda device: (c for s in inputs.scenes() for c in operators.cases(s, device)),
    "detectors": lambda device: (c for s in inputs.scenes() for c in detectors.cases(s, device)),
    "dropout": lambda device: (
        c for s in inputs.frames() for c in detectors.dropout_cases(s, device)
    ),
    "loading": loading.timings,
    "training": training.timings,
    "commands": commands.start_up,
    "growth": commands.growth,
    "scoring": lambda _: scoring.cases(),
}
# These two hardly touch the device.
_CPU_ONLY = "growth", "scoring"


def main() -> None:
    parser = argparse.ArgumentParser("python -m perf", description="Time scanbench and its peers.")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    parser.add_argument("--only", choices=_GROUPS, nargs="+", help="time only these groups")
    parser.add_argument("--json", type=Path, help="also write the timings to this file")
    options = parser.parse_args()
    logging.getLogger("bench").setLevel(logging.ERROR)
    try:
        keep_freed_memory()
        device = machine.choose_device(options.device)
    except UserError as error:
        parser.error(str(error))
    environment = machine.environment(device)
    print(", ".join(f"{key} {value}" for key, value in environment.items() if value), end="\n\n")
    print("| Work | Input | Ours, ms | Peers: ms (their time / ours) | Details |")
    print("|---|---|--:|---|---|")
    timings = []
    groups = [name for name in _GROUPS if device.type == "cpu" or name not in _CPU_ONLY]
    for name in options.only or groups:
        for case in _GROUPS[name](device):
            timings.append(measure(case, device) if isinstance(case, Case) else case)
            print(_row(timings[-1]), flush=True)
            if options.json:
                so_far = {"environment": environment, "timings": list(map(asdict, timings))}
                write_json(options.json, so_far, 1)


def _row(timing: Timing) -> str:
    peers = "; ".join(
        f"{name}: not timed" if ms is None else f"{name}: {ms:.1f} ({ms / timing.ours_ms:.1f}×)"
        for name, ms in timing.peers_ms.items()
    )
    details = ", ".join(f"{name} {value:.3g}" for name, value in timing.details.items())
    return f"| {timing.work} | {timing.input} | {timing.ours_ms:.1f} | {peers} | {details} |"


if __name__ == "__main__":
    main()
