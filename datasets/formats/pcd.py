"""PCL's PCD files. Libraries round text to its declared type, which ruins survey coordinates."""

import io
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np

from bench import limits
from bench.datasets.formats.raw import (
    PACKED_COLORS,
    RawScan,
    color_columns,
    from_named,
    without_blank_pixels,
)
from bench.files.tables import read_numbers
from bench.metrics.integers import whole_numbers

_LONGEST_HEADER = 2**16
_MOST_VALUES = 10_000
"""In one point. PCL's longest descriptors have about 2,000."""
_PADDING = "_"
_TYPES = {"F4", "F8", *(kind + size for kind in "IU" for size in "1248")}

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class _Field:
    name: str
    type: np.dtype
    count: int

    @property
    def size(self) -> int:
        return self.type.itemsize * self.count


def read_pcd(path: Path) -> RawScan:
    """VIEWPOINT is the sensor's pose and, as in PCL, does not move the points."""
    with path.open("rb") as file:
        header, lines = _header(file)
        fields, count = _fields(header), _point_count(header)
        match header["DATA"]:
            case ["ascii"]:
                with io.TextIOWrapper(file, "utf-8") as text:
                    columns = _read_text(text, fields, count, lines + 1)
            case ["binary"]:
                columns = _read_binary(file.read(), fields, count)
            case ["binary_compressed"]:
                columns = _read_compressed(file.read(), fields, count)
            case _:
                raise ValueError("its DATA must be ascii, binary or binary_compressed")
    scan = from_named(columns, list(columns))
    return without_blank_pixels(scan) if _whole(header, "HEIGHT", ["1"])[0] > 1 else scan


def _header(file: BinaryIO) -> tuple[dict[str, list[str]], int]:
    """The words after each key, and the number of lines. The file is left at the first point."""
    header, length = {}, 0
    for number, line in enumerate(file.read(_LONGEST_HEADER).splitlines(keepends=True), 1):
        key, *words = line.decode("utf-8-sig", "replace").lower().split() or [""]
        header[key.upper()], length = words, length + len(line)
        if key == "data":
            file.seek(length)
            return header, number
    raise ValueError("it has no PCD header that ends in a DATA line. Text must be UTF-8")


def _whole(header: dict[str, list[str]], key: str, default: list[str]) -> list[int]:
    words = header.get(key, default)
    if not words or not all(map(str.isdecimal, words)):
        raise ValueError(f"its header needs a {key} line of whole numbers")
    return list(map(int, words))


def _fields(header: dict[str, list[str]]) -> list[_Field]:
    if not (names := header.get("FIELDS")):
        raise ValueError("its header has no FIELDS")
    kinds, sizes = header.get("TYPE", ["f"] * len(names)), header.get("SIZE", ["4"] * len(names))
    counts = _whole(header, "COUNT", ["1"] * len(names))
    if not len(names) == len(kinds) == len(sizes) == len(counts):
        raise ValueError(f"its SIZE, TYPE and COUNT must each list its {len(names)} FIELDS")
    limits.check(sum(counts), _MOST_VALUES, "values for each point")
    fields = []
    for name, kind, size, count in zip(names, kinds, sizes, counts, strict=True):
        if kind.upper() + size not in _TYPES:
            raise ValueError(f"its field {name} has the unknown TYPE {kind.upper()} of SIZE {size}")
        fields.append(_Field(name, np.dtype(f"<{kind}{size}"), count))
    return fields


def _point_count(header: dict[str, list[str]]) -> int:
    width = _whole(header, "WIDTH", header.get("POINTS", []))[0]
    height = _whole(header, "HEIGHT", ["1"])[0]
    count = _whole(header, "POINTS", [str(width * height)])[0]
    limits.check(count, limits.POINTS, "points")
    if count != width * height:
        raise ValueError(f"it announces {count} POINTS, but WIDTH {width} and HEIGHT {height}")
    return count


def _scalars(fields: list[_Field], lengths: list[int]) -> list[tuple[_Field, int]]:
    """The fields of one value, each with its start, if the fields lie in a row of `lengths`."""
    starts = np.cumsum([0, *lengths]).tolist()
    placed = zip(fields, starts, strict=False)
    return [(each, at) for each, at in placed if each.count == 1 and each.name != _PADDING]


def _read_text(file: TextIO, fields: list[_Field], count: int, first_line: int) -> Columns:
    counts = [each.count for each in fields]
    rows = read_numbers(file, sum(counts), first_line=first_line)
    if len(rows) != count:
        raise ValueError(f"it announces {count} points but has {len(rows)}")
    columns, colors = {}, color_columns([each.name for each in fields]) or []
    for field, at in _scalars(fields, counts):
        values = rows[:, at]
        if field.name in PACKED_COLORS:
            values = _packed(values, field)
        elif field.type.kind != "f" and fields.index(field) in colors:
            values = whole_numbers(values, f"the {field.name} of point")
        columns[field.name] = values
    return columns


def _packed(values: np.ndarray, field: _Field) -> np.ndarray:
    """Packed colours with their bits restored. Writers also put integers under TYPE F."""
    if field.type.kind != "f":
        return whole_numbers(values, "the colour of point").astype(np.uint32)
    # A float with a colour's bits is below 1e-37 if alpha is 0, and below -1e38 or NaN if 255.
    values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    if ((values % 1 == 0) & (np.abs(values) < 2**32)).all():
        return values.astype(np.int64).astype(np.uint32)
    return values.clip(np.finfo(np.float32).min, np.finfo(np.float32).max).astype(np.float32)


def _read_binary(content: bytes, fields: list[_Field], count: int) -> Columns:
    sizes = [each.size for each in fields]
    row = max(sum(sizes), 1)
    # PCL may pad the file with zeros, and other writers end it with a line break.
    if len(content) < count * row or content[count * row :].strip(b"\0\r\n"):
        raise ValueError(f"it announces {count} points but has {len(content) / row:.10g}")
    rows = np.frombuffer(content, np.uint8, count * row).reshape(count, row)
    return {
        field.name: rows[:, at : at + field.size].view(field.type)[:, 0]
        for field, at in _scalars(fields, sizes)
    }


def _read_compressed(content: bytes, fields: list[_Field], count: int) -> Columns:
    """Two sizes, then LZF of one field after another."""
    import imagecodecs

    packed, size = struct.unpack_from("<II", content.ljust(8, b"\xff"))
    if len(content) < 8 + packed:
        raise ValueError("its compressed points are cut short")
    if size != count * sum(each.size for each in fields):
        # PCL stores no padding here, whether or not the header lists it.
        fields = [each for each in fields if each.name != _PADDING]
    sizes = [count * each.size for each in fields]
    if size != sum(sizes):
        raise ValueError(f"its {count} points need {sum(sizes)} bytes, but it holds {size}")
    try:
        plain = imagecodecs.lzf_decode(content[8 : 8 + packed], out=size) if size else b""
    except imagecodecs.LzfError as error:
        raise ValueError("its compressed points are damaged") from error
    if len(plain) != size:
        raise ValueError("its compressed points are damaged")
    return {
        field.name: np.frombuffer(plain, field.type, count, at)
        for field, at in _scalars(fields, sizes)
    }
