"""A figure as a grid of panels, drawn with matplotlib."""

import logging
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bench.files import replacing
from bench.reports.pages import PALETTE

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

Series = Mapping[str, Sequence[float | None]]

FIGURE_SUFFIXES = ".png", ".pdf"
TEXT_INCHES, COLUMN_INCHES = 6.9, 3.3
"""The width of a two-column paper's text, and of one column."""

# Without parse_math, a dollar sign in a name is text. Publishers refuse fonts of type 3.
_STYLE = {"text.parse_math": False, "pdf.fonttype": 42, "legend.columnspacing": 1.2}
_LETTERS_PER_INCH = 17
_KEY_INCHES = 0.36
_PANEL_INCHES = 6.0, 3.9
_UPRIGHT_LETTERS = 48
SLANT: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


class Panel(Protocol):
    @property
    def title(self) -> str: ...

    def draw(self, axes: Axes) -> None: ...


@dataclass(frozen=True)
class Bars:
    title: str
    unit: str
    groups: Sequence[str]
    series: Series
    errors: Series = field(default_factory=dict)
    logarithmic: bool = False
    top: float | None = None

    def draw(self, axes: Axes) -> None:
        places, width = np.arange(len(self.groups)), 0.8 / len(self.series)
        for k, (name, values) in enumerate(self.series.items()):
            errors = np.array(self.errors[name], float) if self.errors else None
            middles = places - 0.4 + (k + 0.5) * width
            axes.bar(middles, np.array(values, float), width, yerr=errors, label=name)
        if self.logarithmic:
            axes.set_yscale("symlog", linthresh=1)
            axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set_ylim(0, self.top)
        _name_columns(axes, self.groups)
        _finish(axes, self.unit)


@dataclass(frozen=True)
class Lines:
    title: str
    unit: str
    variable: str
    places: Sequence[float]
    series: Series
    logarithmic: bool = False

    def draw(self, axes: Axes) -> None:
        for name, values in self.series.items():
            axes.plot(self.places, np.array(values, float), marker="o", markersize=4, label=name)
        axes.set(xlabel=self.variable, xscale="log" if self.logarithmic else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
        _finish(axes, self.unit)


@dataclass(frozen=True, eq=False)
class Confusion:
    title: str
    classes: Sequence[str]
    counts: np.ndarray

    def draw(self, axes: Axes) -> None:
        shares = self.counts / self.counts.sum(1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for row, column in np.argwhere(self.counts):
            color = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, self.counts[row, column], color=color, ha="center", va="center")
        _name_columns(axes, self.classes)
        axes.set_yticks(range(len(self.classes)), self.classes)
        axes.set(xlabel="given class", ylabel="true class")


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points seen along +y and from above, coloured by `values`."""

    title: str
    points: np.ndarray
    values: np.ndarray

    def draw(self, axes: Axes) -> None:
        x, y, z = self.points.T
        order = np.argsort(y - z)[::-1]
        dots = axes.scatter(
            x[order], (y + z)[order] / 2**0.5, 4, self.values[order], cmap="cividis"
        )
        if self.values.dtype != bool:
            # A few extreme points would leave all others dark.
            dots.set_clim(0, np.quantile(self.values, 0.98))
            axes.figure.colorbar(dots, shrink=0.8, extend="max")
        axes.set_aspect("equal")
        axes.set_axis_off()


def write_figure(path: Path, title: str, panels: Sequence[Panel]) -> None:
    columns = grid_columns(len(panels))
    rows, (width, height) = -(-len(panels) // columns), _PANEL_INCHES
    with drawing(path, font_size=9, dpi=110) as new_page:
        figure = new_page(width * columns, height * rows + 0.3)
        figure.suptitle(title, fontweight="bold", wrap=True)
        for k, panel in enumerate(panels, 1):
            panel.draw(figure.add_subplot(rows, columns, k, title=panel.title))


@contextmanager
def drawing(
    path: Path, font_size: float = 7, dpi: int = 300
) -> Iterator[Callable[[float, float], Figure]]:
    """Yields a function that adds a page of a width and a height in inches, and then saves them.

    It needs no display. Only a PDF has more than the first page.
    """
    from matplotlib import rcsetup, style
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    pages: list[Figure] = []

    def new_page(width: float, height: float) -> Figure:
        pages.append(Figure((width, height), layout="constrained"))
        return pages[-1]

    own = {"font.size": font_size, "axes.prop_cycle": rcsetup.cycler(color=PALETTE)}
    with style.context(["default", _STYLE, own]), replacing(path) as partial, _noting_glyphs():
        yield new_page
        if path.suffix.lower() != ".pdf":
            pages[0].savefig(partial, dpi=dpi)
            return
        # Without a date, the same figure is the same file.
        with PdfPages(partial, metadata={"CreationDate": None}) as pdf:
            for page in pages:
                pdf.savefig(page, dpi=dpi)


def grid_columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def wrapped(words: str, inches: float) -> str:
    """Breaks a name into lines that fit a width, in the font of a paper's figure."""
    return textwrap.fill(words, max(1, int(inches * _LETTERS_PER_INCH)), break_on_hyphens=False)


def add_legend(figure: Figure, keys: Mapping[str, Artist]) -> None:
    """Puts a legend below the figure, which grows to hold it."""
    width, height = figure.get_size_inches()
    names = [wrapped(name, width - _KEY_INCHES) for name in keys]
    longest = max(len(line) for name in names for line in name.split("\n"))
    most = max(1, int(width / (longest / _LETTERS_PER_INCH + _KEY_INCHES)))
    columns = -(-len(names) // -(-len(names) // most))
    legend = figure.legend(
        keys.values(), names, loc="outside lower center", ncols=columns, frameon=False
    )
    figure.set_size_inches(width, height + legend.get_window_extent().height / figure.dpi + 0.08)


@contextmanager
def _noting_glyphs() -> Iterator[None]:
    """Gives one notice in place of matplotlib's warning for each letter that its font lacks."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for each in caught:
        if "missing from" in str(each.message):
            log.warning("The figure's font lacks some letters of a name, and shows boxes for them.")
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _name_columns(axes: Axes, names: Sequence[str]) -> None:
    slanted = len(names) * max(map(len, names), default=0) > _UPRIGHT_LETTERS
    axes.set_xticks(range(len(names)), names, **(SLANT if slanted else {}))


def _finish(axes: Axes, unit: str) -> None:
    axes.set_ylabel(unit)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False, handlelength=1)
