"""Turns a scene so that its walls follow the axes. Most furniture then has a yaw near 0."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from bench.geometry.boxes import turned_about_origin
from bench.geometry.scene import Detections, Scene
from bench.geometry.walls import wall_heading


def squared(scene: Scene, device: torch.device) -> tuple[Scene, float]:
    """The turned scene, and the yaw that turns it back."""
    heading = wall_heading(torch.tensor(scene.points, device=device))
    return scene.turned(-heading), heading


def detect_squared(
    detect: Callable[[Sequence[Scene]], list[Detections]],
    scenes: Sequence[Scene],
    device: torch.device,
) -> list[Detections]:
    """Detects in each turned scene, and gives the boxes in the scene's own frame."""
    pairs = [squared(scene, device) for scene in scenes]
    return [
        replace(found, boxes=turned_about_origin(found.boxes, heading))
        for found, (_, heading) in zip(detect([scene for scene, _ in pairs]), pairs, strict=True)
    ]
