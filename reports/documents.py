"""A comparison as a Markdown, CSV, LaTeX or HTML file. Names stay text in each."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.errors import UserError
from bench.files import outputs, user_path, write_text
from bench.files.dialects import csv_text
from bench.reports.comparison import Board
from bench.reports.leaderboard import Table, numbers, preamble, tables
from bench.reports.report_page import write_report

COMPARISON = "comparisons"
"""The kind of output that a comparison's file is sealed as."""
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: "{" + mark + "}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def checked_document(path: Path | str) -> Path:
    target, suffixes = user_path(path), [".html", *_TEXTS]
    if target.suffix.lower() not in suffixes:
        raise UserError(f"The output {path} must end in one of {', '.join(suffixes)}.")
    return outputs.checked(target, COMPARISON)


def write_document(path: Path | str, boards: Sequence[Board]) -> None:
    """Writes the comparison in the format that the path's suffix names."""
    with outputs.output(checked_document(path), COMPARISON) as draft:
        if draft.suffix.lower() == ".html":
            write_report(draft, boards)
        else:
            write_text(draft, _TEXTS[draft.suffix.lower()](boards))


def markdown(boards: Sequence[Board]) -> str:
    blocks = []
    for board in boards:
        blocks += [f"## {markdown_text(board.title)}", markdown_text(preamble(board))]
        blocks += [block for table in tables(board) for block in markdown_table(table)]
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


def latex(boards: Sequence[Board]) -> str:
    def text(words: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in " ".join(words.split()))

    lines = [r"% Needs \usepackage{booktabs} and \usepackage{adjustbox}."]
    for board in boards:
        for table in tables(board):
            columns = "".join("r" if k in table.numeric else "l" for k in range(len(table.header)))
            cells = table.header, *table.rows
            header, *rows = (" & ".join(map(text, row)) + r" \\" for row in cells)
            caption = " ".join([f"{table.caption}: {board.title}.", preamble(board), *table.notes])
            lines += ["", r"\begin{table}", r"\centering", rf"\caption{{{text(caption)}}}"]
            lines.append(r"\begin{adjustbox}{max width=\linewidth}")
            lines.append(rf"\begin{{tabular}}{{{columns}}}")
            lines += [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
            lines += [r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def comma_separated(boards: Sequence[Board]) -> str:
    rows = [row for board in boards for row in numbers(board)]
    return csv_text([rows[0].keys(), *(row.values() for row in rows)])


_TEXTS: dict[str, Callable[[Sequence[Board]], str]] = {
    ".md": markdown,
    ".csv": comma_separated,
    ".tex": latex,
}
