"""A board as tables of text, and as rows of numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from bench.metrics.intervals import Interval, Measured
from bench.metrics.scores import mean
from bench.reports.comparison import Board, Entry, Measure
from bench.reports.published import published_for


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    numeric: range = range(1, 99)
    """The columns that are set flush right."""


def tables(board: Board) -> list[Table]:
    subsets = dict.fromkeys(measure.subset for measure in board.measures)
    found = [
        *(_accuracy(board, subset) for subset in subsets),
        _gaps(board),
        _costs(board),
        _published(board),
    ]
    return [table for table in found if table.rows]


def preamble(board: Board) -> str:
    if not board.differences:
        return ""
    return f"Not comparable with the first table: {'; '.join(board.differences)}."


def numbers(board: Board) -> Iterator[dict[str, Any]]:
    """One row for each method and measure, unrounded."""
    for entry in board.entries:
        for measure in board.measures:
            measured, gap = entry.measured(measure), _gap(board, entry, measure)
            interval = measured and measured.interval()
            yield {
                "protocol": board.title,
                "protocol_differs": "; ".join(board.differences),
                "method": entry.name,
                "seeds": len(entry.runs),
                "measure": str(measure),
                "mean": measured and float(measured.values.mean()),
                "deviation": measured and measured.deviation,
                "low": interval and interval.low,
                "high": interval and interval.high,
                "best_seed": measured and float(measured.values.max()),
                "reference": board.reference.name,
                "gap": gap and gap.mean,
                "gap_low": gap and gap.low,
                "gap_high": gap and gap.high,
                "verdict": "" if entry is board.reference else verdict(board, entry, gap),
                "mask_AP": _over_seeds(entry, lambda each: (each["mask"] or {}).get("mAP")),
                **{
                    key: timing(entry, key)
                    for key in ("latency_ms", "train_seconds", "peak_memory_gb")
                },
                "parameters": entry.first.get("parameters"),
                "hardware": hardware(entry),
                "scenes_trained_on": entry.first.get("scenes_trained_on"),
            }


def verdict(board: Board, entry: Entry, gap: Interval | None) -> str:
    if gap is None:
        return "too few rooms to tell"
    if not gap.excludes_zero:
        return "within noise"
    side = "better" if gap.mean > 0 else "worse"
    if min(len(entry.runs), len(board.reference.runs)) == 1:
        return f"{side} than room noise explains; training noise not measured"
    return f"{side}, by more than noise"


def timing(entry: Entry, key: str) -> float | None:
    return _over_seeds(entry, lambda results: results["timing"].get(key))


def hardware(entry: Entry) -> str:
    machines = (run.results.get("environment") for run in entry.runs)
    names = {each["gpu"] or f"{each['cpu']}, {each['cores']} cores" for each in machines if each}
    return " and ".join(sorted(names))


def shown(value: float | None, form: str = ".3f") -> str:
    return "n/a" if value is None else format(value, form)


def _accuracy(board: Board, subset: str | None) -> Table:
    measures = [Measure(suffix, subset) for suffix in ("25", "50")]
    masks = any(entry.first["mask"] for entry in board.entries)
    rows = []
    for entry in board.entries:
        row = [entry.name, str(len(entry.runs))]
        at_25, at_50 = map(entry.measured, measures)
        row += [*_estimate(at_25), *_estimate(at_50), shown(at_25.values.max() if at_25 else None)]
        rows.append(row + [shown(_over_seeds(entry, lambda each: _mask_ap(each, subset)))] * masks)
    notes = [
        "Mean ± sample deviation over seeds. The intervals cover the choice of seeds and of the "
        f"{board.entries[0].rooms} rooms."
    ]
    if single := [entry.name for entry in board.entries if len(entry.runs) == 1]:
        notes.append(f"With one seed, training noise was not measured: {', '.join(single)}.")
    for entry in board.entries:
        if seen := entry.first.get("scenes_trained_on"):
            notes.append(f"{entry.name} was trained on {seen} of these scenes.")
    header = [
        "method",
        "seeds",
        "mAP@0.25",
        "95% interval",
        "mAP@0.5",
        "95% interval",
        "best seed@0.25",
    ]
    return Table(
        "Accuracy" + (f", {subset}" if subset else ""), header + ["mask AP"] * masks, rows, notes
    )


def _estimate(measured: Measured | None) -> tuple[str, str]:
    if measured is None:
        return "n/a", "n/a"
    spread = "" if measured.deviation is None else f" ± {measured.deviation:.3f}"
    return shown(measured.values.mean()) + spread, _span(measured.interval())


def _gaps(board: Board) -> Table:
    rows = []
    for entry in board.entries:
        for measure in board.measures if entry is not board.reference else ():
            gap = _gap(board, entry, measure)
            size = shown(gap.mean if gap else None, "+.3f")
            rows.append(
                [entry.name, str(measure), size, _span(gap, "+.3f"), verdict(board, entry, gap)]
            )
    header = "method", "measure", "gap", "95% interval", "verdict"
    return Table(
        f"Paired comparison with {board.reference.name}", header, rows, numeric=range(2, 4)
    )


def _costs(board: Board) -> Table:
    rows = []
    for entry in filter(hardware, board.entries):
        seconds, parameters = timing(entry, "train_seconds"), entry.first.get("parameters")
        rows.append(
            [
                entry.name,
                shown(timing(entry, "latency_ms"), ".1f"),
                "n/a" if seconds is None else str(timedelta(seconds=round(seconds))),
                shown(timing(entry, "peak_memory_gb"), ".2f"),
                shown(parameters, ","),
                hardware(entry),
            ]
        )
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


def _gap(board: Board, entry: Entry, measure: Measure) -> Interval | None:
    own, reference = entry.measured(measure), board.reference.measured(measure)
    return own.gap_to(reference) if own and reference and entry is not board.reference else None


def _mask_ap(results: dict[str, Any], subset: str | None) -> float | None:
    scores = results["mask"]
    return scores and (scores["subsets"][subset] if subset else scores)["mAP"]


def _over_seeds(entry: Entry, value: Callable[[dict[str, Any]], float | None]) -> float | None:
    return mean(value(run.results) for run in entry.runs)


def _span(interval: Interval | None, form: str = ".3f") -> str:
    return "n/a" if interval is None else f"{interval.low:{form}} to {interval.high:{form}}"
