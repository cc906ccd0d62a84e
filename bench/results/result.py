"""A finished run, read from its folder."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.files import read_text, reading
from bench.metrics.record import Record
from bench.metrics.thresholds import Thresholds
from bench.results.content import Results, read_versioned
from bench.results.paths import RunPaths
from bench.results.samples import Sample, read_samples
from bench.settings import flattened

LogRow = tuple[str, int, float, str, float | None]
"""One row of `log.csv`: the stage, step, epoch, metric name and value."""


def global_steps(rows: Iterable[LogRow]) -> Iterator[int]:
    """Yields for each row the steps that all stages had done by then."""
    done: dict[str, int] = {}
    for stage, step, *_ in rows:
        done[stage] = step
        yield sum(done.values())


@dataclass(frozen=True, eq=False)
class Result:
    folder: Path
    content: Results
    results: dict[str, Any]
    """The same `results.json`, as plain dictionaries and lists."""

    @classmethod
    def read(cls, folder: Path) -> Result:
        content, stored = read_versioned(RunPaths(folder).results, Results)
        return cls(folder, content, {"preset_version": content.preset_version} | stored)

    @property
    def paths(self) -> RunPaths:
        return RunPaths(self.folder)

    @cached_property
    def record(self) -> Record:
        return Record.load(self.paths.matches)

    @cached_property
    def thresholds(self) -> Thresholds:
        """Its model's. Where none are stored, they are chosen on the best boxes that it keeps."""
        return self.content.thresholds or self.record.thresholds()

    @cached_property
    def samples(self) -> list[Sample]:
        return read_samples(self.paths.scenes)

    def figures(self) -> dict[str, float]:
        """Its scores and costs under names such as `box/mAP25`."""
        groups = {key: self.results[key] for key in ("box", "mask", "stages", "timing")}
        return {k: v for k, v in flattened(groups, "", "/") if isinstance(v, int | float)}

    def training_log(self) -> list[LogRow]:
        if not (path := self.paths.log).exists():
            return []
        with reading(path, csv.Error):
            rows = list(csv.reader(read_text(path).splitlines()))[1:]
            return [(a, int(b), float(c), d, float(e) if e else None) for a, b, c, d, e in rows]
