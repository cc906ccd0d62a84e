"""Rows of numbers in text, parsed by pandas. It is slow to import, so it is loaded late."""

import csv
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TextIO

import numpy as np

from bench.files.dialects import Dialect, is_number

OddLine = Callable[[int, str], Sequence[float] | None]
"""Takes a line's number and text. Returns its row, or None to drop it, or raises."""

_SPACES = Dialect(" ")
_BLOCK_CHARACTERS = 2**19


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


def _numbers_or_nan(text: str, columns: int, dialect: Dialect) -> np.ndarray:
    """Parses a row from each line. All are NaN if pandas refuses one, as it does not say which."""
    import pandas as pd

    # A first row of zeros fixes the width, and keeps a column of True and False from being numbers.
    zeros, count = dialect.separator.join("0" * columns), text.count("\n") + 1
    with suppress(ValueError):
        rows = pd.read_csv(
            io.BytesIO(f"{zeros}\n{text}\n".encode()),
            sep=r"\s+" if dialect.separator == " " else dialect.separator,
            decimal=dialect.decimal,
            header=None,
            dtype=float,
            # Formats with spaces have no quotes, so there a quote is damage.
            quoting=csv.QUOTE_NONE if dialect == _SPACES else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        ).to_numpy(copy=True)[1:]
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
