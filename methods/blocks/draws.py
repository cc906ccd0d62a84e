"""Keeps a scene's random draws apart from those of the scenes before it."""

from collections.abc import Callable, Sequence

import torch

from bench.geometry.scene import Detections, Scene


def each_as_if_alone(
    detect: Callable[[Scene], Detections], scenes: Sequence[Scene], device: torch.device
) -> list[Detections]:
    found = []
    for scene in scenes[:-1]:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            found.append(detect(scene))
    return [*found, *map(detect, scenes[-1:])]
