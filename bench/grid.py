"""Every combination of methods, presets, settings and seeds, each run in its own process."""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from bench.config import Config, RunOptions, configure
from bench.data import open_dataset
from bench.datasets.splits import open_split
from bench.devices import launch, ranks
from bench.engine.tensorboard import require_tensorboard
from bench.errors import UserError
from bench.reports.wandb_export import require_login
from bench.results.result import Result
from bench.running import train_stages
from bench.settings import assignments_of, walk

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GridOutcome:
    finished: list[Result]
    failed: list[Path]


@dataclass(frozen=True)
class _Run:
    method: str | None
    """As it was given, which for a plugin may be its file."""
    config: Config
    settings: Mapping[str, object]


def run_grid(
    methods: Sequence[str | None],
    data: str | None,
    presets: Sequence[str | None] = (None,),
    seeds: Sequence[int | str | None] = (None,),
    settings: Mapping[str, object] | None = None,
    file: Path | str | None = None,
    options: RunOptions = RunOptions(),
    devices: int = 1,
    vary: Mapping[str, Sequence[object]] | None = None,
    **changes: Any,
) -> GridOutcome:
    """Checks all names and settings, then runs each combination. A failed run stops no other.

    `vary` has the values of each setting to ablate, as in `{"train.epochs": [2, 4]}`.
    Keywords, such as `out="runs"`, replace fields of `options`.
    """
    options, settings = replace(options, **changes), settings or {}
    if ranks.launched().size > 1:
        raise UserError(
            "torchrun and srun start the processes of one run. Give one method, preset and seed "
            "without --vary, or start the grid by itself with --devices."
        )
    variants = _variants(vary or {}, {*settings, *(["seed"] if list(seeds) != [None] else [])})
    if options.name and len(methods) * len(presets) * len(variants) > 1:
        raise UserError(
            "--name names one method, preset and choice of settings. Leave it out for several."
        )
    jobs: dict[Path, _Run] = {}
    for method, preset, variant, seed in product(methods, presets, variants, seeds):
        own = {**settings, **variant, **({} if seed is None else {"seed": seed})}
        config = configure(method, data, preset, own, file)
        folder = options.folder_of(config)
        if (first := jobs.setdefault(folder, _Run(method, config, own))).method != method:
            raise UserError(
                f"{first.method} and {method} would both go to {folder}. Rename a class."
            )
    launch.check_devices(devices, options.device)
    if options.wandb:
        require_login(options.wandb)
    if options.tensorboard:
        require_tensorboard()
    for job in jobs.values():
        _check(job.config, options, build=bool(vary))
    _note_test_time(config, vary or {})

    shared = {"data": data, "config": file, "devices": devices, **vars(options)}
    outcome = GridOutcome([], [])
    for number, (folder, job) in enumerate(jobs.items(), 1):
        varied = assignments_of({key: job.settings[key] for key in vary or ()})
        log.info(" ".join([f"Run {number} of {len(jobs)}: {folder}", *varied]))
        flags = _flags(shared | {"method": job.method, "preset": job.config.preset})
        sets = [f"--set={key}={_as_text(value)}" for key, value in job.settings.items()]
        if status := launch.status_of(["run", *flags, *sets]):
            log.warning(f"{folder} failed with status {status}.")
            outcome.failed.append(folder)
        else:
            outcome.finished.append(Result.read(folder))
    return outcome


def _variants(
    vary: Mapping[str, Sequence[object]], fixed: Collection[str]
) -> list[dict[str, object]]:
    for key, values in vary.items():
        if key in fixed:
            raise UserError(f"{key} is both varied and given by another option. Keep one.")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise UserError(f"To vary {key}, give a list of its values, not {values!r}.")
    return [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]


def _check(config: Config, options: RunOptions, build: bool) -> None:
    train = config.settings.train
    if build or train.init or train.stages is not None or train.keep_best:
        # With no stage to train, this only checks that the data, model and first weights fit.
        train_stages(config, (), replace(options, device="cpu"))
        return
    dataset = open_dataset(config.data, options.root, config.settings.dataset)
    for split in "train", "val":
        open_split(config.data.name, dataset, split).truths()


def _note_test_time(config: Config, vary: Collection[str]) -> None:
    for name, _, field in walk(config.settings):
        if name in vary and field.metadata.get("affects") == "detection":
            log.warning(
                f"Each value of {name} gets a training of its own. It is a test-time setting, so "
                f"`bench eval RUN --set {name}=VALUE` can score it without one."
            )


def _flags(options: Mapping[str, object]) -> list[str]:
    return [
        f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
        for key, value in options.items()
        if value is not None and value is not False
    ]


def _as_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, list | tuple) else str(value)
