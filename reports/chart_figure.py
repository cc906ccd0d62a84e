"""A comparison's charts as a PNG or a PDF, at the size of a paper's page."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.metrics.box_ap import THRESHOLDS
from bench.metrics.diagnosis import RECALLS
from bench.reports.by_class import class_aps, even_parts
from bench.reports.charts import method_charts
from bench.reports.comparison import Board, Measure
from bench.reports.figures import (
    COLUMN_INCHES,
    SLANT,
    TEXT_INCHES,
    add_legend,
    drawing,
    wrapped,
)
from bench.reports.leaderboard import preamble
from bench.reports.pages import PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type Chart = Callable[[Axes], None]
type Colours = dict[str, str]
"""By the name of each method."""

_ROW_INCHES = 2.0
_MOST_CLASSES = 25
_CLASS_LETTERS = 24
_NARROW_LETTERS, _WIDE_LETTERS = 30, 100
"""What fits side by side below a chart of a third of the page's width, and of all of it."""


def write_charts(path: Path, boards: Sequence[Board]) -> None:
    """Writes a sheet of all charts. A PDF then has each again on a page of its own."""
    names = dict.fromkeys(entry.name for board in boards for entry in board.entries)
    colours = {name: PALETTE[k % len(PALETTE)] for k, name in enumerate(names)}
    grids = [_charts(board, colours) for board in boards]
    with drawing(path) as new_page:
        heights = [len(rows) * _ROW_INCHES + 0.3 for rows in grids]
        sheet = new_page(TEXT_INCHES, sum(heights))
        parts = sheet.subfigures(len(boards), squeeze=False, height_ratios=heights)
        for board, rows, part in zip(boards, grids, parts.flat, strict=True):
            title = wrapped(f"{board.title}. {preamble(board)}", TEXT_INCHES * 0.8)
            part.suptitle(title.removesuffix("."))
            for row, strip in zip(rows, part.subfigures(len(rows)), strict=True):
                for k, chart in enumerate(row, 1):
                    chart(strip.add_subplot(1, len(row), k))
        _name_methods(sheet, colours)
        if path.suffix.lower() != ".pdf":
            return
        for board, rows in zip(boards, grids, strict=True):
            for chart, alone in ((chart, len(row) == 1) for row in rows for chart in row):
                page = new_page(TEXT_INCHES if alone else COLUMN_INCHES, _ROW_INCHES + 0.2)
                chart(page.add_subplot())
                _name_methods(page, {entry.name: colours[entry.name] for entry in board.entries})


def _charts(board: Board, all_colours: Colours) -> list[list[Chart]]:
    """Returns the board's charts, row by row."""
    methods = [method_charts(entry) for entry in board.entries]
    colours = [all_colours[entry.name] for entry in board.entries]

    def bars(title: str, unit: str, key: str) -> Chart:
        groups = {name: [each[key][name] for each in methods] for name in methods[0][key]}
        return partial(_bars, title, unit, groups, colours)

    rows: list[list[Chart]] = [
        [
            partial(_accuracy, board, colours),
            *(partial(_precision, str(iou), methods, colours) for iou in THRESHOLDS.values()),
        ],
        [
            bars("Errors at IoU 0.25", "mAP lost (%)", "errors"),
            bars("Object size", "mAP@0.25 (%)", "sizes"),
        ],
    ]
    if any(each["costs"]["latency_ms"] for each in methods):
        rows[1].append(partial(_latency, methods, colours))
    for suffix, threshold in THRESHOLDS.items():
        scored = [each for each in class_aps(board, suffix).items() if None not in each[1]]
        title = f"AP@{threshold} by class"
        for part in even_parts(scored, _MOST_CLASSES):
            rows.append([partial(_bars, title, "AP (%)", dict(part), colours, wide=True)])
    return rows


def _accuracy(board: Board, colours: Sequence[str], axes: Axes) -> None:
    measures = [Measure(suffix) for suffix in THRESHOLDS]
    scores = [[entry.measured(measure) for entry in board.entries] for measure in measures]
    means = {
        str(measure): [float(each.values.mean()) if each else None for each in row]
        for measure, row in zip(measures, scores, strict=True)
    }
    _bars("Accuracy, 95% intervals", "mAP (%)", means, colours, axes)
    for group, row in enumerate(scores):
        for offset, measured in zip(_offsets(len(row)), row, strict=True):
            if interval := measured and measured.interval():
                axes.vlines(group + offset, 100 * interval.low, 100 * interval.high, "k", lw=0.8)
    axes.set_ylim(0, min(100, 1.05 * max(axes.dataLim.y1, 1)))


def _precision(
    threshold: str, methods: Sequence[dict[str, Any]], colours: Sequence[str], axes: Axes
) -> None:
    for method, colour in zip(methods, colours, strict=True):
        mean_curve = np.array(method["curves"][threshold][0], float)
        axes.plot(100 * RECALLS, 100 * mean_curve, color=colour, lw=1.1)
    axes.set(xlim=(0, 100), ylim=(0, 101), xlabel="recall (%)")
    _finish(axes, f"Precision–recall at IoU {threshold}", "precision (%)")


def _latency(methods: Sequence[dict[str, Any]], colours: Sequence[str], axes: Axes) -> None:
    for method, colour in zip(methods, colours, strict=True):
        if (latency := method["costs"]["latency_ms"]) and method["mean"] is not None:
            axes.plot(latency, 100 * method["mean"], "o", color=colour, ms=4)
            if method["interval"]:
                low, high = method["interval"]
                axes.vlines(latency, 100 * low, 100 * high, colour, lw=0.8)
    mixed = len({each["costs"]["hardware"] for each in methods} - {""}) > 1
    axes.set_xlabel("latency (ms)" + ", on different hardware" * mixed)
    axes.set_xlim(0, 1.1 * max(each["costs"]["latency_ms"] or 0 for each in methods))
    _finish(axes, "Accuracy and latency", "mAP@0.25 (%)")


def _bars(
    title: str,
    unit: str,
    groups: dict[str, list[float | None]],
    colours: Sequence[str],
    axes: Axes,
    wide: bool = False,
) -> None:
    places, heights = np.arange(len(groups)), 100 * np.array(list(groups.values()), float)
    for offset, own, colour in zip(_offsets(len(colours)), heights.T, colours, strict=True):
        axes.bar(places + offset, own, 0.8 / len(colours), color=colour)
    names = [
        name if len(name) <= _CLASS_LETTERS else name[: _CLASS_LETTERS - 1] + "…" for name in groups
    ]
    slanted = len(names) * max(map(len, names)) > (_WIDE_LETTERS if wide else _NARROW_LETTERS)
    axes.set_xticks(places, names, **(SLANT if slanted else {}))
    axes.set(xlim=(-0.6, len(groups) - 0.4), ylim=(0, 100 if wide else None))
    _finish(axes, title, unit)


def _offsets(methods: int) -> np.ndarray:
    """Returns where each method's bar stands, from the middle of its group."""
    return 0.8 * ((np.arange(methods) + 0.5) / methods - 0.5)


def _finish(axes: Axes, title: str, unit: str) -> None:
    axes.set_title(title, fontsize="medium", fontweight="bold")
    axes.set(ylabel=unit, axisbelow=True)
    axes.grid(axis="y", color="0.9", lw=0.5)
    axes.spines[["top", "right"]].set_visible(False)


def _name_methods(figure: Figure, colours: Colours) -> None:
    from matplotlib.patches import Patch

    add_legend(figure, {name: Patch(color=colour) for name, colour in colours.items()})
