"""What a study found: tables of numbers, and the panels of its figure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.files import write_json, write_text
from bench.files.outputs import checked, output
from bench.reports.documents import markdown_table, markdown_text
from bench.reports.figures import Panel, write_figure
from bench.reports.leaderboard import Table, shown
from bench.results.content import FORMAT

_KIND = "findings"


@dataclass(frozen=True)
class Row:
    variant: str
    data: str
    """The data that the row was measured on and, for a published row, its source."""
    values: Mapping[str, float | None]


@dataclass(frozen=True)
class Sheet:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Row]
    note: str = ""

    def as_table(self) -> Table:
        """Formats the sheet, leaving out published rows that have none of its columns."""
        rows = [
            [row.variant, row.data, *(shown(row.values.get(name)) for name in self.columns)]
            for row in self.rows
            if row.values.keys() & self.columns
        ]
        notes = [self.note] if self.note else []
        return Table(self.caption, ["", "Data", *self.columns], rows, notes, range(2, 999))


@dataclass(frozen=True)
class Findings:
    sheets: Sequence[Sheet]
    panels: Sequence[Panel]

    def write(self, folder: Path, title: str, about: Mapping[str, object]) -> None:
        """Writes `figure.png`, `study.md` and `study.json`."""
        tables = (block for sheet in self.sheets for block in markdown_table(sheet.as_table()))
        blocks = [f"# {markdown_text(title)}", *tables, "![The figure](figure.png)"]
        content = {"format": FORMAT, **about, "tables": list(map(asdict, self.sheets))}
        figure, text, numbers = (output(path, _KIND) for path in checked_files(folder))
        with figure as png, text as md, numbers as json:
            write_figure(png, title, self.panels)
            write_text(md, "\n\n".join(blocks) + "\n")
            write_json(json, content, indent=1)


def checked_files(folder: Path) -> list[Path]:
    return [checked(folder / name, _KIND) for name in ("figure.png", "study.md", "study.json")]


def series(rows: Iterable[Row], columns: Sequence[str]) -> dict[str, list[float | None]]:
    """Turns the rows into the named series that a panel draws."""
    return {row.variant: [row.values.get(name) for name in columns] for row in rows}
