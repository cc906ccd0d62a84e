"""Every combination of several methods, presets and seeds, each run in a process of its own."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from bench.config import configure
from bench.data import open_dataset
from bench.datasets.splits import open_split
from bench.devices import launch, ranks
from bench.errors import UserError
from bench.reports.stored import Result, run_path
from bench.reports.wandb_export import require_login
from bench.running import train_stages

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GridOutcome:
    finished: list[Result]
    failed: list[Path]


def run_grid(
    methods: Sequence[str | None],
    data: str | None,
    presets: Sequence[str | None] = (None,),
    seeds: Sequence[int | str | None] = (None,),
    settings: Mapping[str, object] | None = None,
    file: Path | str | None = None,
    root: Path | str | None = None,
    out: Path | str = "runs",
    name: str | None = None,
    device: str = "auto",
    workers: int | None = None,
    wandb: str | None = None,
    devices: int = 1,
) -> GridOutcome:
    """A mistake in any name or setting stops it before the first run. A run that fails does not."""
    if ranks.launched().size > 1:
        raise UserError(
            "torchrun and srun start the processes of one run. Give one method, preset and seed, "
            "or start the grid by itself with --devices."
        )
    if name and len(methods) * len(presets) > 1:
        raise UserError("--name names one method and preset. Leave it out for several.")
    jobs: dict[Path, dict[str, object]] = {}
    for method, preset, seed in product(methods, presets, seeds):
        config = configure(
            method,
            data,
            preset,
            {**(settings or {}), **({} if seed is None else {"seed": seed})},
            file,
        )
        folder = run_path(out, config.data.name, name or config.default_name, config.settings.seed)
        if config.settings.train.init or config.settings.train.stages is not None:
            # With no stage to train, this only checks that the first weights fit.
            train_stages(config, (), root, out, "cpu")
        own: dict[str, object] = {
            "method": method,
            "preset": config.preset,
            "seed": config.settings.seed,
        }
        if jobs.setdefault(folder, own) != own:
            raise UserError(
                f"{jobs[folder]['method']} and {method} would both go to {folder}. Rename a class."
            )
    launch.check_devices(devices, device)
    if wandb:
        require_login(wandb)
    dataset = open_dataset(config.data, root, config.settings.dataset)
    for split in "train", "val":
        open_split(config.data.name, dataset, split).truths()

    shared = {
        "data": data,
        "config": file,
        "root": root,
        "out": out,
        "name": name,
        "device": device,
        "devices": devices,
        "workers": workers,
        "wandb": wandb,
    }
    sets = [f"--set={key}={_as_text(value)}" for key, value in (settings or {}).items()]
    outcome = GridOutcome([], [])
    for number, (folder, own) in enumerate(jobs.items(), 1):
        log.info(f"Run {number} of {len(jobs)}: {folder}")
        options = [f"--{key}={value}" for key, value in (shared | own).items() if value is not None]
        if status := launch.status_of(["run", *options, *sets]):
            log.warning(f"{folder} failed with status {status}.")
            outcome.failed.append(folder)
        else:
            outcome.finished.append(Result.read(folder))
    return outcome


def _as_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, list | tuple) else str(value)
