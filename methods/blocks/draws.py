"""Random samples of points, and keeping a scene's draws apart from those of other scenes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from bench.geometry.scene import Detections, Scene


def sample(size: int, count: int, device: torch.device) -> Tensor:
    """Draws `count` random indices below `size`. They repeat only once all are taken."""
    order = torch.randperm(size, device=device)
    return (order if size >= count else order.repeat(-(-count // size)))[:count]


def each_as_if_alone(
    detect: Callable[[Scene], Detections], scenes: Sequence[Scene], device: torch.device
) -> list[Detections]:
    found = []
    for scene in scenes[:-1]:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            found.append(detect(scene))
    return [*found, *map(detect, scenes[-1:])]
