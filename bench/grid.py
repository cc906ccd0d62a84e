"""Every combination of several methods, presets and seeds, each run in a process of its own."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from bench.config import RunOptions, configure
from bench.data import open_dataset
from bench.datasets.splits import open_split
from bench.devices import launch, ranks
from bench.errors import UserError
from bench.reports.wandb_export import require_login
from bench.results.result import Result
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
    options: RunOptions = RunOptions(),
    devices: int = 1,
    **changes: Any,
) -> GridOutcome:
    """Checks all names and settings, then runs each combination. A failed run stops no other.

    Keywords, such as `out="runs"`, replace fields of `options`.
    """
    options, settings = replace(options, **changes), settings or {}
    if ranks.launched().size > 1:
        raise UserError(
            "torchrun and srun start the processes of one run. Give one method, preset and seed, "
            "or start the grid by itself with --devices."
        )
    if options.name and len(methods) * len(presets) > 1:
        raise UserError("--name names one method and preset. Leave it out for several.")
    jobs: dict[Path, dict[str, Any]] = {}
    for method, preset, seed in product(methods, presets, seeds):
        seeded = {**settings, **({} if seed is None else {"seed": seed})}
        config = configure(method, data, preset, seeded, file)
        folder = options.folder_of(config)
        if config.settings.train.init or config.settings.train.stages is not None:
            # With no stage to train, this only checks that the first weights fit.
            train_stages(config, (), replace(options, device="cpu"))
        own = {"method": method, "preset": config.preset, "seed": config.settings.seed}
        if jobs.setdefault(folder, own) != own:
            raise UserError(
                f"{jobs[folder]['method']} and {method} would both go to {folder}. Rename a class."
            )
    launch.check_devices(devices, options.device)
    if options.wandb:
        require_login(options.wandb)
    dataset = open_dataset(config.data, options.root, config.settings.dataset)
    for split in "train", "val":
        open_split(config.data.name, dataset, split).truths()

    shared = {"data": data, "config": file, "devices": devices, **vars(options)}
    sets = [f"--set={key}={_as_text(value)}" for key, value in settings.items()]
    outcome = GridOutcome([], [])
    for number, (folder, own) in enumerate(jobs.items(), 1):
        log.info(f"Run {number} of {len(jobs)}: {folder}")
        given = ((key, value) for key, value in (shared | own).items() if value is not None)
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given]
        if status := launch.status_of(["run", *flags, *sets]):
            log.warning(f"{folder} failed with status {status}.")
            outcome.failed.append(folder)
        else:
            outcome.finished.append(Result.read(folder))
    return outcome


def _as_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, list | tuple) else str(value)
