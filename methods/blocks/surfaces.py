"""The networks' input: a batch of points with their input features, here called signals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.scene import Scene
from bench.geometry.transfers import upload
from bench.settings import setting


@dataclass(frozen=True, eq=False)
class Surfaces:
    clouds: Clouds
    signals: Tensor
    """(N, 4) the height above the floor in metres, then red, green and blue from −1 to 1."""

    @classmethod
    def of(cls, scenes: Sequence[Scene], device: torch.device) -> Surfaces:
        points = [upload(scene.points, device) for scene in scenes]
        colors = [
            torch.full_like(xyz, 0.5) if scene.colors is None else upload(scene.colors, device)
            for scene, xyz in zip(scenes, points, strict=True)
        ]
        heights = [xyz[:, 2:] - scene.floor for scene, xyz in zip(scenes, points, strict=True)]
        signals = torch.cat(heights), torch.cat(colors).mul_(2).sub_(1)
        return cls(Clouds.join(points), torch.cat(signals, 1))

    def thinned(self, shares: Tensor) -> Surfaces:
        """Keeps a random part of each cloud's points, of about its entry in the (B,) `shares`."""
        clouds = self.clouds
        kept = (torch.rand_like(clouds.points[:, 0]) < shares[clouds.batch_index]).nonzero()[:, 0]
        return Surfaces(clouds.subset(kept), self.signals[kept])


def color_dropout_setting() -> float:
    """The field for a method's settings whose value `with_color_dropout` takes."""
    return setting(
        0.0, "The share of training scenes that lose their colour.", 0, 1, affects="training"
    )


def with_color_dropout(scenes: Sequence[Scene], share: float) -> Sequence[Scene]:
    """Takes the colour off a random `share` of training scenes, so that scans need none."""
    if not share:
        return scenes
    return [replace(scene, colors=None) if torch.rand(()) < share else scene for scene in scenes]
