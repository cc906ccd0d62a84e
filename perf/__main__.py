import argparse
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import torch

from bench import machine
from bench.errors import UserError
from bench.files import write_json
from perf import detectors, inputs, operators, scoring
from perf.timing import Case, Timing, measure

_GROUPS = "operators", "detectors", "dropout", "scoring"


def main() -> None:
    parser = argparse.ArgumentParser("python -m perf", description="Time scanbench and its peers.")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    parser.add_argument("--only", choices=_GROUPS, help="time one group")
    parser.add_argument("--json", type=Path, help="also write the timings to this file")
    options = parser.parse_args()
    try:
        device = machine.choose_device(options.device)
    except UserError as error:
        parser.error(str(error))
    environment = machine.environment(device)
    print(", ".join(f"{key} {value}" for key, value in environment.items() if value), end="\n\n")
    print("| Work | Input | Ours, ms | Peers: ms (their time / ours) |\n|---|---|--:|---|")
    timings = []
    for case in _cases([options.only] if options.only else list(_GROUPS), device):
        timings.append(measure(case, device))
        print(_row(timings[-1]), flush=True)
    if options.json:
        write_json(
            options.json, {"environment": environment, "timings": list(map(asdict, timings))}, 1
        )


def _cases(groups: list[str], device: torch.device) -> Iterator[Case]:
    for scene in inputs.scenes():
        if "operators" in groups:
            yield from operators.cases(scene, device)
        if "detectors" in groups:
            yield from detectors.cases(scene, device)
    if "dropout" in groups:
        for frame in inputs.frames():
            yield from detectors.dropout_cases(frame, device)
    if "scoring" in groups:
        yield from scoring.cases()


def _row(timing: Timing) -> str:
    peers = "; ".join(
        f"{name}: not installed" if ms is None else f"{name}: {ms:.1f} ({ms / timing.ours_ms:.1f}×)"
        for name, ms in timing.peers_ms.items()
    )
    return f"| {timing.work} | {timing.input} | {timing.ours_ms:.1f} | {peers} |"


main()
