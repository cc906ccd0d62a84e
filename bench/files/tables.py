"""Text tables, parsed by pandas. It is slow to import, so only the functions here load it."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TextIO

import numpy as np

from bench import limits
from bench.files.dialects import Dialect, is_number

OddLine = Callable[[int, str], Sequence[float] | None]
"""Takes a line's number and text. Returns its row, or None to drop it, or raises."""

_SPACES = Dialect(" ")
_BLOCK_CHARACTERS = 2**19
_MOST_CELLS = 100_000_000


def read_numbers(
    file: TextIO,
    columns: int,
    odd_line: OddLine | None = None,
    dialect: Dialect = _SPACES,
    first_line: int = 1,
) -> np.ndarray:
    """The rest of `file` as (N, columns) float64 rows. Blank lines are skipped.

    `odd_line` decides on each line that pandas does not read as `columns` finite numbers, which
    may include the sound lines around a damaged one. By default, a line must hold only numbers.
    """
    odd_line = odd_line or partial(_plain, columns)
    blocks = [np.zeros((0, columns))]
    while text := file.read(_BLOCK_CHARACTERS) + file.readline():
        rows = _numbers_or_nan(text := text.removesuffix("\n"), columns, dialect)
        if not np.isfinite(rows).all():
            lines, kept = text.split("\n"), np.isfinite(rows).all(1)
            for k in np.flatnonzero(~kept).tolist():
                if lines[k].strip() and (row := odd_line(first_line + k, lines[k])) is not None:
                    rows[k], kept[k] = row, True
            rows = rows[kept]
        blocks.append(rows)
        first_line += text.count("\n") + 1
    return np.concatenate(blocks)


def read_cells(text: str, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and its cells as text, which within quotes may span lines."""
    rows, widths = _rows_and_widths(text, dialect.separator)
    limits.check(len(rows) * (columns := max(*widths, 1)), _MOST_CELLS, "cells")
    # Some versions of pandas overflow a buffer when they pad short rows themselves.
    empty = dialect.separator + '""'
    padded = (row + empty * (columns - width) for row, width in zip(rows, widths, strict=True))
    table = _parsed("\n".join(padded), columns, dialect, dtype=object, na_filter=False)
    number = 1
    for row, width, cells in zip(rows, widths, table.tolist(), strict=True):
        yield number, list(map(str.strip, cells[:width]))
        number += 1 + row.count("\n")


def _rows_and_widths(text: str, separator: str) -> tuple[list[str], list[int]]:
    """Each row's text and its number of cells, which pandas does not tell.

    Refuses an open quote, which would swallow rows, and a NUL, which could cut a cell short.
    """
    if (nul := text.find("\0")) >= 0:
        raise ValueError(f"line {_line_at(text, nul)}: it has a NUL byte. Remove it")

    def blanked(field: re.Match[str]) -> str:
        if not field["closed"] or (field["after"] and "\n" in field[0]):
            raise ValueError(
                f"line {_line_at(text, field.start())}: a quote is not closed where its field "
                "ends. Close or remove it"
            )
        return "_" * len(field[0])

    ends = " \t\n" if separator == " " else separator + "\n"
    lead = "" if separator == " " else " *"
    quoted = f'(?<![^{ends}]){lead}"(?:[^"]|"")*+(?P<closed>"?)(?P<after>[^{ends}]*)'
    rows, widths, start = [], [], 0
    for row in re.sub(quoted, blanked, text).split("\n"):
        rows.append(text[start : start + len(row)])
        cells = re.findall("[^ \t]+", row) if separator == " " else row.split(separator)
        widths.append(len(cells))
        start += len(row) + 1
    return rows, widths


def _line_at(text: str, place: int) -> int:
    return text.count("\n", 0, place) + 1


def _parsed(text: str, columns: int, dialect: Dialect, **options: Any) -> np.ndarray:
    """A row for each line, padded to `columns`. A longer line raises `ValueError`."""
    import pandas as pd

    # A first row of zeros fixes the width, and keeps a column of True and False from being numbers.
    zeros = dialect.separator.join("0" * columns)
    return pd.read_csv(
        io.BytesIO(f"{zeros}\n{text}\n".encode()),
        sep=r"\s+" if dialect.separator == " " else dialect.separator,
        decimal=dialect.decimal,
        header=None,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        **options,
    ).to_numpy(copy=True)[1:]


def _numbers_or_nan(text: str, columns: int, dialect: Dialect) -> np.ndarray:
    """A row for each line. All are NaN if pandas refuses any, since it does not say which."""
    count = text.count("\n") + 1
    # Formats with spaces have no quotes, so there a quote is damage.
    quoting = csv.QUOTE_NONE if dialect == _SPACES else csv.QUOTE_MINIMAL
    with suppress(ValueError):
        rows = _parsed(text, columns, dialect, dtype=float, quoting=quoting)
        # An open quote joins lines, and some versions of pandas end a number at a NUL.
        if len(rows) == count and "\0" not in text:
            return rows
    return np.full((count, columns), np.nan)


def _plain(columns: int, number: int, line: str) -> list[float]:
    fields = line.split()
    if len(fields) != columns or "," in line or not all(map(is_number, fields)):
        expected = f"{columns} numbers" if columns > 1 else "one number"
        raise ValueError(f"line {number}: expected {expected}, found {line[:80]!r}")
    return list(map(float, fields))
