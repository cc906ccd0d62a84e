"""A scene with boxes in Open3D's desktop viewer."""

import os
import sys
from itertools import combinations
from typing import Any

import numpy as np

from bench.errors import UserError
from bench.geometry.boxes import corners
from bench.reports.scene_view import View, layer_color

EDGES = np.array([(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1])
_MOST_POINTS = 3_000_000


def geometries(open3d: Any, view: View, least_score: float | None) -> list[Any]:
    """Returns the points below the ceiling, then a line set for each layer's boxes."""
    scene, vectors = view.scene.thinned(_MOST_POINTS), open3d.utility.Vector3dVector
    shown = scene.points[:, 2] <= view.floor + view.cut()
    cloud = open3d.geometry.PointCloud(vectors(scene.points[shown].astype(float)))
    if scene.colors is not None:
        cloud.colors = vectors(scene.colors[shown].astype(float))
    drawn = [cloud]
    for layer in view.layers:
        outlines = corners(layer.boxes.boxes[layer.shown(least_score)]) - scene.origin
        if len(outlines):
            lines = (EDGES + 8 * np.arange(len(outlines))[:, None, None]).reshape(-1, 2)
            frame = open3d.geometry.LineSet(
                vectors(outlines.reshape(-1, 3)), open3d.utility.Vector2iVector(lines)
            )
            drawn.append(frame.paint_uniform_color(np.divide(layer_color(layer), 255)))
    return drawn


def show_window(open3d: Any, view: View, least_score: float | None) -> None:
    viewer = open3d.visualization.Visualizer()
    # Without a display, Open3D opens a window that nobody can see or close.
    headless = sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        if headless or not viewer.create_window(view.name, 1280, 800):
            raise UserError("Open3D cannot open a window here. Give --out view.html for a page.")
    for geometry in geometries(open3d, view, least_score):
        viewer.add_geometry(geometry)
    viewer.get_render_option().point_size = 2.5
    viewer.get_view_control().set_front([0.3, -0.6, 0.75])
    viewer.get_view_control().set_up([0, 0, 1])
    viewer.run()
    viewer.destroy_window()
