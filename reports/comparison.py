"""Finished runs, grouped by protocol and by method, with their intervals."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import UNSET

from bench.errors import UserError, unknown
from bench.metrics.box_ap import THRESHOLDS
from bench.metrics.intervals import Measured, resampled_aps, room_draws, rooms_of
from bench.metrics.ranking import class_mean
from bench.provenance import same_code
from bench.reports.protocols import describe, differences, differing_keys
from bench.reports.row_names import row_names
from bench.results.content import Results
from bench.results.result import Result

log = logging.getLogger(__name__)

_SAME_METHOD = "method", "preset", "preset_version", "overrides", "method_file", "training_data"


@dataclass(frozen=True)
class Measure:
    suffix: str
    subset: str | None = None

    def __str__(self) -> str:
        return f"mAP@{THRESHOLDS[self.suffix]}" + (f", {self.subset}" if self.subset else "")

    def of(self, box: dict[str, Any]) -> float | None:
        return (box["subsets"][self.subset] if self.subset else box)["mAP" + self.suffix]


@dataclass(frozen=True, eq=False)
class Entry:
    """One method's runs under one protocol, by seed."""

    name: str
    runs: Sequence[Result]

    @property
    def first(self) -> Results:
        return self.runs[0].content

    @cached_property
    def rooms(self) -> int:
        return int(rooms_of(self.runs[0].record.ids.tolist()).max()) + 1

    def unchecked(self) -> Iterator[str]:
        trained = [run.content for run in self.runs if run.content.environment]
        if any(same_code(a.code, b.code) is None for a, b in pairwise(trained)):
            yield "the same code"
        if len(trained) > 1 and any(each.training_scans is UNSET for each in trained):
            yield "the same training points"

    def by_hardware(self) -> dict[str, Entry]:
        """Groups the timed runs by hardware, since costs on different machines have no mean."""
        runs: dict[str, list[Result]] = {}
        for run in self.runs:
            if machine := run.content.environment:
                name = machine["gpu"] or f"{machine['cpu']}, {machine['cores']} cores"
                if (devices := machine.get("devices") or 1) > 1:
                    name += f", {devices} processes"
                runs.setdefault(name, []).append(run)
        return {name: Entry(self.name, own) for name, own in runs.items()}

    def classes(self, subset: str | None) -> list[str]:
        return (self.first.box["subsets"][subset] if subset else self.first.protocol)["classes"]

    def measured(self, measure: Measure) -> Measured | None:
        """Returns the score of each seed and its bootstrap, or None if there are no objects."""
        values = [measure.of(run.content.box) for run in self.runs]
        if None in values:
            return None
        wanted = np.isin(self.classes(None), self.classes(measure.subset))
        means = [class_mean(aps[wanted]) for aps in self._resampled[measure.suffix]]
        return Measured(np.array(values), np.mean(means, 0), self.rooms)

    @cached_property
    def _resampled(self) -> dict[str, list[np.ndarray]]:
        draws = room_draws(self.rooms)
        aps: dict[str, list[np.ndarray]] = {suffix: [] for suffix in THRESHOLDS}
        for record in (run.record for run in self.runs):
            classes, rooms = len(record.classes), rooms_of(record.ids.tolist())
            for suffix, threshold in THRESHOLDS.items():
                aps[suffix].append(resampled_aps(record.ranking, threshold, classes, rooms, draws))
        return aps


@dataclass(frozen=True, eq=False)
class Board:
    """Methods that may be ranked against each other, best first."""

    protocol: dict[str, Any]
    entries: Sequence[Entry]
    baseline: str | None
    differences: Sequence[str] = ()
    """How its protocol differs from that of the comparison's first board."""

    @property
    def title(self) -> str:
        return describe(self.protocol)

    def ranked(self, subset: str | None) -> list[Entry]:
        return _ranked(self.entries, subset)

    def reference(self, subset: str | None) -> Entry:
        """Returns the baseline if it is on this board, and else the leader on those classes."""
        ranked = self.ranked(subset)
        return next((each for each in ranked if each.name == self.baseline), ranked[0])

    def unchecked(self) -> Iterator[str]:
        """Yields a note on each thing that could not be checked, mostly in runs from before 0.3."""
        runs = [(entry.name, run.content) for entry in self.entries for run in entry.runs]
        unsaid = {
            name: None for name, own in runs if not ("scans" in own.protocol or own.generated)
        }
        if len(runs) > 1 and unsaid:
            yield f"The points that these were scored on could not be checked: {', '.join(unsaid)}."
        for entry in self.entries:
            if facts := " and ".join(entry.unchecked()):
                yield f"Whether the seeds of {entry.name} had {facts} could not be checked."

    @property
    def measures(self) -> list[Measure]:
        first, *others = (entry.first.box.get("subsets", {}) for entry in self.entries)
        shared = [name for name in first if all(name in each for each in others)]
        return [Measure(suffix, subset) for subset in (None, *shared) for suffix in THRESHOLDS]


def compare(runs: Sequence[Result], baseline: str | None = None) -> list[Board]:
    """Makes a board for each protocol, fullest first. Gaps are to `baseline` or the leader."""
    groups: list[list[Result]] = []
    for run in runs:
        if group := next((each for each in groups if _belongs(run, each)), None):
            group.append(run)
        else:
            groups.append([run])
    groups.sort(key=len, reverse=True)
    names = row_names(run.content for run in runs)
    if baseline is not None and baseline not in names.values():
        baseline = _row_of(baseline, runs, names)
    boards: list[Board] = []
    for group in groups:
        entries = _entries(_without_repeats(group), names)
        protocol = max((run.content.protocol for run in group), key=len)
        differing = differences(protocol, boards[0].protocol) if boards else ()
        boards.append(Board(protocol, entries, baseline, differing))
    return boards


def _row_of(baseline: str, runs: Sequence[Result], names: Mapping[str, str]) -> str:
    """A baseline may go by its folder's name too, if that leaves no doubt."""
    labels = {run.content.label for run in runs if run.content.name == baseline}
    if baseline in names:
        return names[baseline]
    if len(labels) != 1:
        raise UserError(unknown("baseline", baseline, names.values()))
    return names[labels.pop()]


def _belongs(run: Result, group: Sequence[Result]) -> bool:
    protocol = run.content.protocol
    if any(differing_keys(protocol, other.content.protocol) for other in group):
        return False
    return run.record.has_the_objects_of(group[0].record)


def _differing(a: Results, b: Results) -> list[str]:
    """Lists what is known to differ between two runs that would be seeds of one method."""
    keys = [key for key in _SAME_METHOD if getattr(a, key) != getattr(b, key)]
    keys += ["code"] * (same_code(a.code, b.code) is False)
    recorded: dict[str, set[object]] = {
        "training scans": {a.training_scans, b.training_scans},
        "first weights": {a.lineage, b.lineage},
    }
    return keys + [words for words, values in recorded.items() if len(values - {None, UNSET}) > 1]


def _without_repeats(runs: Sequence[Result]) -> list[Result]:
    """Keeps the newest of a run's repeated evaluations, as from before and after an upgrade.

    The run's own results come before any evaluation that repeats them.
    """
    own = {(run.paths.evals.resolve(), run.content.label) for run in runs}
    runs = [run for run in runs if (run.folder.resolve().parent, run.content.label) not in own]
    latest: dict[object, Result] = {}
    for run in sorted(runs, key=lambda each: each.paths.results.stat().st_mtime_ns):
        folder = run.folder.resolve()
        key = (folder.parent, run.content.label) if folder.parent.name == "evals" else id(run)
        if key in latest:
            log.warning(f"{latest[key].folder} is left out: {run.folder} repeats it, and is newer.")
        latest[key] = run
    return [run for run in runs if run in latest.values()]


def _entries(runs: Sequence[Result], names: Mapping[str, str]) -> list[Entry]:
    named: dict[str, dict[int, Result]] = {}
    for run in runs:
        results = run.content
        seeds = named.setdefault(name := names[results.label], {})
        for other in seeds.values():
            # Either would pass for a repeat of one method, and make its interval wrong.
            differing = _differing(other.content, results)
            if differing or other.content.seed == results.seed:
                cause = "have the same seed"
                if differing:
                    cause = f"differ in their {differing[0].replace('_', ' ')}"
                raise UserError(
                    f"{other.folder} and {run.folder} are both {name!r}, but {cause}. "
                    "Compare one of them, or train the other under another --name."
                )
        seeds[results.seed] = run
    entries = [Entry(name, [seeds[k] for k in sorted(seeds)]) for name, seeds in named.items()]
    return _ranked(entries, None)


def _ranked(entries: Sequence[Entry], subset: str | None) -> list[Entry]:
    measure = Measure("25", subset)
    means = {e: np.mean([measure.of(run.content.box) or 0 for run in e.runs]) for e in entries}
    return sorted(entries, key=lambda entry: -means[entry])
