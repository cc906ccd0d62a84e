"""PLY files. Libraries round text to its declared type, which ruins survey coordinates."""

import io
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bench import limits
from bench.datasets.formats.raw import RawScan, color_columns, from_named, position_columns
from bench.datasets.formats.splats import are_splats, from_splats
from bench.files.tables import read_numbers
from bench.geometry.dispatch import kernel
from bench.metrics.integers import whole_numbers

_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "float": "f4", "double": "f8",
}  # fmt: skip
_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}
_INDEX_NAMES = "vertex_indices", "vertex_index"
_LONGEST_HEADER = 2**20


@dataclass
class _Element:
    name: str
    count: int
    types: dict[str, np.dtype] = field(default_factory=dict)
    length_sizes: list[int] = field(default_factory=list)
    """For each property, the bytes of its list's length, or 0 if it is no list."""

    @property
    def index_property(self) -> int:
        return next((k for k, name in enumerate(self.types) if name in _INDEX_NAMES), -1)


def read_ply(path: Path) -> RawScan:
    content = np.asarray(np.memmap(path, mode="c"))
    form, elements, start = _header(content[:_LONGEST_HEADER].tobytes())
    vertices = next((each for each in elements if each.name == "vertex"), None)
    if vertices is None or any(vertices.length_sizes):
        raise ValueError("it has no vertices of plain numbers")
    limits.check(vertices.count, limits.POINTS, "points")
    if form == "ascii":
        columns, faces = _read_text(content, start, elements)
    else:
        columns, faces = _read_binary(content, start, elements, form == "binary_big_endian")
    if not len(faces) and are_splats(columns):
        return from_splats(columns)
    return replace(from_named(columns, list(vertices.types)), faces=faces if len(faces) else None)


def _header(head: bytes) -> tuple[str, list[_Element], int]:
    text, end, rest = head.partition(b"end_header")
    lines = [line.split() for line in text.decode("utf-8-sig", "replace").splitlines()]
    form = next((words[1] for words in lines if words[:1] == ["format"]), None)
    if not end or lines[0] != ["ply"] or form not in _ORDERS:
        raise ValueError("it has no PLY header")
    elements = []
    for words in lines:
        if words[:1] == ["element"]:
            elements.append(_Element(words[1], max(int(words[2]), 0)))
        elif words[:1] == ["property"]:
            names = [name for name in words[1:-1] if name != "list"]
            *length, item = (np.dtype(_TYPES.get(name, name)) for name in names)
            elements[-1].types[words[-1]] = np.dtype(_ORDERS[form] + item.str[1:])
            elements[-1].length_sizes.append(length[0].itemsize if length else 0)
    return form, elements, len(text + end) + rest.find(b"\n") + 1


Content = tuple[dict[str, np.ndarray], np.ndarray]


def _read_text(content: np.ndarray, start: int, elements: list[_Element]) -> Content:
    bounds = np.concatenate([[0], np.flatnonzero(content == ord("\n")) + 1, [len(content)]])
    lines = np.flatnonzero((bounds[:-1] >= start) & (np.diff(bounds) > 2))
    columns, faces = {}, []
    for element in elements:
        own, lines = lines[: element.count], lines[element.count :]
        if element.name in ("vertex", "face") and len(own) < element.count:
            raise ValueError(f"it announces {element.count} {element.name} rows but has {len(own)}")
        text = content[bounds[own[0]] : bounds[own[-1] + 1]] if len(own) else content[:0]
        if element.name == "vertex":
            file = io.TextIOWrapper(io.BytesIO(text.data), "utf-8-sig")
            rows = read_numbers(file, len(element.types), first_line=own[0] + 1 if len(own) else 0)
            names = list(element.types)
            columns = dict(zip(names, rows.T, strict=True))
            for k in (position_columns(names) or []) + (color_columns(names) or []):
                if element.types[name := names[k]].kind in "iu":
                    columns[name] = whole_numbers(columns[name], f"the {name} of vertex")
        elif element.name == "face" and (skip := element.index_property) >= 0:
            filled = filter(bytes.strip, text.tobytes().split(b"\n"))
            for number, line in zip(own + 1, filled, strict=False):
                length, *corners = line.split()[skip:]
                if not length.isdigit() or len(corners) < int(length):
                    raise ValueError(f"line {number}: the face is cut short")
                faces += [(corners[0], corners[k - 1], corners[k]) for k in range(2, int(length))]
    triangles = np.array(faces, "S").astype(np.float64).reshape(-1, 3)
    return columns, whole_numbers(triangles, "a corner of triangle")


def _read_binary(
    content: np.ndarray, at: int, elements: list[_Element], big_endian: bool
) -> Content:
    columns, faces = {}, np.zeros((0, 3), np.int64)
    last = max(k for k, each in enumerate(elements) if each.name in ("vertex", "face"))
    for element in elements[: last + 1]:
        row = np.dtype(list(element.types.items()))
        start, at = at, at + element.count * row.itemsize
        if any(element.length_sizes):
            item_sizes = [each.itemsize for each in element.types.values()]
            sizes = np.array([element.length_sizes, item_sizes])
            wanted = element.index_property if element.name == "face" else -1
            at, triangles = _walk_lists(content, start, element.count, sizes, wanted, big_endian)
            faces = triangles if wanted >= 0 else faces
        if at > len(content):
            raise ValueError(f"it ends within its {element.count} {element.name} rows")
        if element.name == "vertex":
            rows = content[start:at].view(row)
            columns = {
                name: rows[name].astype(kind.newbyteorder("="))
                for name, kind in element.types.items()
            }
    return columns, faces


@kernel
def _walk_lists(
    content: np.ndarray, at: int, count: int, sizes: np.ndarray, wanted: int, big_endian: bool
) -> tuple[int, np.ndarray]:
    """Where the rows end, or a place past the file, and the `wanted` property's triangle fans."""

    def whole(place: int, size: int) -> int:
        value = 0
        for k in range(size):
            value = value << 8 | content[place + (k if big_endian else size - 1 - k)]
        return value

    corners = [0][:0]
    for _ in range(count):
        for k in range(sizes.shape[1]):
            length_size, size = sizes[0, k], sizes[1, k]
            if at + length_size > len(content):
                return len(content) + 1, np.zeros((0, 3), np.int64)
            length = whole(at, length_size) & 0xFFFFFFFF if length_size else 1
            first, at = at + length_size, at + length_size + length * size
            for corner in range(2, length if k == wanted and at <= len(content) else 0):
                for place in 0, corner - 1, corner:
                    corners.append(whole(first + place * size, size))
    return at, np.array(corners, np.int64).reshape(-1, 3)
