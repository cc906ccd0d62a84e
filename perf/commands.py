"""Whole `bench` processes: how soon they answer, and how they grow with their input."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch

from bench.doctor.untrained import REALISTIC
from bench.metrics.formats.box_files import write_detections, write_truths
from bench.metrics.formats.mask_files import NYU40_IDS
from perf import inputs
from perf.timing import Timing

_KERNEL_CACHES = "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR"
# A process inherits the peak memory of its parent, so a small one stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "bench", *sys.argv[1:]], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def start_up(device: torch.device) -> Iterator[Timing]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield timed(folder, "--help", repeats=5)
        yield timed(folder, "list", repeats=5)
        yield timed(folder, _score(folder, 5, 5), "5 scenes × 90", repeats=3)
        scan, preset = _scan(folder, 1), "paper" if device.type == "cuda" else "quick"
        cold = dict.fromkeys(_KERNEL_CACHES, f"{name}/for the sample")
        sample = f"detect --sample --out sample.json --device {device.type}"
        yield timed(folder, sample, "--sample, empty kernel caches", cold)
        detect = f"detect {scan} --device {device.type}"
        yield timed(folder, detect, "bundled model, room", repeats=3)
        for method in REALISTIC:
            timed(folder, _run(method, preset, 2, method, device))
            detect = f"detect {scan} --model {_folder(method)} --min-score 0 --device {device.type}"
            yield timed(folder, detect, f"{method} {preset}, room", repeats=3)
            empty = dict.fromkeys(_KERNEL_CACHES, f"{name}/for {method}")
            yield timed(folder, detect, f"{method} {preset}, room, empty kernel caches", empty)


def growth(device: torch.device) -> Iterator[Timing]:
    """Each command on a usual input and on ten times as much."""
    with TemporaryDirectory() as name:
        folder, on = Path(name), f"--device {device.type}"
        for rooms in 5, 50:
            size, cache = f"{rooms} rooms a split", {"BENCH_CACHE": f"{name}/cache{rooms}"}
            yield timed(folder, f"data demo --set dataset.rooms={rooms}", size, cache)
            yield timed(folder, _run("tr3d", "quick", rooms, f"r{rooms}", device), size, cache)
            yield timed(folder, f"eval {_folder(f'r{rooms}')} --split test {on}", size, cache)
            study = f"study box-ceiling --data demo --set dataset.rooms={rooms}"
            yield timed(folder, study, size, cache)
        for rooms in 1, 10:
            scan, size = _scan(folder, rooms), f"{rooms * inputs.ROOM_POINTS:,} points"
            yield timed(folder, f"detect {scan} --model {_folder('r50')} --min-score 0 {on}", size)
            yield timed(folder, f"view {scan} --out view.html", size)
        for scenes, proposals in (312, 26), (3120, 26), (312, 260):
            size, out = f"{scenes:,} scenes × {18 * proposals:,}", f"scored{scenes}x{proposals}"
            yield timed(folder, f"{_score(folder, scenes, proposals)} --out {out} --name a", size)
            yield timed(folder, f"compare {out} --out page.html", size)


def _run(method: str, preset: str, rooms: int, name: str, device: torch.device) -> str:
    settings = " ".join(f"--set {key}={value}" for key, value in REALISTIC[method].items())
    return (
        f"run --method {method} --preset {preset} --data demo --name {name} --epochs 1 "
        f"--device {device.type} --set dataset.rooms={rooms} --set train.validations=0 {settings}"
    )


def _folder(name: str) -> str:
    return f"runs/demo/{name}/seed0"


def _scan(folder: Path, rooms: int) -> str:
    scene = inputs.rooms(rooms)
    np.save(folder / "scan.npy", np.column_stack([scene.points, np.asarray(scene.colors)]))
    return "scan.npy"


def _score(folder: Path, scenes: int, proposals: int) -> str:
    truths, found = inputs.box_case(scenes, proposals, np.random.default_rng(0))
    write_truths(folder / "gt.json", list(NYU40_IDS), truths)
    write_detections(folder / "pred.json", list(NYU40_IDS), found)
    return "score --pred pred.json --gt gt.json"


def timed(
    folder: Path,
    command: str,
    input: str = "",
    variables: Mapping[str, str] | None = None,
    repeats: int = 1,
) -> Timing:
    words, figures = command.split(), []
    # The checkout need not be installed.
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    environment = {**os.environ, "PYTHONPATH": path, **(variables or {})}
    for _ in range(repeats):
        watcher = [sys.executable, "-c", _WATCHER, *words]
        done = subprocess.run(watcher, capture_output=True, text=True, cwd=folder, env=environment)
        if done.returncode:
            raise RuntimeError(f"bench {command} failed:\n{done.stderr}")
        figures.append(list(map(float, done.stdout.split())))
    seconds, kilobytes = map(median, zip(*figures, strict=True))
    return Timing(
        f"`bench {words[0]}`", input, 1000 * seconds, details={"peak GB": kilobytes / 1e6}
    )
