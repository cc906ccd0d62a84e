"""A figure as a grid of panels, drawn with matplotlib."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bench.files import replacing
from bench.reports.pages import PALETTE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Series = Mapping[str, Sequence[float | None]]

_PANEL_INCHES = 6.0, 3.9
_UPRIGHT_LETTERS = 48
_SLANT: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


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
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler

    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, (width, height) = -(-len(panels) // columns), _PANEL_INCHES
    # Without parse_math, a dollar sign in a class's name is text.
    style: Any = {"font.size": 9, "text.parse_math": False}
    style["axes.prop_cycle"] = cycler(color=PALETTE)
    with rc_context(style), replacing(path) as partial:
        figure = Figure((width * columns, height * rows + 0.3), layout="constrained")
        figure.suptitle(title, fontweight="bold", wrap=True)
        for k, panel in enumerate(panels, 1):
            panel.draw(figure.add_subplot(rows, columns, k, title=panel.title))
        figure.savefig(partial, dpi=110)


def _name_columns(axes: Axes, names: Sequence[str]) -> None:
    slanted = len(names) * max(map(len, names), default=0) > _UPRIGHT_LETTERS
    axes.set_xticks(range(len(names)), names, **(_SLANT if slanted else {}))


def _finish(axes: Axes, unit: str) -> None:
    axes.set_ylabel(unit)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False, handlelength=1)
