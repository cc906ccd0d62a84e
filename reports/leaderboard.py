"""A board as tables of text, and as rows of numbers."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from statistics import stdev
from typing import Any

import numpy as np

from bench.metrics.intervals import Interval, Measured
from bench.metrics.scores import mean
from bench.reports.comparison import Board, Entry, Measure
from bench.reports.published import published_for

_MASK_MEASURES = "AP", "AP50", "AP25"


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    numeric: range = range(1, 99)
    """The columns that are set flush right."""


def tables(board: Board) -> list[Table]:
    found = []
    for subset in dict.fromkeys(measure.subset for measure in board.measures):
        found += [_accuracy(board, subset), _gaps(board, subset)]
    found += [_masks(board), _costs(board), _published(board)]
    return [table for table in found if table.rows]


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
                "protocol": board.title,
                "protocol_differs": "; ".join(board.differences),
                "method": entry.name,
                "settings": _settings(entry),
                "seeds": len(entry.runs),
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


def costs(entry: Entry) -> list[dict[str, Any]]:
    """Returns mean costs by hardware, the first seed's first. Scored predictions have no costs."""
    rows = []
    for hardware, own in (entry.by_hardware() or {"": entry}).items():
        keys = "latency_ms", "train_seconds", "peak_memory_gb"
        means = {key: mean(getattr(run.content.timing, key) for run in own.runs) for key in keys}
        rows.append({**means, "parameters": entry.first.parameters, "hardware": hardware})
    return rows


def shown(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)


def _accuracy(board: Board, subset: str | None) -> Table:
    rows = []
    for entry in board.ranked(subset):
        at_25, at_50 = (entry.measured(Measure(suffix, subset)) for suffix in ("25", "50"))
        best = shown(at_25.values.max() if at_25 else None)
        rows.append([entry.name, str(len(entry.runs)), *_estimate(at_25), *_estimate(at_50), best])
    estimates = "mAP@0.25", "95% interval", "mAP@0.5", "95% interval"
    header = "method", "seeds", *estimates, "best seed@0.25"
    return Table("Accuracy" + _of(subset), header, rows, list(_caveats(board, subset)))


def _caveats(board: Board, subset: str | None) -> Iterator[str]:
    single = [entry.name for entry in board.entries if len(entry.runs) == 1]
    if seeded := len(single) < len(board.entries):
        yield "Mean ± sample deviation over seeds."
    if (rooms := board.entries[0].rooms) > 1:
        yield f"The intervals cover the choice of {'seeds and of ' * seeded}the {rooms} rooms."
    else:
        yield "One room gives no interval."
    if single:
        yield f"With one seed, training noise was not measured: {', '.join(single)}."
    for entry in board.entries:
        if seen := entry.first.scenes_trained_on:
            yield f"{entry.name} was trained on {seen} of these scenes, or on their rooms."
        record = entry.runs[0].record
        unseen = record.classes[np.setdiff1d(record.ranking.object_labels, record.ranking.labels)]
        if silent := [name for name in entry.classes(subset) if name in unseen]:
            yield f"{entry.name} has no detection of: {', '.join(silent)}."
        if _settings(entry) and not subset:
            yield f"{entry.name} sets {_settings(entry)}."
    if not subset:
        yield from board.unchecked()


def _estimate(measured: Measured | None) -> tuple[str, str]:
    if measured is None:
        return "n/a", "n/a"
    return _spread(measured.values.tolist()), _span(measured.interval())


def _gaps(board: Board, subset: str | None) -> Table:
    reference, rows = board.reference(subset), []
    for entry in board.ranked(subset):
        for suffix in ("25", "50") if entry is not reference else ():
            gap, verdict = _gap(board, entry, Measure(suffix, subset))
            size = shown(gap.mean if gap else None, "+.3f")
            rows.append([entry.name, str(Measure(suffix)), size, _span(gap, "+.3f"), verdict])
    header = "method", "measure", "gap", "95% interval", "verdict"
    caption = f"Paired comparison with {reference.name}{_of(subset)}"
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
        return gap, f"{side} than room noise explains; training noise not measured"
    return gap, f"{side}, by more than noise"


def _masks(board: Board) -> Table:
    rows = [
        [entry.name, *(_spread(_mask_values(entry, name)) for name in _MASK_MEASURES)]
        for entry in board.entries
        if entry.first.mask
    ]
    return Table("Instance masks", ("method", *(f"mask {name}" for name in _MASK_MEASURES)), rows)


def _costs(board: Board) -> Table:
    rows = [
        [
            entry.name,
            shown(each["latency_ms"], ".1f"),
            "n/a"
            if each["train_seconds"] is None
            else str(timedelta(0, round(each["train_seconds"]))),
            shown(each["peak_memory_gb"], ".2f"),
            shown(each["parameters"], ","),
            each["hardware"],
        ]
        for entry in board.entries
        for each in costs(entry)
        if each["hardware"]
    ]
    header = "method", "latency, ms", "training", "peak memory, GB", "parameters", "hardware"
    return Table("Cost", header, rows, numeric=range(1, 5))


def _published(board: Board) -> Table:
    rows = [
        [each.method, each.measure, " / ".join(map(shown, each.values)), each.source]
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


def _spread(values: Sequence[float]) -> str:
    return shown(mean(values)) + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def _span(interval: Interval | None, form: str = ".3f") -> str:
    return "n/a" if interval is None else f"{interval.low:{form}} to {interval.high:{form}}"


def _of(subset: str | None) -> str:
    return f", {subset}" if subset else ""
