"""The kinds of room, and where their furniture goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bench.datasets.generator.parts import Item
from bench.datasets.generator.room import Room
from bench.datasets.generator.synthetic.groups import group, moved
from bench.datasets.generator.synthetic.shell import Wall, build_shell


@dataclass(frozen=True)
class Plan:
    share: float
    sides: tuple[float, float]
    """The shortest and the longest that a side of the room can be, in metres."""
    windows: float
    contents: Mapping[str, float]
    """How many of each group or piece to try in a middling room. The first get the best places."""


PLANS = {
    "office": Plan(0.15, (2.8, 6.5), 1, {
        "workplace": 3, "dining": 0.4, "bookshelf": 1, "file cabinet": 1.5, "tall cabinet": 0.5,
        "cabinet": 0.5, "lounge": 0.15, "office chair": 1, "chair": 0.5, "copier": 0.3, "rack": 0.3,
        "refrigerator": 0.15, "board": 1, "wall cabinet": 0.3,
    }),
    "living room": Plan(0.2, (3.4, 7), 1.3, {
        "lounge": 1.8, "kitchen run": 0.3, "television": 0.7, "armchair": 1.3, "dining": 0.5,
        "workplace": 0.3, "bookshelf": 0.6, "cabinet": 0.7, "tall cabinet": 0.3, "end table": 0.6,
        "ottoman": 0.4, "floor lamp": 0.7, "stool": 0.4, "rack": 0.3, "picture": 1,
    }),
    "bedroom": Plan(0.18, (2.8, 5.8), 1.1, {
        "sleeping": 1.3, "workplace": 0.9, "dresser": 0.7, "tall cabinet": 0.6, "television": 0.4,
        "cabinet": 0.3, "armchair": 0.4, "bookshelf": 0.4, "lounge": 0.15, "refrigerator": 0.2,
        "ottoman": 0.2, "rack": 0.3, "floor lamp": 0.3, "bag": 2, "towel": 1, "mirror": 0.3,
    }),
    "kitchen": Plan(0.18, (2.3, 5.5), 0.7, {
        "refrigerator": 0.8, "kitchen run": 2.6, "dining": 0.7, "tall cabinet": 0.3, "bin": 0.7,
        "stool": 0.7, "rack": 0.2, "towel": 0.3,
    }),
    "bathroom": Plan(0.17, (1.7, 3.3), 0.3, {
        "bath": 0.85, "toilet": 1.15, "washstand": 1.5, "wall cabinet": 0.1, "towel": 2.5,
    }),
    "hall": Plan(0.12, (4, 9), 2, {
        "meeting": 1.2, "dining": 1.5, "lounge": 0.9, "chair row": 1.3, "armchair": 1.5,
        "coffee table": 0.6, "bookshelf": 0.7,
        "cabinet": 0.6, "kitchen run": 0.2, "bench": 0.3, "end table": 0.6, "office chair": 1,
        "chair": 1, "board": 1.2, "bin": 0.7,
    }),
}  # fmt: skip
_EVERYWHERE = {
    "bin": 1,
    "picture": 0.6,
    "photo": 0.9,
    "carton": 1,
    "bag": 1,
    "shoes": 1,
    "ledge": 0.3,
    "trinket": 1.5,
}
_HUNG = {
    "picture": (1, 1.6), "photo": (1, 1.7),
    "board": (0.8, 1), "mirror": (0.7, 1.2), "towel": (0.5, 1.1),
    "ledge": (1, 1.7), "wall cabinet": (1.3, 1.5), "trinket": (0.4, 1.5),
}  # fmt: skip
"""For things that hang on a wall, the range of heights of the lower edge, in metres."""
_FREE_STANDING = {
    "dining": 0.8, "meeting": 0.9, "office chair": 0.8, "chair": 0.6, "armchair": 0.5, "stool": 0.7,
    "ottoman": 0.7, "lounge": 0.25, "workplace": 0.2, "chair row": 0.3, "bag": 0.4, "shoes": 0.5,
    "carton": 0.3, "bin": 0.1, "bookshelf": 0.1, "kitchen run": 0.08, "end table": 0.5,
    "coffee table": 0.8,
}  # fmt: skip
"""The chance of standing away from the walls."""
_TURNING = "office chair", "chair", "armchair", "stool", "ottoman", "bag", "shoes", "carton", "bin"


def lived_in_room(rng: Generator) -> Room:
    plan = list(PLANS.values())[rng.choice(len(PLANS), p=[each.share for each in PLANS.values()])]
    room = Room(np.append(rng.uniform(*plan.sides, 2), rng.uniform(2.35, 3.1)))
    scale = (room.size[0] * room.size[1]) ** 0.5 / np.mean(plan.sides)
    walls = build_shell(room, 0.12 * room.size[:2].mean(), plan.windows * scale, rng)
    clutter = rng.uniform(0.1, 0.45) * room.size[:2].mean()
    for contents, more in (plan.contents, scale), (_EVERYWHERE, clutter):
        for kind, count in contents.items():
            for _ in range(int(count * more * rng.uniform(0.7, 1.3) + rng.random())):
                # A second or third draw may be small enough to fit.
                any(_place(room, walls, kind, rng) for _ in range(3))
    return room


def _place(room: Room, walls: Sequence[Wall], kind: str, rng: Generator) -> bool:
    items, lengths = group(kind, rng), np.cumsum([wall.length for wall in walls])
    boxes = np.array([item.box for item in items])
    left, right = (boxes[:, 0] - boxes[:, 3] / 2).min(), (boxes[:, 0] + boxes[:, 3] / 2).max()

    def anywhere() -> list[Item]:
        turn = rng.uniform(0, 7) if kind in _TURNING or rng.random() < 0.1 else rng.normal(0, 0.03)
        spot = [*rng.uniform(-0.45, 0.45, 2) * room.size[:2], 0]
        return moved(items, spot, turn + rng.integers(4) * np.pi / 2)

    def by_wall() -> list[Item]:
        wall = walls[np.searchsorted(lengths, rng.uniform(0, lengths[-1]))]
        # Often in a corner.
        slack = max(wall.length - (right - left) - 0.04, 0) / 2
        x = slack * np.clip(rng.uniform(-1.5, 1.5), -1, 1) - (left + right) / 2
        if kind in _HUNG:
            return wall.holding(items, x, 0.001, rng.uniform(*_HUNG[kind]))
        if kind in _TURNING:
            askew = moved(items, [0, 0, 0], rng.normal(0, 0.25))
            return wall.holding(askew, x, rng.uniform(0.02, 0.25))
        return wall.holding(items, x, 0.005 + rng.exponential(0.03))

    propose = anywhere if rng.random() < _FREE_STANDING.get(kind, 0) else by_wall
    return bool(room.place(propose, gap=0, attempts=10))
