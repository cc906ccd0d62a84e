"""The networks' input: points with the signals that belong to a point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from bench.geometry.clouds import Clouds
from bench.geometry.scene import Scene


@dataclass(frozen=True, eq=False)
class Surfaces:
    clouds: Clouds
    signals: Tensor
    """(N, 4) the height above the floor in metres, then red, green and blue about mid-grey."""

    @classmethod
    def of(cls, scenes: Sequence[Scene], device: torch.device) -> "Surfaces":
        points = [torch.tensor(scene.points, device=device) for scene in scenes]
        signals = []
        for scene, xyz in zip(scenes, points, strict=True):
            colors = torch.zeros_like(xyz)
            if scene.colors is not None:
                colors = torch.tensor(scene.colors, device=device) * 2 - 1
            signals.append(torch.cat([xyz[:, 2:] - scene.floor, colors], 1))
        return cls(Clouds.join(points), torch.cat(signals))

    def thinned(self, shares: Tensor) -> "Surfaces":
        """About the (B,) `shares` of each cloud's points, at random."""
        points, owners = self.clouds.points, self.clouds.owners
        kept = (torch.rand_like(points[:, 0]) < shares[owners]).nonzero()[:, 0]
        return Surfaces(Clouds(points[kept], owners[kept], self.clouds.count), self.signals[kept])


def with_color_dropout(scenes: Sequence[Scene], share: float) -> Sequence[Scene]:
    """Takes the colour off a random `share` of training scenes, so that scans need none."""
    if not share:
        return scenes
    return [replace(scene, colors=None) if torch.rand(()) < share else scene for scene in scenes]
