"""A folder holds one run or one evaluation, which is known by all that decides its numbers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bench.config import Config, read_config
from bench.errors import UserError
from bench.files import write_text
from bench.provenance import followed_by, same_code
from bench.reports.protocols import differing_keys
from bench.store.run_folder import RunFolder
from bench.store.training_data import TrainingData

log = logging.getLogger(__name__)

REMEDY = "Choose another --name or --out, or delete that folder."


def claim(folder: RunFolder, config: Config, data: TrainingData) -> None:
    """Starts the run in `folder`, unless another run is there."""
    if not any(path.exists() for path in (folder.results, folder.checkpoint, folder.model)):
        if not folder.task.exists() and folder.holds_any():
            raise UserError(f"{folder.path} holds files that are no run's. {REMEDY}")
        folder.write_training_data(data)
        write_text(folder.config, config.to_yaml())
        return
    if not folder.config.exists():
        raise UserError(f"{folder.path} holds results that are no training run's. {REMEDY}")
    _require_same_settings(folder, config)
    stored = folder.read_training_data()
    other_protocol = set(differing_keys(stored.protocol, data.protocol)) - {"scans"}
    if other_protocol or stored.digest != data.digest:
        raise UserError(f"{folder.path} holds a run on other scenes or labels. {REMEDY}")
    if stored.scans not in (None, data.scans):
        raise UserError(f"{folder.path} holds a run on other points, colours or labels. {REMEDY}")
    if stored.scans is None and data.scans and any(data.scans.values()):
        log.warning(
            f"{folder.path} does not record its scans' points, so they could not be checked."
        )
    if stored.init != data.init:
        raise UserError(f"{folder.path} holds a run that began from other weights. {REMEDY}")
    _note_code(folder, config, stored, data)


def _require_same_settings(folder: RunFolder, config: Config) -> None:
    if not (differences := config.differences(folder.trained_config(), folder.task)):
        return
    going_on = (
        f"To go on with that run, give --config {folder.config} --name {folder.path.parent.name}."
    )
    if not config.differences(read_config(folder.config), folder.config):
        going_on = "Its config.yaml has been edited since."
    raise UserError(
        f"{folder.path} holds a run with {'; '.join(differences[:3])}. {REMEDY} {going_on}"
    )


def _note_code(folder: RunFolder, config: Config, stored: TrainingData, data: TrainingData) -> None:
    """Lets an unfinished run go on after its method's code was edited, but not a finished one."""
    code = followed_by(stored.code, config.method.code)
    if stored.method_file == data.method_file and same_code(stored.code, code) is not False:
        return
    files = [file and file[0] for file in (stored.method_file, data.method_file)]
    if folder.results.exists() or files[0] != files[1]:
        raise UserError(f"{folder.path} holds a run of other code for this method. {REMEDY}")
    log.warning(
        f"The code of {config.method.name} has changed since this run began. The run goes on, and "
        "will count as a seed of neither version."
    )
    folder.write_training_data(replace(stored, method_file=data.method_file, code=code))


def edits(folder: RunFolder, config: Config) -> dict[str, Any]:
    """The seed and model settings in which the run's file now differs from what was trained."""
    if folder.read_training_data().config:
        changes = config.changes(folder.trained_config(), folder.task)
        return {name: own for name, _, own in changes if name.split(".")[0] in ("model", "seed")}
    # An earlier run has only its differences from the preset, which mean nothing once that changes.
    results = folder.read_results()
    version = config.method.cls.preset_versions.get(config.preset, 1)
    if not results or (results.preset_version, results.trained_on) != (version, config.data.name):
        return {}
    then = config.with_only(
        {name: value for name, value in results.overrides.items() if name.startswith("model.")}
    )
    changes = config.changes(then.as_stored(), folder.results)
    seed = {"seed": config.settings.seed} if config.settings.seed != results.seed else {}
    return seed | {name: own for name, _, own in changes if name.startswith("model.")}


@contextmanager
def evaluation_folder(plain: Path, identity: str) -> Iterator[RunFolder]:
    """Locks the folder `plain` or, if that holds another evaluation, one with a suffix."""
    with (folder := RunFolder(plain)).locked():
        if (earlier := folder.read_results()) is None or earlier.evaluation == identity:
            yield folder
            return
    with (folder := RunFolder(plain.with_name(f"{plain.name}-{identity[:6]}"))).locked():
        yield folder
