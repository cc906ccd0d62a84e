"""Finished results on disk: how they are written, found and read."""

import csv
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType
from typing import Any

from bench.errors import UserError
from bench.files import read_json, read_text, reading, user_path
from bench.files.schema import MAYBE_NUMBER, NUMBER, check_layout
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.formats.box_files import write_detections, write_truths
from bench.metrics.record import Record
from bench.metrics.scores import Subsets
from bench.results.samples import Sample, read_samples

log = logging.getLogger(__name__)

FORMAT = 1
_RUN_FILES = (
    *("config.yaml", "task.json", "model.safetensors", "checkpoint.pt", "log.csv"),
    *("gt.json", "pred.json", "matches.npz", "scenes.npz", "results.json", "report.html"),
)
CODE = {"package": (str, NoneType), "version": (str, NoneType), "source": (str, NoneType)}
_RESULTS = {
    "name": str,
    "method": str,
    "preset": (str, NoneType),
    "preset_version?": int,
    "overrides": dict,
    "seed": int,
    "protocol": {
        "dataset": str,
        "split": str,
        "scenes": int,
        "official": (bool, NoneType),
        "classes": [str],
    },
    "mask": (dict, NoneType),
    "stages": {str: {str: MAYBE_NUMBER}},
    "parameters?": int,
    "scenes_trained_on?": int,
    "code?": CODE,
    "training_scans?": str,
    "lineage?": str,
    "timing": {str: NUMBER},
    "environment?": {"gpu": (str, NoneType), "cpu": str, "cores": int, "devices?": int},
}

LogRow = tuple[str, int, float, str, float | None]
"""Stage, step, epoch, name and value."""


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    results: dict[str, Any]
    """The content of the folder's `results.json`."""

    @classmethod
    def read(cls, folder: Path) -> "Result":
        results = read_versioned(path := folder / "results.json", _RESULTS)
        classes = results["protocol"]["classes"]
        box, mask = ("AP25", "AP50", "AR25", "AR50"), ("AP", "AP25", "AP50")
        with reading(path):
            check_layout(results, {"box": _scores(box, classes), "mask?": _scores(mask, classes)})
        return cls(folder, {"preset_version": 1} | results)

    @cached_property
    def record(self) -> Record:
        return Record.load(self.folder / "matches.npz")

    @cached_property
    def samples(self) -> list[Sample]:
        return read_samples(self.folder / "scenes.npz")

    def training_log(self) -> list[LogRow]:
        if not (path := self.folder / "log.csv").exists():
            return []
        with reading(path, csv.Error):
            rows = list(csv.reader(read_text(path).splitlines()))[1:]
            return [(a, int(b), float(c), d, float(e) if e else None) for a, b, c, d, e in rows]


def _scores(measures: Sequence[str], classes: Sequence[str]) -> dict[str, Any]:
    means = {f"m{name}": MAYBE_NUMBER for name in measures}
    by_class = dict.fromkeys(measures, dict.fromkeys(classes, MAYBE_NUMBER))
    return {**by_class, **means, "subsets?": {str: {"classes": [str], **means}}}


def find_results(paths: Iterable[Path | str]) -> list[Result]:
    """Every finished run in or below `paths`. A run's `evals/` count only if they are named."""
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


def _finished_below(folder: Path, depth: int = 6) -> Iterable[Path]:
    if (folder / "results.json").is_file():
        yield folder
    elif (folder / "task.json").is_file():
        log.warning(f"{folder} has not finished, and is left out.")
    elif depth:
        for inner in sorted(folder.glob("[!.]*/")):
            yield from _finished_below(inner, depth - 1)


def write_scored(
    folder: Path,
    protocol: Mapping[str, Any],
    subsets: Subsets,
    truths: Mapping[str, GroundTruth],
    found: Mapping[str, Detections],
) -> Record:
    """Writes `gt.json`, `pred.json` and `matches.npz`."""
    classes = protocol["classes"]
    write_truths(folder / "gt.json", classes, truths, {"protocol": protocol, "subsets": subsets})
    write_detections(folder / "pred.json", classes, found)
    record = Record.of(classes, truths, found)
    record.save(folder / "matches.npz")
    return record


def holds_run_files(folder: Path) -> bool:
    """Whether it has a file of any name that a run writes. The user's own log may lie there."""
    return any((folder / name).exists() for name in _RUN_FILES)


def run_path(out: Path | str, data: str, name: str, seed: int) -> Path:
    return user_path(out) / folder_name(data) / folder_name(name) / f"seed{seed}"


def folder_name(name: str) -> str:
    if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}", name):
        raise UserError(
            f"{name!r} cannot name a folder. Use 1 to 100 characters, without a slash or a "
            "leading dot."
        )
    return name


def read_versioned(path: Path, layout: object) -> dict[str, Any]:
    stored = read_json(path)
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise UserError(f"{path} is not a file of a scanbench run: it has no format number.")
    if stored["format"] > FORMAT:
        raise UserError(f"{path} has format {stored['format']}. Upgrade scanbench to open it.")
    with reading(path):
        check_layout(stored, layout)
    return stored
