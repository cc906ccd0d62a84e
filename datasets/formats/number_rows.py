"""Millions of text rows of numbers, parsed on all cores. Only odd lines come back to Python."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numba import get_num_threads, prange
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.lib.stride_tricks import as_strided

from bench.files.dialects import is_number
from bench.geometry.dispatch import inlined, kernel, parallel_kernel

OddLine = Callable[[int, str], Sequence[float] | None]
"""Takes a line's number and text. Returns its row, or None to drop it, or raises."""

_NEWLINE, _RETURN, _SPACE, _TAB, _PLUS, _MINUS, _ZERO, _E = b"\n\r \t+-0e"
_POWERS = 10.0 ** np.arange(128)
_SIGNED_POWERS = np.append(_POWERS[:8], -_POWERS[:8])
_EACH_BYTE = 0x0101010101010101
_ROW, _BLANK, _ODD = range(3)


def mapped_bytes(path: Path) -> np.ndarray:
    return np.asarray(np.memmap(path, mode="c")) if path.stat().st_size else np.zeros(0, np.uint8)


def parse_rows(
    text: np.ndarray,
    columns: int,
    odd_line: OddLine,
    separator: str = " ",
    decimal: str = ".",
    first_line: int = 1,
) -> np.ndarray:
    """The (N, columns) float64 rows in the bytes `text`. Blank lines are skipped.

    With a space as the separator, any run of spaces and tabs separates.
    """
    if not len(text):
        return np.zeros((0, columns))
    if text[-1] != _NEWLINE:
        text = np.append(text, np.uint8(_NEWLINE))
    cuts = _cuts(text, get_num_threads() * 4)
    firsts = np.append(0, np.cumsum(_count_lines(text, cuts)))
    rows, kinds = np.empty((firsts[-1], columns)), np.empty(firsts[-1], np.uint8)
    # Where commas do both jobs, decimal commas are in quotes, which make a line odd.
    mark = "." if decimal == separator else decimal
    _parse(text, cuts, firsts, ord(separator), ord(mark), rows, kinds)
    if not kinds.any():
        return rows
    if len(odd := np.flatnonzero(kinds == _ODD)):
        starts = np.append(0, np.flatnonzero(text == _NEWLINE) + 1)
        for k in odd.tolist():
            line = text[starts[k] : starts[k + 1]].tobytes().decode(errors="replace").rstrip("\r\n")
            if (row := odd_line(first_line + k, line)) is not None:
                rows[k], kinds[k] = row, _ROW
    return rows[kinds == _ROW]


def parse_numbers(text: np.ndarray, columns: int, first_line: int) -> np.ndarray:
    """`parse_rows` for a format with a specification: spaces, decimal points and nothing else."""

    def odd_line(number: int, line: str) -> list[float]:
        fields = line.split()
        if len(fields) != columns or "," in line or not all(map(is_number, fields)):
            raise ValueError(f"line {number}: expected {columns} numbers, found {line[:80]!r}")
        return list(map(float, fields))

    return parse_rows(text, columns, odd_line, first_line=first_line)


@kernel
def _cuts(text: np.ndarray, pieces: int) -> np.ndarray:
    cuts = np.zeros(pieces + 1, np.int64)
    for k in range(1, pieces + 1):
        cut = max(len(text) * k // pieces, cuts[k - 1], 1)
        while text[cut - 1] != _NEWLINE:
            cut += 1
        cuts[k] = cut
    return cuts


@parallel_kernel
def _count_lines(text: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(cuts) - 1, np.int64)
    for k in prange(len(counts)):
        piece, count = text[cuts[k] : cuts[k + 1]], np.int32(0)
        for i in range(len(piece)):
            count = np.int32(count + np.int32(piece[i] == _NEWLINE))
        counts[k] = count
    return counts


@parallel_kernel
def _parse(
    text: np.ndarray,
    cuts: np.ndarray,
    firsts: np.ndarray,
    separator: int,
    decimal: int,
    rows: np.ndarray,
    kinds: np.ndarray,
) -> None:
    for k in prange(len(cuts) - 1):
        lines = slice(firsts[k], firsts[k + 1])
        _parse_lines(text[cuts[k] : cuts[k + 1]], separator, decimal, rows[lines], kinds[lines])


@kernel
def _parse_lines(
    text: np.ndarray, separator: int, decimal: int, rows: np.ndarray, kinds: np.ndarray
) -> None:
    at, last = 0, rows.shape[1] - 1
    # The eight bytes from each place on, as one integer.
    words = as_strided(text[: len(text) // 8 * 8].view(np.uint64), (max(len(text) - 8, 0),), (1,))
    for line in range(len(rows)):
        at = _after_blanks(text, at, separator)
        kind = _BLANK if _byte(text, at) == _NEWLINE else _ROW
        for column in range(last + 1 if kind == _ROW else 0):
            value, end, valid = _short_number(words, at, decimal)
            if not valid:
                value, end, valid = _number(text, at, decimal)
            rows[line, column] = value
            if (
                valid
                and column < last
                and _byte(text, end) == separator
                and _byte(text, end + 1) > _SPACE
            ):
                at = end + 1
                continue
            at = _after_blanks(text, end, separator)
            if column == last:
                valid &= _byte(text, at) == _NEWLINE
            elif separator == _SPACE:
                valid &= at > end
            elif _byte(text, at) == separator:
                at = _after_blanks(text, at + 1, separator)
            else:
                valid = False
            if not valid:
                kind = _ODD
                break
        while _byte(text, at) != _NEWLINE:
            at += 1
        kinds[line], at = kind, at + 1


@inlined
def _byte(text: np.ndarray, at: int) -> int:
    # An unsigned index spares Numba the check for negative ones.
    return int(text[np.uint64(at)])


@inlined
def _after_blanks(text: np.ndarray, at: int, separator: int) -> int:
    byte = _byte(text, at)
    while byte <= _SPACE and (byte in (_SPACE, _RETURN) or (byte == _TAB and separator != _TAB)):
        at += 1
        byte = _byte(text, at)
    return at


@inlined
def _digits(text: np.ndarray, at: int, value: int) -> tuple[int, int]:
    digit = _byte(text, at) - _ZERO
    while 0 <= digit <= 9:
        value, at = value * 10 + digit, at + 1
        digit = _byte(text, at) - _ZERO
    return value, at


@inlined
def _short_number(words: np.ndarray, at: int, decimal: int) -> tuple[float, int, bool]:
    """Like `_number` for up to seven characters, with no branch on their count or their sign."""
    if at >= len(words):
        return 0.0, at, False
    word = np.int64(words[np.uint64(at)])
    digits, marks = word ^ _EACH_BYTE * _ZERO, word ^ _EACH_BYTE * decimal
    # In these masks, the lowest bit of each byte says something of that character.
    others = (digits | digits + _EACH_BYTE * 0x76) >> 7 & _EACH_BYTE
    not_points = (marks | marks + _EACH_BYTE * 0x7F) >> 7 & _EACH_BYTE
    stops = others & not_points & ~1
    end = trailing_zeros(stops) & 63
    negative = word & 0xFF == _MINUS
    points = others & (1 << end) - 1 & ~np.int64(negative)
    point = trailing_zeros(points | 1 << end)
    length, whole = end - 8 * (points != 0), (1 << point) - 1
    digits &= ~(0xFF * negative)
    value = (digits & whole | digits >> 8 & ~whole) << (64 - length & 63)
    value = (value * 10 + (value >> 8)) & 0x00FF00FF00FF00FF
    value = (value * 100 + (value >> 16)) & 0x0000FFFF0000FFFF
    value = (value * 10_000 + (value >> 32)) & 0xFFFFFFFF
    size = value / _SIGNED_POWERS[(length - point) >> 3 & 7 | 8 * negative]
    one_point = (points & points - 1 == 0) & (points & not_points == 0)
    valid = (stops != 0) & one_point & (length > 8 * negative) & (word >> end & 0xFF | 32 != _E)
    return size, at + (end >> 3), valid


@inlined
def _number(text: np.ndarray, at: int, decimal: int) -> tuple[float, int, bool]:
    """The value, where it ends, and whether it was a number that needs no slower parser.

    Up to 15 digits it is the nearest float64, and up to 19 within two units in the last place.
    """
    sign = _byte(text, at)
    start = at + ((sign == _MINUS) | (sign == _PLUS))
    value, end = _digits(text, start, 0)
    count, power = end - start, 0
    if _byte(text, end) == decimal:
        start = end + 1
        value, end = _digits(text, start, value)
        count, power = count + end - start, start - end
    valid = 0 < count <= 19
    if _byte(text, end) | 32 == _E:
        exponent_sign = _byte(text, end + 1)
        start = end + 1 + ((exponent_sign == _MINUS) | (exponent_sign == _PLUS))
        exponent, end = _digits(text, start, 0)
        valid &= 0 < end - start <= 2
        power += -exponent if exponent_sign == _MINUS else exponent
    if not valid:
        return 0.0, end, False
    size = np.float64(np.uint64(value))
    size = size / _POWERS[-power] if power < 0 else size * _POWERS[power]
    return -size if sign == _MINUS else size, end, True
