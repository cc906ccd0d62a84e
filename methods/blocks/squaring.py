"""Manhattan alignment: turns a scene's walls onto the axes, so most furniture has a yaw near 0."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import median

import torch

from bench.geometry.boxes import turned_about_origin
from bench.geometry.clouds import Clouds
from bench.geometry.scene import Detections, Scene
from bench.geometry.transfers import upload
from bench.geometry.walls import wall_heading, wall_headings


def squared(scenes: Sequence[Scene], device: torch.device) -> tuple[list[Scene], list[float]]:
    """Returns the scenes with their walls on the axes, and the yaws that turn them back."""
    if not scenes:
        return [], []
    headings = wall_headings(Clouds.join([upload(scene.points, device) for scene in scenes]))
    return [scene.turned(-yaw) for scene, yaw in zip(scenes, headings, strict=True)], headings


def are_square(scenes: Iterable[Scene], device: torch.device) -> bool:
    """Whether the walls of most of the scenes follow the axes, to within 3°."""
    headings = [wall_heading(upload(scene.points, device)) for scene in scenes]
    return median(map(abs, headings)) < math.radians(3)


def detect_squared(
    detect: Callable[[Sequence[Scene]], list[Detections]],
    scenes: Sequence[Scene],
    device: torch.device,
) -> list[Detections]:
    """Detects in each turned scene, and gives the boxes in the scene's own frame."""
    turned, headings = squared(scenes, device)
    return [
        replace(found, boxes=turned_about_origin(found.boxes, heading))
        for found, heading in zip(detect(turned), headings, strict=True)
    ]
