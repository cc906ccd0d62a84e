"""S3DIS's rows of `x y z r g b`, some of which are damaged in the downloads."""

import math
import re
from pathlib import Path

import numpy as np

from bench.errors import UserError
from bench.files import reading
from bench.files.tables import read_numbers

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def read_rows(path: Path) -> tuple[np.ndarray, list[str]]:
    """The (N, 6) rows, and a note on each row that was repaired or dropped."""
    notes = []

    def odd_line(number: int, line: str) -> list[float] | None:
        cleaned, damaged = _CONTROL.subn(" ", line)
        place = f"{path}, line {number}"
        try:
            x, y, z, r, g, b = row = list(map(float, cleaned.split()))
        except ValueError:
            if not damaged:
                raise UserError(
                    f"{place}: expected `x y z r g b` with spaces between, found {line[:80]!r}. "
                    "Unzip the file again, or correct the line."
                ) from None
            notes.append(f"{place}: dropped a row with a control byte in a number.")
            return None
        if not math.isfinite(x + y + z + r + g + b):
            notes.append(f"{place}: dropped a row that is not finite.")
            return None
        if damaged:
            notes.append(f"{place}: read a control byte as a space.")
        return row

    with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        return read_numbers(file, 6, odd_line), notes
