"""A comparison as LaTeX tables that fit a page of one column or of two."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched

from bench.reports.by_class import even_parts
from bench.reports.comparison import Board
from bench.reports.leaderboard import preamble
from bench.reports.paper_tables import PaperTable, paper_tables

_MOST_COLUMNS = 20
_PAGE_LINES = 44
_UPRIGHT_LETTERS_PER_LINE = 2
_COLUMN_LETTERS = 72
"""A wider table would be shrunk too far in one of two columns, and spans both."""
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_ESCAPED = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: "{" + mark + "}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "±": r"$\pm$",
    "×": r"$\times$",
}
_IN_EVERY_LATEX = re.compile(
    r"[ -~ßæÆøØœŒłŁ°²³µ–]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]"
)
"""Decomposed characters that pdfLaTeX sets without a package, up to Latin Extended-A."""


def latex(boards: Sequence[Board]) -> str:
    lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    labels: Counter[str] = Counter()
    for board in boards:
        data = "{dataset} {split}".format_map(board.protocol)
        for paper in paper_tables(board):
            floats = _floats(paper)
            for k, tabulars in enumerate(floats, 1):
                label = "-".join(re.findall("[a-z0-9]+", f"{data} {paper.label}".lower()))
                labels[label] += 1
                label += f":{labels[label]}" * (labels[label] > 1)
                part = f", part {k} of {len(floats)}" * (len(floats) > 1)
                caption = f"{paper.table.caption} on {data}{part}."
                notes = " ".join([preamble(board), *paper.table.notes])
                lines += ["", *_float(caption, label, tabulars, notes, paper)]
    return "\n".join(lines) + "\n"


def latex_text(words: str) -> str:
    plain = unicodedata.normalize("NFC", " ".join(words.split()))
    # Two hyphens would join to a dash.
    return re.sub("-(?=-)", "-{}", "".join(map(_character, plain)))


def _character(mark: str) -> str:
    if mark in _ESCAPED:
        return _ESCAPED[mark]
    if ord(mark) < 0x180 and _IN_EVERY_LATEX.fullmatch(unicodedata.normalize("NFD", mark)):
        return mark
    code = f"U+{ord(mark):04X}"
    # pdfLaTeX would stop at it. XeLaTeX and LuaLaTeX, which have \Umathcode, take any letter.
    return rf"{{\ifdefined\Umathcode {mark}\else[{code}]\fi}}" if mark.isprintable() else code


def _float(
    caption: str, label: str, tabulars: Sequence[str], notes: str, paper: PaperTable
) -> Iterator[str]:
    kind = "table*" if _is_wide(paper) else "table"
    yield rf"\begin{{{kind}}}[tp]"
    yield r"\centering"
    yield rf"\caption{{{latex_text(caption)}}}"
    yield rf"\label{{tab:{label}}}"
    yield rf"\smallskip\small\setlength{{\tabcolsep}}{{{3 if paper.upright else 5}pt}}"
    yield "\n\\par\\medskip\n".join(tabulars)
    if text := latex_text(notes):
        yield rf"\par\smallskip{{\footnotesize {text}\par}}"
    yield rf"\end{{{kind}}}"


def _floats(paper: PaperTable) -> list[tuple[str, ...]]:
    """Cuts a table into tabulars that fit a page, and groups those that fit one together."""
    table, best = paper.table, paper.best()
    cells = [
        [_cell(text, k in table.numeric, (j, k) in best) for k, text in enumerate(row)]
        for j, row in enumerate(table.rows)
    ]
    heading = 3 + paper.upright * max(map(len, table.header)) // _UPRIGHT_LETTERS_PER_LINE
    heading = min(heading, _PAGE_LINES // 2)
    parts = even_parts(cells, _PAGE_LINES - heading)
    tabulars = [
        _tabular(paper, rows, [0, *columns])
        for columns in even_parts(range(1, len(table.header)), _MOST_COLUMNS)
        for rows in parts
    ]
    return list(batched(tabulars, _PAGE_LINES // (len(parts[0]) + heading), strict=False))


def _cell(text: str, numeric: bool, best: bool) -> str:
    if not numeric:
        return latex_text(text)
    score, _, deviation = text.replace("-", "$-$").partition(" ± ")
    score = rf"\textbf{{{score}}}" if best else score
    return score + rf"{{\scriptsize\,$\pm$\,{deviation}}}" * bool(deviation)


def _tabular(paper: PaperTable, rows: Sequence[Sequence[str]], columns: Sequence[int]) -> str:
    numeric = paper.table.numeric
    header = [
        rf"\rotatebox{{90}}{{{text}}}" if paper.upright and k in numeric else text
        for k, text in enumerate(map(latex_text, paper.table.header))
    ]
    heading, *body = (" & ".join(row[k] for k in columns) + r" \\" for row in (header, *rows))
    sides = "".join("r" if k in numeric else "l" for k in columns)
    lines = [_SHRUNK_TO_FIT + rf"{{\begin{{tabular}}{{{sides}}}", r"\toprule", *_groups(paper)]
    return "\n".join([*lines, heading, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"])


def _groups(paper: PaperTable) -> list[str]:
    if not paper.groups:
        return []
    numeric = paper.table.numeric
    span = len(numeric) // len(paper.groups)
    names = (rf"\multicolumn{{{span}}}{{c}}{{{latex_text(name)}}}" for name in paper.groups)
    rules = (rf"\cmidrule(lr){{{k + 1}-{k + span}}}" for k in numeric[::span])
    return ["& " * numeric.start + " & ".join(names) + r" \\", " ".join(rules)]


def _is_wide(paper: PaperTable) -> bool:
    rows = [*paper.table.rows, *[paper.table.header] * (not paper.upright)]
    return sum(max(map(len, column)) + 1 for column in zip(*rows, strict=True)) > _COLUMN_LETTERS
