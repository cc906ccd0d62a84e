"""Text tables, parsed by pandas. It is slow to import, so only the functions here load it."""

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
    # pandas would let an open quote swallow rows, end a cell at a NUL, and pad short rows unseen.
    ends = " \t" if dialect.separator == " " else dialect.separator
    quoted = re.compile(f'(?<![^{ends}\n]) *"(?:[^"]|"")*+("?)([^{ends}\n]*)|\0')
    for match in quoted.finditer(text):
        if not match[1] or ("\n" in match[0] and match[2]) or "\0" in match[0]:
            number = text.count("\n", 0, match.start()) + 1
            fault = (
                "it has a NUL byte" if "\0" in match[0] else "a quote is not closed in its field"
            )
            raise ValueError(f"line {number}: {fault}. Correct the line")
    rows = quoted.sub("_", text).split("\n")
    widths = [
        len(row.split()) if ends != dialect.separator else row.count(ends) + 1 for row in rows
    ]
    limits.check(len(rows) * (columns := max(*widths, 1)), _MOST_CELLS, "cells")
    number = 1
    table = _parsed(text, columns, dialect, dtype=object, na_filter=False)
    for cells, width in zip(table.tolist(), widths, strict=True):
        yield number, list(map(str.strip, cells[:width]))
        number += 1 + "".join(cells).count("\n")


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
    # Some versions of pandas end a number at a NUL, and all join lines at an open quote.
    with suppress(ValueError):
        if "\0" not in text and len(rows := _parsed(text, columns, dialect, dtype=float)) == count:
            return rows
    return np.full((count, columns), np.nan)


def _plain(columns: int, number: int, line: str) -> list[float]:
    fields = line.split()
    if len(fields) != columns or "," in line or not all(map(is_number, fields)):
        expected = f"{columns} numbers" if columns > 1 else "one number"
        raise ValueError(f"line {number}: expected {expected}, found {line[:80]!r}")
    return list(map(float, fields))
