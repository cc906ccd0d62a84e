"""XYZ, PTS, TXT, ASC and CSV scans, in the dialects that programs and spreadsheets write."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.datasets.formats import raw
from bench.datasets.formats.colors import any_colors
from bench.datasets.formats.raw import RawScan
from bench.datasets.formats.units import common_unit
from bench.files.dialects import (
    Dialect,
    bracketed_units,
    check_thousands,
    is_number,
    unit_symbol,
    units_by_column,
    without_units,
)
from bench.files.tables import read_numbers

_HEAD_CHARACTERS = 2**17
_MISSING = "", "na", "n/a", "#n/a", "null", "none"
_UNITS_LINE = re.compile(r"\W*units?(?: *[:=,;\t]| )[\s,;\"]*([^:=,;\t\"]+)[\s,;\"]*", re.I)
_PTS_COLOR = [4, 5, 6]
_REMEDY = "Add a first line that names the columns, such as `id x y z intensity r g b`"


@dataclass
class _Preamble:
    """What comes before the first point."""

    lines: int = 0
    names: list[str] | None = None
    units: str | None = None
    counts: list[int] = field(default_factory=list)
    """Each scan in a PTS file starts with its number of points."""
    skipped: int = 0
    """Leading columns that hold pandas's index."""


def read_text_scan(path: Path) -> RawScan:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (file.read(_HEAD_CHARACTERS) + file.readline(_HEAD_CHARACTERS)).split("\n")
    dialect = Dialect.of(lines)
    before = _preamble(lines, dialect)
    sample = [dialect.split(line)[before.skipped :] for line in lines[before.lines :][:200]]
    position, color = [0, 1, 2], None
    width = len(_trimmed(sample[0])) + before.skipped
    wanted = list(range(before.skipped, width))
    if before.names:
        position, color = raw.position_columns(before.names) or [], raw.color_columns(before.names)
        wanted = position + (color or [])
        # Between spaces, a name of two words looks like two columns.
        width = max(width, max(wanted) + 1) if dialect.separator == " " else len(before.names)
    check_thousands([row[k] for row in sample for k in position if k < len(row)])
    rows = _rows(path, width, wanted, dialect, before)[:, before.skipped :]

    if not before.names:
        raw.check_first_column(rows, _REMEDY)
        is_pts = path.suffix.lower() == ".pts" and width == 7
        color = _PTS_COLOR if is_pts else raw.unnamed_color_columns(rows, _REMEDY)
    if not color:
        puzzling = not before.names and rows.shape[1] >= 6
        notes = ("no three of its columns are a colour",) * puzzling
        return RawScan(rows[:, position], None, None, notes, before.units)
    colors = rows[:, color]
    # Written as whole numbers, even a colour of at most 1 has eight bits.
    if all(sample[0][k].isdigit() for k in color):
        colors = raw.as_integers_if_whole(colors)
    return RawScan(rows[:, position], any_colors(colors), units=before.units)


def _rows(
    path: Path, width: int, wanted: list[int], dialect: Dialect, before: _Preamble
) -> np.ndarray:
    """The (N, width) rows after the preamble. Only the `wanted` columns need to hold numbers."""

    def odd_line(number: int, line: str) -> list[float] | None:
        fields = dialect.split(line)
        if not any(fields) or _is_comment(line):
            return None
        if before.counts and (count := _count(fields)) is not None:
            before.counts.append(count)
            return None
        try:
            if not len(_trimmed(fields)) <= width <= len(fields):
                raise ValueError(f"it has {len(fields)} columns, not {width}")
            return [
                dialect.number(each) if k in wanted and each.lower() not in _MISSING else np.nan
                for k, each in enumerate(fields[:width])
            ]
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None

    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for _ in range(before.lines):
            file.readline()
        rows = read_numbers(file, width, odd_line, dialect, before.lines + 1)
    if before.counts and sum(before.counts) != len(rows):
        raise ValueError(f"it announces {sum(before.counts)} points but has {len(rows)}")
    return rows


def _preamble(lines: list[str], dialect: Dialect) -> _Preamble:
    found = _Preamble()
    unknown: list[str] = []
    for k, line in enumerate(lines):
        found.lines = k
        fields = _trimmed(dialect.split(line))
        numbers, numbered = sum(map(is_number, fields)), list(filter(None, fields))
        if (count := _count(fields)) is not None:
            found.counts = [count]
        elif k == 0 and numbers > 2 and numbered == list(map(str, range(len(numbered)))):
            # The header that pandas gives columns without names.
            found.skipped = len(fields) - len(numbered)
        elif (
            numbers >= 2
            and not _is_comment(line)
            and (found.names or is_number(fields[0]) or 2 * numbers > len(fields))
        ):
            if len(fields) < 3:
                raise ValueError(f"line {k + 1}: a point needs x, y and z")
            if not found.names and len(unknown) == len(fields) > 3 and dialect.separator != " ":
                raise ValueError(
                    f"its header ({', '.join(unknown)}) must name the columns x, y and z"
                )
            return found
        elif (stated := _UNITS_LINE.fullmatch(line)) and (
            unit := common_unit([unit_symbol(stated[1])])
        ):
            found.units = unit
        elif fields:
            header = bracketed_units(line.lstrip("#/ "))
            unknown = _trimmed(dialect.split(without_units(header)))
            if position := raw.position_columns(unknown):
                found.names, units = unknown, units_by_column(header)
                found.units = common_unit([units.get(unknown[k]) for k in position]) or found.units
    raise ValueError("it has no rows of `x y z`. Save it as UTF-8 text, if it is not")


def _is_comment(line: str) -> bool:
    """Whether it starts with `//` or `#`, other than a spreadsheet's #N/A, #DIV/0! and so on."""
    return re.match(r"\s*(//|#(?!N/A|[A-Z/0]+[!?]))", line) is not None


def _count(fields: list[str]) -> int | None:
    """The number of points, if the line holds only one whole number."""
    return int(fields[0]) if len(_trimmed(fields)) == 1 and fields[0].isdecimal() else None


def _trimmed(fields: list[str]) -> list[str]:
    """Without the empty fields that a spreadsheet leaves at the end."""
    return fields[: max((k + 1 for k, each in enumerate(fields) if each), default=0)]
