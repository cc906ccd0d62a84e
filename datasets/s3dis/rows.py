"""S3DIS's rows of `x y z r g b`, some of which are damaged in the downloads."""

import math
import re
from array import array
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from bench.errors import UserError
from bench.files import read_text, reading

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_COLUMNS = dict.fromkeys("xyzrgb", pa.float64())


def read_rows(path: Path) -> tuple[np.ndarray, list[str]]:
    """The (N, 6) rows, and a note on each row that was repaired or dropped."""
    with reading(path), path.open("rb") as file:
        try:
            table = csv.read_csv(
                file,
                csv.ReadOptions(column_names=list(_COLUMNS)),
                csv.ParseOptions(delimiter=" ", quote_char=False),
                csv.ConvertOptions(column_types=_COLUMNS, null_values=[]),
            )
        except pa.ArrowInvalid:
            return _read_line_by_line(path)
    columns = np.array([column.to_numpy() for column in table.columns])
    if not len(table) or (np.isfinite(columns).all() and _are_colors(columns[3:])):
        return columns.T, []
    return _read_line_by_line(path)


def _are_colors(values: np.ndarray) -> bool:
    return values.min() >= 0 and values.max() <= 255


def _read_line_by_line(path: Path) -> tuple[np.ndarray, list[str]]:
    rows, notes = array("d"), []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        cleaned, damaged = _CONTROL.subn(" ", line)
        try:
            x, y, z, r, g, b = row = list(map(float, cleaned.split()))
        except ValueError:
            if not damaged:
                raise UserError(
                    f"{path}, line {number}: expected `x y z r g b` with spaces between, found "
                    f"{line[:80]!r}. Unzip the file again, or correct the line."
                ) from None
            notes.append(f"{path}, line {number}: dropped a row with a control byte in a number.")
            continue
        if not math.isfinite(x + y + z + r + g + b):
            notes.append(f"{path}, line {number}: dropped a row that is not finite.")
            continue
        if min(r, g, b) < 0 or max(r, g, b) > 255:
            raise UserError(f"{path}, line {number}: colour must be from 0 to 255.")
        if damaged:
            notes.append(f"{path}, line {number}: read a control byte as a space.")
        rows.extend(row)
    return np.array(rows).reshape(-1, 6), notes
