"""Boxes in a CSV file, one a row, as programs and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import UserError
from bench.files import read_text, reading, write_text
from bench.files.dialects import (
    Dialect,
    check_thousands,
    csv_text,
    from_text,
    is_number,
    units_in,
    without_units,
)
from bench.files.names import folded
from bench.geometry.coordinates import METRES, Coordinates, parse_units
from bench.metrics.formats.named_boxes import CENTRE_AND_SIZES, BoxFile, NamedBoxes

_BOX = "cx", "cy", "cz", "dx", "dy", "dz"
_REQUIRED = "scan", "label", *_BOX
_IN_ORDER = *_REQUIRED, "yaw", "score"
_ALIASES = {
    **dict.fromkeys(("scene", "file", "filename"), "scan"),
    **dict.fromkeys(("class", "category"), "label"),
    **dict.fromkeys(("yaw_deg", "yaw_degrees"), "degrees"),
    **dict.fromkeys(("yaw_rad", "yaw_radians"), "yaw"),
    **dict(zip(("x", "y", "z", "length", "width", "height"), _BOX, strict=True)),
    **{f"{word}_{axis}": f"c{axis}" for word in ("centre", "center") for axis in "xyz"},
    **{f"size_{axis}": f"d{axis}" for axis in "xyz"},
    "confidence": "score",
}
_MATRIX = [f"rotation_{row}{column}" for row in "123" for column in "123"]
_KNOWN = {*_IN_ORDER, "degrees", "units", "up", *_MATRIX}
_WHOLE = {"units": "m", "up": "z"}
_TURNS = re.compile("yaw|rot|angle|head|orient|theta|azim|bearing|^(r[xyz]|q[wxyz]|phi|psi)$")
_NO_NAME = re.compile(r"# .*|[-=`]{3,}")
_UNCERTAINTY = "_uncertainty"
_FULL_TURN = 2 * math.pi + 0.01
_SAMPLED = 200


def write_table(file: BoxFile) -> None:
    """A scan without boxes gets a row with only its name."""
    scored = any(scene.scores is not None for scene in file.scenes.values())
    kinds = dict.fromkeys(name for scene in file.scenes.values() for name in scene.uncertainty)
    header = [*_IN_ORDER[: 9 + scored], *(name + _UNCERTAINTY for name in kinds), "units", "up"]
    storeyed = any(scene.storeys is not None for scene in file.scenes.values())
    turned = any(file.coordinates_of(id).rotation for id in file.scenes)
    rows: list[Sequence[object]] = [header + ["storey"] * storeyed + _MATRIX * turned]
    for id, scene in file.scenes.items():
        own = file.coordinates_of(id)
        matrix = np.ravel(own.rotation).tolist() if own.rotation else [""] * len(_MATRIX) * turned
        frame = own.units, "" if own.rotation else own.up
        extras = [scene.scores] * scored + [scene.uncertainty.get(name) for name in kinds]
        for k, (name, box) in enumerate(zip(scene.names, scene.boxes.tolist(), strict=True)):
            more = ["" if values is None else float(values[k]) for values in extras]
            yaw = box[6] if abs(box[6]) <= _FULL_TURN else box[6] % math.tau
            storey = [1 if scene.storeys is None else int(scene.storeys[k])] * storeyed
            rows.append([id, name, *box[:6], yaw, *more, *frame, *storey, *matrix])
        if not scene.names:
            rows.append([id, *[""] * (len(header) - 3), *frame, *[""] * storeyed, *matrix])
    write_text(file.path, csv_text(rows))


def read_table(path: Path) -> BoxFile:
    lines = read_text(path).split("\n")
    with reading(path):
        dialect = _dialect(lines)
        rows = [(number, fields) for number, fields in dialect.rows(lines) if _is_row(fields)]
    # Words below the table, without a separator, are a footer and not a scan without boxes.
    while rows and len(rows[-1][1]) == 1 and " " in rows[-1][1][0]:
        rows.pop()
    columns, start = _columns(path, [fields for _, fields in rows])
    scenes: dict[str, tuple[list[str], list[list[float]]]] = {}
    spellings: dict[str, str] = {}
    stated: dict[str, dict[str, set[Any]]] = {}
    titled: set[str] = set()
    places = [columns.index(name) for name in _BOX]
    if start:
        titles = "".join(rows[start - 1][1][k] for k in places if k < len(rows[start - 1][1]))
        titled = set(units_in(titles)) & set(METRES)
    with reading(path):
        check_thousands([row[k] for _, row in rows[start:] for k in places if k < len(row)])
    for number, fields in rows[start:]:
        row = dict.fromkeys(columns, "") | dict(zip(columns, fields, strict=False))
        try:
            if any(fields[len(columns) :]) or 1 < len(fields) < len(columns):
                raise ValueError(f"it has {len(fields)} columns, not {len(columns)}")
            if not (scan := from_text(row["scan"])):
                raise ValueError("it names no scan")
            scan = spellings.setdefault(folded(scan), scan)
            names, values = scenes.setdefault(scan, ([], []))
            for key, value in _frame(row, dialect).items():
                stated.setdefault(scan, {}).setdefault(key, set()).add(value)
            if any(row[name] for name in _REQUIRED[1:]):
                values.append(_numbers(row, dialect))
                names.append(from_text(row["label"]))
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}.") from None
    usual, frames = _frames(path, stated, titled, scenes)
    named = {}
    for id, (names, values) in scenes.items():
        numbers = np.array(values).reshape(-1, 8)
        scores = numbers[:, 7] if "score" in columns else None
        named[id] = NamedBoxes(numbers[:, :7], names, scores, coordinates=frames.get(id))
    return BoxFile(path, named, None, usual.get("units"), usual.get("up"))


def _frame(row: dict[str, str], dialect: Dialect) -> dict[str, Any]:
    """The fields of `Coordinates` that a row states."""
    frame: dict[str, Any] = {}
    if units := row.get("units"):
        frame["units"] = parse_units(dialect.number(units) if is_number(units) else units)
    if up := row.get("up"):
        frame["up"] = Coordinates(up=up.lower()).up
    if any(map(row.get, _MATRIX)):
        frame["rotation"] = tuple(dialect.number(row.get(name) or "nan") for name in _MATRIX)
    return frame


def _frames(
    path: Path, stated: dict[str, dict[str, set[Any]]], titled: set[str], ids: Iterable[str]
) -> tuple[dict[str, Any], dict[str, Coordinates]]:
    """What the whole file states, and the frame of each scan that departs from that."""
    seen = {key: set().union(*(own.get(key, ()) for own in stated.values())) for key in _WHOLE}
    seen["units"] |= titled
    if titled and len(seen["units"]) > 1:
        raise UserError(f"{path} gives several values for `units`. Use one in each file.")
    usual = {key: values.copy().pop() for key, values in seen.items() if len(values) == 1}
    mixed = [key for key, values in seen.items() if len(values) > 1]
    frames = {}
    for id in ids:
        own = stated.get(id, {})
        needed = [key for key in mixed if key != "up" or "rotation" not in own]
        if unclear := [key for key in (*needed, *own) if len(own.get(key, ())) != 1]:
            raise UserError(
                f"{path} gives several values for `{unclear[0]}`, and {id!r} needs just one."
            )
        if mixed or "rotation" in own:
            with reading(path):
                frames[id] = Coordinates(**usual | {key: own[key].pop() for key in own})
    return {key: _WHOLE[key] for key in mixed} | usual, frames


def _is_row(fields: Sequence[str]) -> bool:
    """A comment, a rule or a code fence would pass for the name of a scan without boxes."""
    return any(fields[1:]) or (any(fields) and not _NO_NAME.fullmatch(fields[0]))


def _dialect(lines: Sequence[str]) -> Dialect:
    """A header shows the separator even where scans have no boxes, and so no numbers."""
    # Spaces come last, because they may also follow each of the others.
    for line, separator in product(lines[:_SAMPLED], ";\t, "):
        split = Dialect(separator).split
        if set(_REQUIRED) <= set(map(_meaning, split(line))):
            boxes = (each for each in lines if sum(map(is_number, split(each))) >= len(_BOX))
            return Dialect.of(list(islice(boxes, _SAMPLED)), separator)
    return Dialect.of(lines)


def _columns(path: Path, rows: Sequence[Sequence[str]]) -> tuple[list[str], int]:
    """What each column holds, and where the boxes start. Titles may come before a header."""
    numeric = (k for k, fields in enumerate(rows) if sum(map(is_number, fields)) >= len(_BOX))
    start = next(numeric, len(rows))
    header = None
    for k, fields in enumerate(rows[:start]):
        if sum(map(bool, fields)) >= len(_REQUIRED) and (header is None or "scan" not in header[0]):
            header = list(map(_meaning, fields)), k + 1
    expected = (
        f"Name them {', '.join(_REQUIRED)}, and optionally yaw (radians) or yaw_degrees, and score."
    )
    if header is None:
        width = len(rows[start]) if start < len(rows) else 0
        if not len(_REQUIRED) <= width <= len(_IN_ORDER):
            raise UserError(f"{path} has no header, and no row of 8 to 10 columns. {expected}")
        return list(_IN_ORDER[:width]), start
    columns = header[0]
    # An angle in a column that we do not know must not be silently read as 0.
    others = [name for name in columns if name not in _KNOWN and not name.endswith(_UNCERTAINTY)]
    unclear = list(filter(_TURNS.search, others))
    unclear += [name for name in _KNOWN if columns.count(name) > 1]
    unclear += ["yaw"] if "yaw" in columns and "degrees" in columns else []
    if problem := [name for name in _REQUIRED if name not in columns] or unclear:
        cause = "an unclear or repeated" if problem is unclear else "no"
        raise UserError(f"{path} has {cause} column {problem[0]!r}. {expected}")
    return header


def _meaning(title: str) -> str:
    word = re.sub(r"\W+", "_", folded(without_units(title))).strip("_")
    in_degrees = "°" in title or {"deg", "degree", "degrees"} & set(units_in(title))
    return "degrees" if word == "yaw" and in_degrees else _ALIASES.get(word, word)


def _numbers(row: dict[str, str], dialect: Dialect) -> list[float]:
    """The box, then the score."""
    for name in "label", *_BOX, "score":
        if row.get(name) == "":
            raise ValueError(f"its {name} is empty")
    box = [dialect.number(row[name]) for name in _BOX]
    yaw, degrees, score = (
        dialect.number(row[name]) if row.get(name) else 0.0 for name in ("yaw", "degrees", "score")
    )
    if not math.isfinite(sum(box) + yaw + degrees + score):
        raise ValueError("a number is not finite")
    if min(box[3:]) < 0:
        raise ValueError(f"a size is negative. {CENTRE_AND_SIZES}")
    if abs(yaw) > _FULL_TURN:
        raise ValueError(
            f"a yaw of {yaw:g} is not in radians. For degrees, name the column yaw_degrees"
        )
    return [*box, yaw + math.radians(degrees), score]
