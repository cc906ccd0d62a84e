"""Finds finished runs on disk."""

import logging
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bench.errors import UserError
from bench.files import user_path
from bench.provenance import same_code
from bench.reports.protocols import differing_keys
from bench.results.content import read_versioned
from bench.results.paths import RunPaths
from bench.results.result import Result

log = logging.getLogger(__name__)


def find_results(paths: Iterable[Path | str]) -> list[Result]:
    """Finds the finished runs in or below `paths`, and evaluations of imported or shared models.

    A run brings along its best weights, and its scores with other test-time settings.
    """
    folders: dict[Path, Path] = {}
    for path in map(user_path, paths):
        if not path.is_dir():
            raise UserError(
                f"{path} is not a folder. Give runs' folders, or folders that hold runs."
            )
        found = list(_finished_below(path))
        folders |= {each.resolve(): each for each in found}
        if not found:
            raise UserError(f"There is no finished run in {path}.")
    return [Result.read(folder) for folder in folders.values()]


def _is_imported(folder: Path) -> bool:
    """An unfinished run is left out anyway, so damage to it must not stop a comparison."""
    try:
        return bool(read_versioned(RunPaths(folder).task, dict)[0].get("imported"))
    except UserError:
        return False


def _rescored(folder: Path) -> Iterable[Path]:
    """The run's evaluations with other test-time settings, on the scenes of its own results."""
    for inner in sorted(RunPaths(folder).evals.glob("*/")):
        # Nobody asked for an evaluation by name, so a damaged or unfinished one stops nothing.
        with suppress(UserError):
            own, scored = (Result.read(each).content for each in (folder, inner))
            if not scored.edited or differing_keys(scored.protocol, own.protocol):
                continue
            if same_code(own.code, scored.code) is False:
                log.warning(f"{inner} is left out: the method's code has changed since its run.")
            else:
                yield inner


def _finished_below(folder: Path, depth: int = 6) -> Iterable[Path]:
    if RunPaths(folder).results.is_file():
        yield folder
        yield from _rescored(folder)
        if RunPaths(best := RunPaths(folder).best).results.is_file():
            yield from _finished_below(best)
    elif RunPaths(folder).task.is_file():
        if evaluations := list(_finished_below(RunPaths(folder).evals, 1)):
            yield from evaluations
        elif not _is_imported(folder):
            log.warning(f"{folder} has not finished, and is left out.")
        else:
            command = shlex.join(["bench", "eval", str(folder)])
            log.warning(f"{folder} was imported, and has no scores until `{command}`.")
    elif depth:
        for inner in sorted(folder.glob("[!.]*/")):
            yield from _finished_below(inner, depth - 1)
