"""How a text table separates its fields and writes its decimals."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.I)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_TENS_OR_HUNDREDS = re.compile(r"-?([2-9]|[1-9]\d)\d")
_UNITS = re.compile(r" *[(\[]([^)\]]*)[)\]]")
_METRE = "met(?:er|re)s?"
_SPELLINGS = {
    "m": f"m|{_METRE}",
    "cm": f"cm|centi{_METRE}",
    "mm": f"mm|milli{_METRE}",
    "km": f"km|kilo{_METRE}",
    "µm": f"[uµμ]m|microns?|micro{_METRE}",
    "in": "in|inch(?:es)?",
    "ft": r"(?:(?:u\.?s\.?|int(?:l|ernational)?\.?)[ _-]?)?(?:survey[ _-]?)?"
    r"(?:ft|feet|foot)(?:[ _-]?us)?",
    "yd": "yd|yards?",
    "deg": "°|deg|degrees?",
}
UNIT_SYMBOLS = frozenset(_SPELLINGS)
# After a mere space, `m` may be a column of measures, and `in` a word.
_BARE_UNIT = re.compile(
    rf"(?<=\w)(?:[_/]| in | (?!(?:m|in)\b))({'|'.join(_SPELLINGS.values())})(?![^\s,;\"])", re.I
)
_FORMULA = re.compile(r"'*\s*[-=+@]")


@dataclass(frozen=True)
class Dialect:
    separator: str
    """A space stands for any run of spaces and tabs."""
    decimal: str = "."

    @classmethod
    def of(cls, lines: Sequence[str], separators: str = ";\t ,") -> Dialect:
        """Guesses the dialect: its separator leaves the least of `lines` unread as numbers.

        So `1,5;2,5;3,5` is three numbers with decimal commas, and `1,5,2` three whole ones.
        """

        def fields(separator: str) -> list[str]:
            rows = (list(filter(is_number, cls(separator).split(line))) for line in lines[:200])
            return [field for row in rows if len(row) > 1 for field in row]

        numbers = {separator: fields(separator) for separator in separators}
        separator = max(numbers, key=lambda each: sum(len(field) + 1 for field in numbers[each]))
        marks = "".join(numbers[separator])
        return cls(separator, "," if marks.count(",") > marks.count(".") else ".")

    def split(self, line: str) -> list[str]:
        """Splits one line into its fields. A line that cannot be parsed is one field."""
        if self.separator == " " and '"' not in line:
            return line.split()
        try:
            [fields] = csv.reader(
                [line.strip("\r\n")], delimiter=self.separator, skipinitialspace=True
            )
        except csv.Error:
            return [line]
        return [field.strip() for field in fields]

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Yields each row's first line number and its fields. A quoted field may span lines."""
        quoted, plain = '"(?:[^"]|"")*+', f"[^{self.separator}]*+"
        open_field = re.compile(f'(?: *+(?:{quoted}"|(?!")){plain}{self.separator})*+ *{quoted}')
        numbered = enumerate(lines, 1)
        for number, line in numbered:
            if not ('"' in line and open_field.fullmatch(line)):
                yield number, self.split(line)
                continue
            rest = (each + "\n" for each in chain([line], (each for _, each in numbered)))
            reader = csv.reader(rest, delimiter=self.separator, skipinitialspace=True, strict=True)
            try:
                yield number, [field.strip() for field in next(reader)]
            except csv.Error:
                raise ValueError(
                    f"line {number}: a quote is not closed where its field ends. Close or remove it"
                ) from None

    def number(self, field: str) -> float:
        """Raises `ValueError` unless `field` is a number with this dialect's decimal mark."""
        if not is_number(field):
            raise ValueError(f"{field[:40]!r} is not a number")
        if (other := "," if self.decimal == "." else ".") in field:
            raise ValueError(
                f"{field!r} has a {other!r}, but other numbers have the decimal mark "
                f"{self.decimal!r}. Use one mark, and no thousands separator"
            )
        return float(field.replace(",", ".").replace("−", "-"))


def check_thousands(lengths: Sequence[str]) -> None:
    """Refuses lengths such as `850` beside `1,200`, whose comma may separate thousands."""
    marked = [each for each in lengths if "." in each or "," in each]
    grouped = marked and all(map(_THOUSANDS.fullmatch, marked))
    if grouped and any(map(_TENS_OR_HUNDREDS.fullmatch, lengths)):
        raise ValueError(
            f"{marked[0]!r} could have a decimal mark or a thousands separator. Save it without "
            "thousands separators, or with the same number of decimals throughout"
        )


def without_units(header: str) -> str:
    """`X [m]` and `X (m)` become `X`."""
    return _UNITS.sub("", header)


def units_in(header: str) -> list[str]:
    """The units that a header gives in brackets, as `unit_symbol` spells them."""
    return list(map(unit_symbol, _UNITS.findall(header)))


def units_by_column(header: str) -> dict[str, str]:
    """`X [feet], Y (m)` gives `{"X": "ft", "Y": "m"}`."""
    named = re.findall(rf"\b(\w+){_UNITS.pattern}", header)
    return {name: unit_symbol(unit) for name, unit in named}


def bracketed_units(header: str) -> str:
    """`x_mm`, `x/mm`, `x mm` and `x in mm` become `x (mm)`."""
    # This gives plain brackets for the full-width ones of East Asian keyboards.
    parts = re.split(r"([(\[][^)\]]*[)\]])", unicodedata.normalize("NFKC", header))
    parts[::2] = (_BARE_UNIT.sub(r" (\1)", outside) for outside in parts[::2])
    return "".join(parts)


def unit_symbol(words: str) -> str:
    """`Millimetres` gives `mm`, and `US survey feet` gives `ft`. Other words go to lower case."""
    words = words.strip().lower()
    plain = words.removeprefix("in ").removesuffix(".")
    return next((key for key, known in _SPELLINGS.items() if re.fullmatch(known, plain)), words)


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV. Text that a spreadsheet would take for a formula gets a leading quote."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_cell, row) for row in rows)
    return text.getvalue()


def _as_cell(value: object) -> object:
    return "'" + value if isinstance(value, str) and _FORMULA.match(value) else value


def from_text(cell: str) -> str:
    """Removes the leading quote that `csv_text` puts before text like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
