"""Scores and dataset summaries as tables on standard output."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

from bench.metrics.scores import MEASURES
from bench.reports.protocols import describe
from bench.reports.published import published_near

if TYPE_CHECKING:
    from bench.reports import leaderboard
    from bench.reports.comparison import Board
    from bench.reports.inventory import Frame, Inventory
    from bench.results.result import Result

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)

_METHOD_LETTERS = 16
"""The width that a method's column needs in a table by class."""


def show_table(
    header: Sequence[str], *sections: Iterable[Sequence[object]], numeric: range = range(1, 99)
) -> None:
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, collapse_padding=True)
    for k, title in enumerate(header):
        table.add_column(title, justify="right" if k in numeric else "left", overflow="fold")
    for rows in sections:
        for row in rows:
            table.add_row(*map(_cell, row))
        table.add_section()
    Console(markup=False, emoji=False, highlight=False, width=_width()).print(table)


def _width() -> int:
    # A log has no edge to fold at.
    return console.width if console.is_terminal else 240


def show_scores(scores: Mapping[str, Any]) -> None:
    """Prints one table of the `box` and `mask` scores that are given."""
    columns = [(kind, name) for kind in MEASURES if scores.get(kind) for name in MEASURES[kind]]
    first = scores[columns[0][0]]
    classes = [(each, *(scores[k][name][each] for k, name in columns)) for each in first["AP25"]]
    means = [("mean", *(scores[kind]["m" + name] for kind, name in columns))]
    for subset in first.get("subsets", ()):
        values = (scores[kind]["subsets"][subset]["m" + name] for kind, name in columns)
        means.append((f"mean, {subset}", *values))
    show_table(["\nclass", *(f"{kind}\n{name}" for kind, name in columns)], classes, means)
    if any(None in row for row in classes):
        console.print("n/a: the class has no ground truth here, and counts in no mean.")


def show_diagnosis(report: Mapping[str, Any]) -> None:
    """Prints the report of `bench doctor`."""
    checks, facts = report["checks"], report["environment"].items()
    show_table(["this machine", ""], [(k, v or "none") for k, v in facts], numeric=range(0))
    console.print()
    rows = [(c["name"], "ok" if c["ok"] else "FAILED", f"{c['seconds']:.2f}") for c in checks]
    show_table(["check", "result", "seconds"], rows, numeric=range(2, 3))
    console.print()
    failed = [each for each in checks if not each["ok"]]
    for each in failed:
        console.print(f"{each['name']}: {each['fault']}.")
    if not failed:
        console.print(f"All {len(checks)} checks passed on {report['device']}.")
        return
    console.print(f"{len(failed)} of {len(checks)} checks failed on {report['device']}.")
    if report["device"] == "cuda":
        console.print(
            "An operator whose kernel fails runs without it: more slowly, with the same results. "
            "If a method fails, use --device cpu."
        )
    console.print("Attach the output of `bench doctor --json` to a bug report.")


def show_results(result: Result) -> None:
    own, machine = result.content, result.content.environment or {}
    console.print(f"\n{_cell(own.label)}, seed {own.seed}, on {describe(own.protocol)}\n")
    show_scores({"box": own.box, "mask": own.mask})
    if own.imported and own.trained_on == own.protocol["dataset"]:
        _show_published(own.imported.source, own.protocol, own.box)
    seconds = own.timing.train_seconds
    training = "" if seconds is None else f"Trained in {timedelta(seconds=round(seconds))}. "
    console.print(
        f"\n{training}Detects in "
        f"{own.timing.latency_ms:.0f} ms a scene on {machine['gpu'] or machine['cpu']}.\n"
        f"Results are in {result.folder}"
    )


def _show_published(source: str, protocol: Mapping[str, Any], box: Mapping[str, Any]) -> None:
    ours = box.get("subsets", {}).get("five classes", box)
    here = "here", ours["mAP25"], ours["mAP50"]
    for figure, differences in published_near(protocol):
        if figure.method == source:
            console.print()
            show_table(
                ("", "mAP@0.25", "mAP@0.5"), [here, (f"published for {source}", *figure.values)]
            )
            console.print(f"The published figures are from {figure.source}.")
            for key, theirs in differences.items():
                console.print(f"They are for {key} = {theirs}, where this has {protocol.get(key)}.")


def show_boards(boards: Sequence[Board]) -> None:
    from bench.reports.by_class import class_tables
    from bench.reports.leaderboard import preamble, tables

    for board in boards:
        # The long tables come first, so that the ranking stays on the screen.
        by_class = class_tables(board, max(1, _width() // _METHOD_LETTERS - 1))
        show_tables(board.title, [*by_class, *tables(board)], preamble(board))


def show_tables(title: str, tables: Iterable[leaderboard.Table], preamble: str = "") -> None:
    console.print(f"\n{_cell(title)}", style="bold")
    if preamble:
        console.print(_cell(preamble))
    for table in tables:
        console.print(f"\n{_cell(table.caption)}")
        show_table(table.header, table.rows, numeric=table.numeric)
        for note in table.notes:
            console.print(_cell(note), style="dim")


def show_frames(frames: Mapping[str, Frame]) -> None:
    rows = [
        (
            id,
            each.axis,
            f"{each.tilt:.0f}°" + ", levelled" * (each.coordinates.rotation is not None),
            units if isinstance(units := each.coordinates.units, str) else f"{units:g} m",
            len(each.floors) or "1, no floor seen",
            f"{each.room_height:.1f} m",
        )
        for id, each in frames.items()
    ]
    show_table(("scan", "up", "tilt", "unit", "storeys", "room height"), rows, numeric=range(0))


def show_inventory(inventory: Inventory, title: str) -> None:
    def listed(counts: Counter[str]) -> str:
        return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"

    rows = [(*place, own.total(), listed(own)) for place, own in inventory.counts.items()]
    total = [("total", "", inventory.total.total(), listed(inventory.total))] * (len(rows) > 1)
    console.print()
    show_table(("scan", "storey", "count", title), rows, total, numeric=range(1, 3))


def show_dataset(summaries: Mapping[str, Mapping[str, Any]]) -> None:
    for summary in summaries.values():
        points = summary["points"]
        console.print(
            f"{describe(summary['protocol'])}\n"
            f"Points in a scene: {points['min']:,} to {points['max']:,}, median "
            f"{points['median']:,}. Scenes without objects: {summary['empty_scenes']}. "
            f"Unlabelled: {summary['unlabelled_scenes']}.\n"
        )
        rows = [
            (name, each["objects"], " × ".join(f"{side:.2f}" for side in each["median_size"] or ()))
            for name, each in summary["classes"].items()
        ]
        total = [("all", sum(count for _, count, _ in rows), "")]
        show_table(("class", "objects", "median size, m"), rows, total)
        console.print()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    # A name from a file must not steer the terminal.
    text = "n/a" if value is None else str(value)
    return text if text.isprintable() else ascii(text)
