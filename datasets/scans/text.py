"""XYZ, PTS, TXT and CSV scans, in the dialects that programs and spreadsheets write."""

import re
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np

from bench.datasets.colors import any_colors
from bench.datasets.number_rows import mapped_bytes, parse_rows
from bench.datasets.scans.raw import RawScan, color_columns, position_columns, unnamed_color_columns
from bench.dialects import Dialect, is_number

_HEAD_BYTES = 2**17
_COMMENTS = "#", "//"
_MISSING = "", "na", "n/a", "#n/a", "null", "none"
_PTS_COLOR = [4, 5, 6]


def read_text_scan(path: Path) -> RawScan:
    text = mapped_bytes(path)
    if text[:3].tobytes() == BOM_UTF8:
        text = text[3:]
    head = text[:_HEAD_BYTES].tobytes()
    if b"\0" in head[:4]:
        raise UnicodeError
    if b"\n" not in head:
        text = np.where(text == ord("\r"), np.uint8(ord("\n")), text)
        head = text[:_HEAD_BYTES].tobytes()
    raw_lines = head.split(b"\n")[: -1 if len(text) > _HEAD_BYTES else None]
    lines = [line.decode(errors="replace").rstrip("\r") for line in raw_lines]
    dialect = Dialect.of(lines)
    start, names, stated = _preamble(lines, dialect)
    width = len(names or _trimmed(dialect.split(lines[start])))
    wanted = (
        range(width)
        if names is None
        else [*(position_columns(names) or ()), *(color_columns(names) or ())]
    )

    def odd_line(number: int, line: str) -> list[float] | None:
        fields = dialect.split(line)
        if not any(fields) or line.lstrip().startswith(_COMMENTS):
            return None
        # Each scan in a PTS file starts with its number of points.
        if stated and (count := _count(fields)) is not None:
            stated.append(count)
            return None
        try:
            if not len(_trimmed(fields)) <= width <= len(fields):
                raise ValueError(f"it has {len(fields)} columns, not {width}")
            return [
                dialect.number(field) if k in wanted and field.lower() not in _MISSING else np.nan
                for k, field in enumerate(fields[:width])
            ]
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None

    body = text[sum(map(len, raw_lines[:start])) + start :]
    rows = parse_rows(body, width, odd_line, dialect.separator, dialect.decimal, start + 1)
    if stated and sum(stated) != len(rows):
        raise ValueError(f"it announces {sum(stated)} points but has {len(rows)}")

    notes: tuple[str, ...] = ()
    if names:
        position, color = position_columns(names), color_columns(names)
    elif path.suffix.lower() == ".pts" and width == 7:
        position, color = [0, 1, 2], _PTS_COLOR
    else:
        remedy = "Add a first line that names the columns, such as `x y z intensity r g b`"
        position, color = [0, 1, 2], unnamed_color_columns(rows, remedy)
        notes = ("no three of its columns are a colour",) if width >= 6 and not color else ()
    if not color:
        return RawScan(rows[:, position], notes=notes)
    first = dialect.split(lines[start])
    colors = rows[:, color]
    # Written as whole numbers, even a colour of at most 1 has eight bits.
    if all(first[k].isdigit() for k in color) and (colors % 1 == 0).all():
        colors = colors.astype(np.int32)
    return RawScan(rows[:, position], any_colors(colors))


def _preamble(lines: list[str], dialect: Dialect) -> tuple[int, list[str] | None, list[int]]:
    """The first row's line, the columns' names if a header gives them, and any point count."""
    names, stated = None, []
    unknown: list[str] = []
    for k, line in enumerate(lines):
        fields = _trimmed(dialect.split(line))
        numbers = sum(map(is_number, fields))
        commented = line.lstrip().startswith(_COMMENTS)
        if (count := _count(fields)) is not None:
            stated = [count]
        elif (
            not commented
            and numbers >= 2
            and (names or is_number(fields[0]) or 2 * numbers > len(fields))
        ):
            if len(fields) < 3:
                raise ValueError(f"line {k + 1}: a point needs x, y and z")
            if not names and len(unknown) == len(fields) > 3 and dialect.separator != " ":
                raise ValueError(
                    f"its header ({', '.join(unknown)}) must name the columns x, y and z"
                )
            return k, names, stated
        elif fields:
            header = _names(line.lstrip("#/ \t"), dialect)
            names, unknown = (header, []) if position_columns(header) else (names, header)
    raise ValueError("it has no rows of `x y z`")


def _names(line: str, dialect: Dialect) -> list[str]:
    """A header's names without their units, as in `X [m]`."""
    return _trimmed(dialect.split(re.sub(r" *[(\[][^)\]]*[)\]]", "", line)))


def _count(fields: list[str]) -> int | None:
    return int(fields[0]) if len(_trimmed(fields)) == 1 and fields[0].isdecimal() else None


def _trimmed(fields: list[str]) -> list[str]:
    """Without the empty fields that a spreadsheet leaves at the end."""
    return fields[: max((k + 1 for k, field in enumerate(fields) if field), default=0)]
