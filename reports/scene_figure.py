"""Scenes with boxes as a PNG or a PDF: the ground truth beside each method's detections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.geometry.boxes import corners
from bench.geometry.scene import Scene
from bench.metrics.formats.named_boxes import NamedBoxes
from bench.reports.by_class import even_parts
from bench.reports.figures import TEXT_INCHES, add_legend, drawing, grid_columns, wrapped
from bench.reports.pages import PALETTE
from bench.reports.scene_view import Layer, View
from bench.reports.splatting import Viewpoint, near_walls, splatted
from bench.reports.window import EDGES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Pens = dict[str, dict[str, Any]]
"""By class, the colour and the dashes of its boxes."""

_MOST_POINTS = 400_000
_MOST_COLUMNS = 5
_PIXELS_PER_INCH = 350
_WIDEST_PANEL = 4.5
_PAGE_INCHES = 7.2
_TITLE_INCHES = 0.3
_LOWEST_CUT, _CEILING_DEPTH = 1.8, 0.3
_DASHES = "solid", (0, (3, 2)), (0, (0.5, 2))
_PALE = 0.42
"""The share of white in the picture of the points, which lets the boxes stand out."""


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
    """In metres, from the corner `low`."""
    inches: np.ndarray
    """The width and the height that it needs in the figure."""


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
    width = min(TEXT_INCHES / columns, _WIDEST_PANEL)
    room = width, min(width, max(_PAGE_INCHES / len(rows), 0.6 * width))
    backdrops = {view: _backdrop(view, own, viewpoint, room) for view, own in panels.items()}
    heights = [max(backdrops[panel.view].inches[1] for panel in row) for row in rows]
    width = max(each.inches[0] for each in backdrops.values())
    # Where each column is one method's, its name above the first row serves all.
    titled = 1 if side_by_side and len(rows) == len(views) else len(rows)
    pens = _pens([panel for row in rows for panel in row])
    with drawing(path, dpi=_PIXELS_PER_INCH) as new_page:
        figure = new_page(width * columns, sum(heights) + _TITLE_INCHES * titled)
        grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
        for j, row in enumerate(rows):
            for k, panel in enumerate(row):
                axes = figure.add_subplot(grid[j, k])
                _draw_points(axes, backdrops[panel.view], np.array([width, heights[j]]))
                _draw_boxes(axes, panel, viewpoint, pens, 0.35 + 0.15 * width)
                if j < titled:
                    axes.set_title(wrapped(panel.title, 0.9 * width), fontsize="medium")
                if side_by_side and not k:
                    axes.set_ylabel(wrapped(panel.view.name, max(heights[j], 1)))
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
    view: View, panels: Sequence[_Panel], viewpoint: Viewpoint, room: tuple[float, float]
) -> _Backdrop:
    """Frames the points and all panels' boxes, within a width and a height in inches."""
    scene = view.scene.thinned(_MOST_POINTS)
    heights = scene.points[:, 2] - view.floor
    # A page has a slider for a ceiling that is lower than usual, and a figure has none.
    top = np.quantile(np.append(heights, 0), 0.99)
    below = heights <= min(view.cut(), max(_LOWEST_CUT, top - _CEILING_DEPTH))
    scene = scene.subset(np.flatnonzero(below & ~near_walls(scene.points, view.floor, viewpoint)))
    points = viewpoint.project(scene.points)
    reach = _bulk(points if len(points) else np.zeros((1, 3)))
    outlines = [_corners(view, own, viewpoint) for panel in panels for own in panel.boxes]
    framed = np.vstack([reach, *(each.reshape(-1, 3) for each in outlines)])[:, :2]
    margin = max(0.02 * np.ptp(framed, axis=0).max(), 1e-3)
    low, size = framed.min(0) - margin, np.ptp(framed, axis=0) + 2 * margin
    inches = size * (room / size).min()
    image = splatted(points, _muted(scene), low, size, max(1, round(inches[0] * _PIXELS_PER_INCH)))
    image = _indexed(image + _PALE * (1 - image))
    return _Backdrop(image, low, size, np.maximum(inches, np.multiply(room, [0.6, 0.3])))


def _bulk(points: np.ndarray) -> np.ndarray:
    """Returns the points' lowest and highest corner. Strays, as behind a window, are left out."""
    low, high = np.quantile(points, [0.03, 0.97], axis=0)
    slack = 0.4 * (high - low)
    return np.array([points.min(0), points.max(0)]).clip(low - slack, high + slack)


def _muted(scene: Scene) -> np.ndarray:
    """Returns greyer colours, unlike any box's. None is as white as the page."""
    colors = scene.colors
    if colors is None or (colors == colors[:1]).all():
        heights = scene.points[:, 2:] - scene.floor
        colors = np.repeat(0.95 - 0.35 * heights.clip(0, 1.5), 3, axis=1)
    return 0.88 * (0.7 * colors + 0.3 * colors.mean(1, keepdims=True))


def _indexed(image: np.ndarray) -> np.ndarray:
    """Reduces a picture to 256 colours, white among them, which a PDF stores in a byte each."""
    from PIL import Image

    exact = (255 * image).round().astype(np.uint8)
    reduced = Image.fromarray(exact).quantize(255, Image.Quantize.MAXCOVERAGE).convert("RGB")
    return np.where((exact == 255).all(2, keepdims=True), exact, np.asarray(reduced))


def _corners(view: View, boxes: NamedBoxes, viewpoint: Viewpoint) -> np.ndarray:
    return viewpoint.project(corners(boxes.boxes) - view.scene.origin)


def _draw_points(axes: Axes, backdrop: _Backdrop, inches: np.ndarray) -> None:
    (left, bottom), (right, top) = backdrop.low, backdrop.low + backdrop.size
    extent = left, right, bottom, top
    axes.imshow(backdrop.image, origin="lower", extent=extent, interpolation="none")
    # Panels of one shape have their titles in line.
    across, up = (inches * (backdrop.size / inches).max() - backdrop.size) / 2
    axes.set(xlim=(left - across, right + across), ylim=(bottom - up, top + up))
    axes.set(xticks=[], yticks=[], frame_on=False)


def _draw_boxes(axes: Axes, panel: _Panel, viewpoint: Viewpoint, pens: Pens, width: float) -> None:
    from matplotlib.collections import LineCollection

    for boxes in panel.boxes:
        edges = _corners(panel.view, boxes, viewpoint)[:, EDGES, :2]
        for name in dict.fromkeys(boxes.names):
            own = edges[np.array(boxes.names) == name].reshape(-1, 2, 2)
            lines = LineCollection(list(own), linewidth=width, capstyle="round", **pens[name])
            axes.add_collection(lines, autolim=False)
