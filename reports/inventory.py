"""What `bench detect` took each scan's frame to be, and how many objects it found where."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bench.geometry.coordinates import AXES, Coordinates, degrees_between, nearest_axis_name
from bench.metrics.formats.named_boxes import NamedBoxes


@dataclass(frozen=True, eq=False)
class Frame:
    coordinates: Coordinates
    up: np.ndarray
    """The direction that was found, in the scan's axes. A slight tilt is not in `coordinates`."""
    floors: Sequence[float]
    """The height of each storey's floor in the level frame, in metres. Empty if none shows."""
    room_height: float

    @property
    def axis(self) -> str:
        return nearest_axis_name(self.up)

    @property
    def tilt(self) -> float:
        """The degrees between up and the nearest axis."""
        return degrees_between(self.up, AXES[self.axis])


@dataclass(frozen=True)
class Inventory:
    counts: Mapping[tuple[str, int], Counter[str]]
    """By scan and storey."""

    @property
    def total(self) -> Counter[str]:
        return sum(self.counts.values(), Counter())

    def rows(self) -> list[list[object]]:
        """A table with a column for each class that was found, and totals both ways."""
        names = [name for name, _ in self.total.most_common()]
        lines = [*self.counts.items(), (("total", ""), self.total)]
        body = [[*place, *(own[name] for name in names), own.total()] for place, own in lines]
        return [["scan", "storey", *names, "total"], *body]


def inventory(scans: Mapping[str, NamedBoxes], frames: Mapping[str, Frame]) -> Inventory:
    counts: dict[tuple[str, int], Counter[str]] = {}
    for id, found in scans.items():
        counts |= {(id, k + 1): Counter() for k in range(max(1, len(frames[id].floors)))}
        storeys = [1] * len(found.names) if found.storeys is None else found.storeys.tolist()
        for name, storey in zip(found.names, storeys, strict=True):
            counts[id, storey][name] += 1
    return Inventory(counts)
