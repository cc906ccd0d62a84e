"""Scenes with boxes as a PNG or a PDF: the ground truth beside each method's detections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.geometry.boxes import corners
from bench.metrics.formats.named_boxes import NamedBoxes
from bench.reports.by_class import even_parts
from bench.reports.figures import TEXT_INCHES, add_legend, drawing, grid_columns, wrapped
from bench.reports.pages import PALETTE
from bench.reports.scene_view import Layer, View
from bench.reports.splatting import Viewpoint, splatted
from bench.reports.window import EDGES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Pens = dict[str, dict[str, Any]]
"""By class, the colour and the dashes of its boxes."""

_MOST_POINTS = 400_000
_MOST_COLUMNS = 5
_PIXELS_PER_INCH = 450
_WIDEST_PANEL = 4.5
_TITLE_INCHES = 0.3
_DASHES = "solid", (0, (3, 1)), (0, (1, 1))
_PALE = 0.25
"""The share of white in the points' colours, which lets the boxes stand out."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DatasetView(View):
    """A scene of a dataset, with the panels that a figure gives it."""

    classes: Sequence[str]
    panels: Mapping[str, Sequence[Layer]]
    """By title."""


@dataclass(frozen=True, eq=False)
class _Backdrop:
    """A scene's points as a picture, which all of its panels share."""

    image: np.ndarray
    low: np.ndarray
    size: np.ndarray


@dataclass(frozen=True, eq=False)
class _Panel:
    title: str
    view: View
    boxes: Sequence[NamedBoxes]


def write_scenes(
    path: Path, views: Sequence[View], min_score: float | None, viewpoint: Viewpoint
) -> None:
    """Writes a row of panels for each view that has several, and else a grid of the views."""
    from matplotlib.lines import Line2D

    panels = {view: _panels(view, min_score) for view in views}
    rows: list[Sequence[_Panel]]
    if side_by_side := any(len(own) > 1 for own in panels.values()):
        rows = [row for own in panels.values() for row in even_parts(own, _MOST_COLUMNS)]
    else:
        rows = [*even_parts([own for [own] in panels.values()], grid_columns(len(views)))]
    columns = max(map(len, rows))
    inches = min(TEXT_INCHES / columns, _WIDEST_PANEL)
    backdrops = {view: _backdrop(view, own, viewpoint, inches) for view, own in panels.items()}
    shapes = [[backdrops[panel.view].size for panel in row] for row in rows]
    heights = [inches * np.clip(max(h / w for w, h in row), 0.3, 1.3) for row in shapes]
    titled = [
        row for row in rows if not side_by_side or row[0].view is views[0] or len(rows) > len(views)
    ]
    pens = _pens([panel for row in rows for panel in row])
    with drawing(path, dpi=_PIXELS_PER_INCH) as new_page:
        figure = new_page(inches * columns, sum(heights) + _TITLE_INCHES * len(titled))
        grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
        for j, row in enumerate(rows):
            for k, panel in enumerate(row):
                axes = figure.add_subplot(grid[j, k])
                _draw(axes, panel, backdrops[panel.view], viewpoint, pens, 0.35 + 0.15 * inches)
                if row in titled:
                    axes.set_title(wrapped(panel.title, 0.9 * inches), fontsize="medium")
                if side_by_side and not k:
                    axes.set_ylabel(wrapped(panel.view.name, heights[j]))
        if pens:
            add_legend(figure, {name: Line2D([], [], **pen) for name, pen in pens.items()})


def _panels(view: View, min_score: float | None) -> list[_Panel]:
    layers = view.panels if isinstance(view, DatasetView) else {view.name: view.layers}
    return [
        _Panel(title, view, [layer.boxes[layer.shown(min_score)] for layer in own])
        for title, own in layers.items()
    ]


def _pens(panels: Sequence[_Panel]) -> Pens:
    """A class has one colour in all figures of its dataset, if the palette has one for each."""
    drawn = {name for panel in panels for boxes in panel.boxes for name in boxes.names}
    first = panels[0].view
    classes = first.classes if isinstance(first, DatasetView) else ()
    if len(classes) > len(PALETTE) or not drawn <= set(classes):
        classes = sorted(drawn)
    return {
        name: {
            "color": PALETTE[k % len(PALETTE)],
            "linestyle": _DASHES[k // len(PALETTE) % len(_DASHES)],
        }
        for k, name in enumerate(classes)
        if name in drawn
    }


def _backdrop(
    view: View, panels: Sequence[_Panel], viewpoint: Viewpoint, inches: float
) -> _Backdrop:
    scene = view.scene.thinned(_MOST_POINTS)
    scene = scene.subset(np.flatnonzero(scene.points[:, 2] <= view.floor + view.cut()))
    points = viewpoint.project(scene.points)
    # A few stray points must not shrink the room.
    reach = np.quantile(points if len(points) else np.zeros((1, 3)), [0.0005, 0.9995], axis=0)
    outlines = [_corners(view, own, viewpoint) for panel in panels for own in panel.boxes]
    framed = np.vstack([reach, *(each.reshape(-1, 3) for each in outlines)])[:, :2]
    margin = max(0.02 * np.ptp(framed, axis=0).max(), 1e-3)
    low, size = framed.min(0) - margin, np.ptp(framed, axis=0) + 2 * margin
    colors = scene.colors
    if colors is None or (colors == colors[:1]).all():
        colors = np.full_like(points, 0.8)
    pixels = max(1, round(inches * _PIXELS_PER_INCH * min(1, 1.3 * size[0] / size[1])))
    image = splatted(points, colors, low, size, pixels)
    return _Backdrop(_PALE + (1 - _PALE) * image, low, size)


def _corners(view: View, boxes: NamedBoxes, viewpoint: Viewpoint) -> np.ndarray:
    return viewpoint.project(corners(boxes.boxes) - view.scene.origin)


def _draw(
    axes: Axes, panel: _Panel, backdrop: _Backdrop, viewpoint: Viewpoint, pens: Pens, width: float
) -> None:
    from matplotlib.collections import LineCollection

    (left, bottom), (right, top) = backdrop.low, backdrop.low + backdrop.size
    image = (255 * backdrop.image).round().astype(np.uint8)
    axes.imshow(image, origin="lower", extent=(left, right, bottom, top))
    for boxes in panel.boxes:
        edges = _corners(panel.view, boxes, viewpoint)[:, EDGES, :2]
        for name in dict.fromkeys(boxes.names):
            own = edges[np.array(boxes.names) == name].reshape(-1, 2, 2)
            lines = LineCollection(list(own), linewidth=width, capstyle="round", **pens[name])
            axes.add_collection(lines, autolim=False)
    axes.set(xticks=[], yticks=[], frame_on=False)
