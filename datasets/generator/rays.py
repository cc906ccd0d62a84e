"""Ray casting against a room's parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from bench.datasets.generator.parts import Item, Shape, edges
from bench.geometry.boxes import axis_aligned
from bench.geometry.dispatch import inlined, kernel

# A rounded part is the cube from −1 to 1, cut by a ball of this curvature.
_ROUNDING = 0.72


@dataclass(frozen=True, eq=False)
class Solids:
    """All parts of all items, as arrays."""

    shapes: np.ndarray
    centres: np.ndarray
    to_unit: np.ndarray
    """(P, 3, 3) takes an offset from a part's centre to the cube from −1 to 1 that it fills."""
    colors: np.ndarray
    items: np.ndarray
    """(P,) the item of each part, ascending."""
    bounds: np.ndarray
    """(I, 7) each item's axis-aligned box."""

    @classmethod
    def of(cls, items: Sequence[Item]) -> Solids:
        parts = [(k, item, part) for k, item in enumerate(items) for part in item.parts]
        item_of_part = np.array([k for k, _, _ in parts])
        axes = np.array([item.axes for item in items])
        centres = [item.in_room(np.array([part.centre for part in item.parts])) for item in items]
        return cls(
            np.array([part.shape for _, _, part in parts]),
            np.concatenate(centres),
            np.linalg.inv(edges([part for _, _, part in parts]) @ axes[item_of_part] / 2),
            np.array([item.colors[part.tone] for _, item, part in parts]),
            item_of_part,
            axis_aligned(np.array([item.box for item in items])),
        )

    def in_cone(self, eye: np.ndarray, axis: np.ndarray, half_angle: float) -> np.ndarray:
        """The items that a ray near the unit `axis` may hit, nearest first."""
        offsets, radii = self.bounds[:, :3] - eye, np.linalg.norm(self.bounds[:, 3:6], axis=1) / 2
        distances = np.linalg.norm(offsets, axis=1)
        angles = np.arccos((offsets @ axis / distances).clip(-1, 1))
        apparent_radii = np.arcsin((radii / distances).clip(0, 1))
        seen = (distances < radii) | (angles < half_angle + apparent_radii)
        return np.flatnonzero(seen)[distances[seen].argsort()]

    def cast(
        self, eye: np.ndarray, directions: np.ndarray, items: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """How many times its direction each ray travels (inf for a miss), and the part it hits."""
        starts = np.searchsorted(self.items, np.arange(len(self.bounds) + 1))
        eyes = np.einsum("pi,pij->pj", eye - self.centres, self.to_unit)
        items = np.arange(len(self.bounds)) if items is None else items
        return _cast(eye, directions, items, self.bounds, starts, self.shapes, eyes, self.to_unit)


@kernel
def _cast(
    eye: np.ndarray,
    directions: np.ndarray,
    items: np.ndarray,
    bounds: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    eyes: np.ndarray,
    to_unit: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    ranges, hits = np.full(len(directions), np.inf), np.zeros(len(directions), np.int64)
    for ray in range(len(directions)):
        x, y, z = directions[ray, 0], directions[ray, 1], directions[ray, 2]
        for item in items:
            span = 0.0, ranges[ray]
            span = _within_slab(span, eye[0] - bounds[item, 0], x, bounds[item, 3] / 2)
            span = _within_slab(span, eye[1] - bounds[item, 1], y, bounds[item, 4] / 2)
            span = _within_slab(span, eye[2] - bounds[item, 2], z, bounds[item, 5] / 2)
            if span[0] > span[1]:
                continue
            for p in range(starts[item], starts[item + 1]):
                u = x * to_unit[p, 0, 0] + y * to_unit[p, 1, 0] + z * to_unit[p, 2, 0]
                v = x * to_unit[p, 0, 1] + y * to_unit[p, 1, 1] + z * to_unit[p, 2, 1]
                w = x * to_unit[p, 0, 2] + y * to_unit[p, 1, 2] + z * to_unit[p, 2, 2]
                a, b, c = eyes[p, 0], eyes[p, 1], eyes[p, 2]
                span = _within_slab((0.0, ranges[ray]), a, u, 1.0)
                span = _within_slab(_within_slab(span, b, v, 1.0), c, w, 1.0)
                if shapes[p] == Shape.CYLINDER.value:
                    span = _within_ball(span, a, b, 0.0, u, v, 0.0)
                elif shapes[p] == Shape.BALL.value:
                    span = _within_ball(span, a, b, c, u, v, w)
                elif shapes[p] == Shape.ROUNDED.value:
                    k = _ROUNDING
                    span = _within_ball(span, k * a, k * b, k * c, k * u, k * v, k * w)
                if 0 < span[0] < span[1]:
                    ranges[ray], hits[ray] = span[0], p
    return ranges, hits


Span = tuple[float, float]


@inlined
def _within_slab(span: Span, start: float, step: float, half_width: float) -> Span:
    middle, half = -start * (1 / step), half_width * abs(1 / step)
    return max(span[0], middle - half), min(span[1], middle + half)


@inlined
def _within_ball(span: Span, x: float, y: float, z: float, u: float, v: float, w: float) -> Span:
    speed = u * u + v * v + w * w
    middle = -(x * u + y * v + z * w) / speed
    room = middle * middle - (x * x + y * y + z * z - 1) / speed
    if room < 0:
        return 1.0, 0.0
    return max(span[0], middle - sqrt(room)), min(span[1], middle + sqrt(room))
