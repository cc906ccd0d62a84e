"""A board as tables of text, and as rows of numbers."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from statistics import stdev
from typing import Any

import numpy as np

from bench.metrics.intervals import Interval, Measured
from bench.metrics.scores import mean
from bench.reports.comparison import Board, Entry, Measure
from bench.reports.published import published_for

SPREAD = "Mean ± sample deviation over seeds."
_MASK_MEASURES = "AP", "AP50", "AP25"


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    numeric: range = range(1, 99)
    """The columns that are set flush right."""


@dataclass(frozen=True)
class Notation:
    """How a score between 0 and 1 is written."""

    factor: int
    decimals: int

    def score(self, value: float | None, sign: str = "") -> str:
        return shown(value and value * self.factor, f"{sign}.{self.decimals}f")

    def spread(self, values: Sequence[float]) -> str:
        deviation = f" ± {self.score(stdev(values))}" if len(values) > 1 else ""
        return self.score(mean(values)) + deviation

    def span(self, interval: Interval | None, sign: str = "") -> str:
        if interval is None:
            return "n/a"
        return f"{self.score(interval.low, sign)} to {self.score(interval.high, sign)}"


FRACTION, PERCENT = Notation(1, 3), Notation(100, 1)


def tables(board: Board) -> list[Table]:
    found = []
    for subset in subsets(board):
        found += [_accuracy(board, subset), gap_table(board, subset)]
    found += [mask_table(board), cost_table(board), published_table(board)]
    return [table for table in found if table.rows]


def subsets(board: Board) -> list[str | None]:
    """Lists the sets of classes that are ranked. The first, None, is all classes."""
    return list(dict.fromkeys(measure.subset for measure in board.measures))


def preamble(board: Board) -> str:
    if not board.differences:
        return ""
    return f"Not comparable with the first table: {'; '.join(board.differences)}."


def numbers(board: Board) -> Iterator[dict[str, Any]]:
    """Yields one row of unrounded numbers for each method and measure."""
    for entry in board.entries:
        for measure in board.measures:
            measured, (gap, verdict) = entry.measured(measure), _gap(board, entry, measure)
            interval = measured and measured.interval()
            yield {
                **row_identity(board, entry),
                "measure": str(measure),
                "mean": measured and float(measured.values.mean()),
                "deviation": measured and measured.deviation,
                "low": interval and interval.low,
                "high": interval and interval.high,
                "best_seed": measured and float(measured.values.max()),
                "reference": board.reference(measure.subset).name,
                "gap": gap and gap.mean,
                "gap_low": gap and gap.low,
                "gap_high": gap and gap.high,
                "verdict": verdict,
                **{f"mask_{name}": mean(_mask_values(entry, name)) for name in _MASK_MEASURES},
                **costs(entry)[0],
                "scenes_trained_on": entry.first.scenes_trained_on,
            }


def row_identity(board: Board, entry: Entry) -> dict[str, Any]:
    """Returns the columns that say whose numbers a row holds."""
    return {
        "protocol": board.title,
        "protocol_differs": "; ".join(board.differences),
        "method": entry.name,
        "settings": _settings(entry),
        "seeds": len(entry.runs),
    }


def costs(entry: Entry) -> list[dict[str, Any]]:
    """Returns mean costs by hardware, the first seed's first. Scored predictions have no costs."""
    rows = []
    for hardware, own in (entry.by_hardware() or {"": entry}).items():
        keys = "latency_ms", "train_seconds", "peak_memory_gb"
        means = {key: mean(getattr(run.content.timing, key) for run in own.runs) for key in keys}
        flops = mean(run.content.flops for run in own.runs)
        rows.append(
            {**means, "parameters": entry.first.parameters, "flops": flops, "hardware": hardware}
        )
    return rows


def shown(value: float | None, form: str = ".3f") -> str:
    if value is None:
        return "n/a"
    # A gap's side of zero decides its verdict, so "-0.000" gets the digit that shows it.
    if form.startswith("+") and value and float(format(value, form)) == 0:
        return format(Decimal(f"{value:.1g}"), "+f")
    return format(value, form)


def _accuracy(board: Board, subset: str | None) -> Table:
    rows = []
    for entry in board.ranked(subset):
        at_25, at_50 = (entry.measured(Measure(suffix, subset)) for suffix in ("25", "50"))
        best = shown(at_25.values.max() if at_25 else None)
        rows.append([entry.name, str(len(entry.runs)), *_estimate(at_25), *_estimate(at_50), best])
    estimates = "mAP@0.25", "95% interval", "mAP@0.5", "95% interval"
    header = "method", "seeds", *estimates, "best seed@0.25"
    notes = [*[SPREAD] * has_seeds(board), coverage(board), *caveats(board, subset)]
    return Table("Accuracy" + of_subset(subset), header, rows, notes)


def has_seeds(board: Board) -> bool:
    """Whether any method was trained more than once."""
    return any(len(entry.runs) > 1 for entry in board.entries)


def coverage(board: Board) -> str:
    if (rooms := board.entries[0].rooms) == 1:
        return "One room gives no interval."
    seeds = "seeds and of " * has_seeds(board)
    return f"The intervals cover the choice of {seeds}the {rooms} rooms."


def caveats(board: Board, subset: str | None) -> Iterator[str]:
    """Yields what a reader of the scores must know, in whichever format they are given."""
    if single := [entry.name for entry in board.entries if len(entry.runs) == 1]:
        yield f"With one seed, training noise was not measured: {', '.join(single)}."
    yield from leaks(board)
    for entry in board.entries:
        record = entry.runs[0].record
        unseen = record.classes[np.setdiff1d(record.ranking.object_labels, record.ranking.labels)]
        if silent := [name for name in entry.classes(subset) if name in unseen]:
            yield f"{entry.name} has no detection of: {', '.join(silent)}."
        if _settings(entry) and not subset:
            yield f"{entry.name} sets {_settings(entry)}."
    if not subset:
        yield from board.unchecked()


def leaks(board: Board) -> Iterator[str]:
    for entry in board.entries:
        if seen := entry.first.scenes_trained_on:
            yield f"{entry.name} was trained on {seen} of these scenes, or on their rooms."


def _estimate(measured: Measured | None) -> tuple[str, str]:
    if measured is None:
        return "n/a", "n/a"
    return FRACTION.spread(measured.values.tolist()), FRACTION.span(measured.interval())


def gap_table(board: Board, subset: str | None, notation: Notation = FRACTION) -> Table:
    reference, rows = board.reference(subset), []
    for entry in board.ranked(subset):
        for suffix in ("25", "50") if entry is not reference else ():
            gap, verdict = _gap(board, entry, Measure(suffix, subset))
            size = notation.score(gap.mean if gap else None, "+")
            rows.append([entry.name, str(Measure(suffix)), size, notation.span(gap, "+"), verdict])
    header = "method", "measure", "gap", "95% interval", "verdict"
    caption = f"Paired comparison with {reference.name}{of_subset(subset)}"
    return Table(caption, header, rows, numeric=range(2, 4))


def _gap(board: Board, entry: Entry, measure: Measure) -> tuple[Interval | None, str]:
    """Returns the entry's gap to the reference method, and a verdict on it in words."""
    if entry is (reference := board.reference(measure.subset)):
        return None, ""
    if not ((own := entry.measured(measure)) and (other := reference.measured(measure))):
        return None, "no ground truth"
    if (gap := own.gap_to(other)) is None:
        return None, "too few rooms to tell"
    side = "better" if gap.mean > 0 else "worse"
    if not gap.excludes_zero:
        return gap, "within noise"
    if min(len(entry.runs), len(reference.runs)) == 1:
        return gap, f"{side} across rooms; may change with the seed"
    return gap, f"{side}, by more than noise"


def mask_table(board: Board, notation: Notation = FRACTION) -> Table:
    rows = [
        [entry.name, *(notation.spread(_mask_values(entry, name)) for name in _MASK_MEASURES)]
        for entry in board.entries
        if entry.first.mask
    ]
    return Table("Instance masks", ("method", *(f"mask {name}" for name in _MASK_MEASURES)), rows)


def cost_table(board: Board) -> Table:
    rows = [
        [
            entry.name,
            shown(each["latency_ms"], ".1f"),
            "n/a"
            if each["train_seconds"] is None
            else str(timedelta(0, round(each["train_seconds"]))),
            shown(each["peak_memory_gb"], ".2f"),
            shown(each["parameters"], ","),
            _gigaflops(each["flops"]),
            each["hardware"],
        ]
        for entry in board.entries
        for each in costs(entry)
        if each["hardware"]
    ]
    figures = "latency, ms", "training", "peak memory, GB", "parameters", "GFLOPs"
    return Table("Cost", ("method", *figures, "hardware"), rows, numeric=range(1, 6))


def _gigaflops(flops: float | None) -> str:
    return shown(flops and flops / 1e9, ",.1f" if (flops or 0) >= 1e9 else ".2g")


def published_table(board: Board, notation: Notation = FRACTION) -> Table:
    rows = [
        [each.method, each.measure, " / ".join(map(notation.score, each.values)), each.source]
        for each in published_for(board.protocol)
    ]
    notes = ["As their sources state them: mostly the best of several runs, and without intervals."]
    if board.protocol["dataset"] == "sunrgbd":
        notes.append("Sources often leave their label version unstated.")
    return Table("Published", ("method", "measure", "figure", "source"), rows, notes, range(2, 3))


def _mask_values(entry: Entry, name: str) -> list[float]:
    values = ((run.content.mask or {}).get("m" + name) for run in entry.runs)
    return [value for value in values if value is not None]


def _settings(entry: Entry) -> str:
    return ", ".join(f"{name}={json.dumps(value)}" for name, value in entry.first.overrides.items())


def of_subset(subset: str | None) -> str:
    return f", {subset}" if subset else ""
