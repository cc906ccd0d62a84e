"""A room that is being furnished."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bench.datasets.generator.parts import Item
from bench.geometry.boxes import Boxes, axis_aligned
from bench.geometry.iou import box_iou

_ATTEMPTS = 25
_GAP = 0.06


@dataclass
class Room:
    size: np.ndarray
    """Width, depth and height in metres. The floor is centred on the origin."""
    items: list[Item] = field(default_factory=list)
    taken: Boxes = field(default_factory=lambda: np.zeros((0, 7)))
    """The boxes of everything that was placed."""

    def place(
        self, propose: Callable[[], Sequence[Item]], gap: float = _GAP, attempts: int = _ATTEMPTS
    ) -> Sequence[Item]:
        """Adds the first proposed group that fits, if any does. Its members may overlap."""
        for _ in range(attempts):
            group = propose()
            boxes = np.array([item.box for item in group])
            reach = np.abs(boxes[:, :2]) + axis_aligned(boxes)[:, 3:5] / 2
            if (reach <= self.size[:2] / 2).all() and self.is_free(boxes, gap):
                self.items += group
                self.taken = np.vstack([self.taken, boxes])
                return group
        return ()

    def labels(self, classes: Sequence[str]) -> list[int]:
        """Each item's index among `classes`, or −1 for walls, clutter and other background."""
        return [classes.index(item.name) if item.name in classes else -1 for item in self.items]

    def is_free(self, boxes: Boxes, gap: float) -> bool:
        grown = boxes + np.array([0, 0, 0, 2, 2, 0, 0]) * gap
        return not (box_iou(grown, self.taken) > 1e-9).any()
