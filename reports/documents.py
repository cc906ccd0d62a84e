"""A comparison as a Markdown, CSV, LaTeX, HTML, PNG or PDF file. Names stay text in each."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.files import outputs, write_text
from bench.files.dialects import csv_text
from bench.reports.by_class import class_numbers, class_tables
from bench.reports.chart_figure import write_charts
from bench.reports.comparison import Board
from bench.reports.figures import FIGURE_SUFFIXES
from bench.reports.latex import latex
from bench.reports.leaderboard import Table, numbers, preamble, tables
from bench.reports.report_page import write_report

COMPARISON = "comparisons"
"""The kind of output that a comparison's file is sealed as."""


def checked_document(path: Path | str) -> Path:
    return outputs.checked(path, COMPARISON, [*_PAGES, *_TEXTS])


def write_document(path: Path | str, boards: Sequence[Board]) -> None:
    """Writes the comparison in the format that the path's suffix names."""
    with outputs.output(checked_document(path), COMPARISON) as draft:
        if (suffix := draft.suffix.lower()) in _PAGES:
            _PAGES[suffix](draft, boards)
        else:
            write_text(draft, _TEXTS[suffix](boards))


def markdown(boards: Sequence[Board]) -> str:
    blocks = []
    for board in boards:
        blocks += [f"## {markdown_text(board.title)}", markdown_text(preamble(board))]
        for table in *tables(board), *class_tables(board):
            blocks += markdown_table(table)
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_table(table: Table) -> list[str]:
    """Returns the Markdown blocks of the caption, the table itself and any notes."""
    rule = ["--:" if k in table.numeric else "---" for k in range(len(table.header))]
    header, *rows = (map(markdown_text, row) for row in (table.header, *table.rows))
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return [f"### {markdown_text(table.caption)}", lines, *map(markdown_text, table.notes)]


def markdown_text(words: str) -> str:
    plain = " ".join(words.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", plain)


def comma_separated(boards: Sequence[Board]) -> str:
    rows = [row for board in boards for row in (*numbers(board), *class_numbers(board))]
    columns = dict.fromkeys(key for row in rows for key in row)
    return csv_text([columns, *(map(row.get, columns) for row in rows)])


_PAGES: dict[str, Callable[[Path, Sequence[Board]], None]] = {
    ".html": write_report,
    **dict.fromkeys(FIGURE_SUFFIXES, write_charts),
}
_TEXTS: dict[str, Callable[[Sequence[Board]], str]] = {
    ".md": markdown,
    ".csv": comma_separated,
    ".tex": latex,
}
