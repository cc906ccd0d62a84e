"""Floor, ceiling and walls, with their doors and windows. A wall's face is its plane y = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from bench.datasets.generator.furniture import sides
from bench.datasets.generator.parts import Item, Part, pick, slab
from bench.datasets.generator.room import Room
from bench.datasets.generator.synthetic.catalogue import piece
from bench.datasets.generator.synthetic.finishes import ANY, PALE, WOOD, palette
from bench.datasets.generator.synthetic.groups import backed, moved

_THICKNESS = 0.14
_OUTSIDE = 1.2


@dataclass(frozen=True)
class Wall:
    middle: np.ndarray
    yaw: float
    length: float

    def holding(
        self, items: Sequence[Item], x: float = 0, gap: float = 0, z: float = 0
    ) -> list[Item]:
        return moved(moved(items, [x, -gap, z], 0), self.middle, self.yaw)


@dataclass(frozen=True)
class Opening:
    width: float
    bottom: float
    top: float
    items: list[Item]
    clear: Part
    """What furniture must keep out of."""


def build_shell(room: Room, doors: float, windows: float, rng: Generator) -> list[Wall]:
    """Adds them to the room, with about so many doors and windows. Returns the walls' faces."""
    (width, depth, height), paint = room.size, palette(PALE, rng)
    floor = slab(width + _OUTSIDE, depth + _OUTSIDE, -0.1, 0)
    room.items.append(Item("floor", [floor], palette(ANY, rng)))
    room.items.append(Item("ceiling", [slab(width, depth, height, height + 0.1)], paint))
    walls = [_face(np.zeros(3), room.size, k, 1) for k in range(4)]
    for _ in range(rng.choice(3, p=[0.4, 0.4, 0.2])):
        # A corner cut off, a chimney or a pillar.
        size = np.append(rng.uniform(0.25, np.maximum(0.3, room.size[:2] / 2.8)), height)
        along = rng.permutation([pick(rng, (-1, 1)), pick(rng, (-1, 1, rng.uniform(-1, 1)))])
        middle = np.append(along * (room.size - size)[:2] / 2, 0)
        block = Item("wall", [slab(size[0], size[1], 0, height)], paint, middle)
        room.items.append(block)
        room.taken = np.vstack([room.taken, block.box])
        walls += [_face(middle, size, k, -1) for k in range(4)]
    openings = [_door(rng) for _ in range(1 + rng.poisson(doors))]
    openings += [_window(height, rng) for _ in range(rng.poisson(windows))]
    fitted = [_fit(room, walls[:4], opening, rng) for opening in openings]
    skirting = rng.uniform(0.06, 0.14) * (rng.random() < 0.6)
    for k, wall in enumerate(walls[:4]):
        holes = sorted((fit[1:] for fit in fitted if fit and fit[0] == k), key=lambda hole: hole[0])
        colors = paint if rng.random() < 0.85 else palette(ANY, rng)
        masonry = _masonry(wall.length, height, holes, skirting)
        room.items += wall.holding([Item("wall", masonry, colors)])
    return walls


def _face(middle: np.ndarray, size: np.ndarray, k: int, side: int) -> Wall:
    """The k-th of a box, seen from inside if `side` is 1, and from outside if it is −1."""
    yaw = k * np.pi / 2
    towards = np.array([-np.sin(yaw), np.cos(yaw), 0])
    return Wall(middle + side * towards * size[1 - k % 2] / 2, yaw, size[k % 2])


def _fit(
    room: Room, walls: Sequence[Wall], opening: Opening, rng: Generator
) -> tuple[int, float, Opening] | None:
    """Puts `opening` in a wall. Returns (wall index, offset, opening), or None if none fits."""
    for k in rng.integers(len(walls), size=8):
        slack = (walls[k].length - opening.clear.size[0]) / 2
        x = slack * np.clip(rng.uniform(-1.3, 1.3), -1, 1)
        space = replace(opening.items[0], parts=[opening.clear], position=np.zeros(3), yaw=0)
        [clear] = walls[k].holding([space], x)
        if slack > 0 and room.is_free(clear.box[None], 0):
            room.taken = np.vstack([room.taken, clear.box])
            room.items += walls[k].holding(opening.items, x)
            return k, x, opening
    return None


def _masonry(
    length: float, height: float, holes: Sequence[tuple[float, Opening]], skirting: float
) -> list[Part]:
    spans: list[tuple[float, float, float, float]] = []
    start = -length / 2 - _THICKNESS
    for x, hole in holes:
        left, right = x - hole.width / 2, x + hole.width / 2
        spans.append((start, left, 0, height))
        spans += [(left, right, 0, hole.bottom), (left, right, hole.top, height)]
        start = right
    parts = []
    for left, right, bottom, top in [*spans, (start, length / 2 + _THICKNESS, 0, height)]:
        if top > bottom and right > left:
            width, x = right - left, (left + right) / 2
            parts.append(slab(width, _THICKNESS, bottom, top, x, _THICKNESS / 2))
            if skirting and not bottom:
                parts.append(slab(width, 0.03, 0, skirting, x, tone=1))
    return parts


def _frame(width: float, bottom: float, top: float, depth: float, rng: Generator) -> list[Part]:
    trim, proud = rng.uniform((0.04, 0.005), (0.11, 0.03))
    y, depth = (depth - proud) / 2, depth + proud
    posts = [slab(trim, depth, bottom, top, x, y, tone=2) for x in sides(width + trim - 0.03)]
    return [*posts, slab(width + 2 * trim - 0.03, depth, top - 0.015, top + trim, y=y, tone=2)]


def _door(rng: Generator) -> Opening:
    double, state = rng.random() < 0.12, pick(rng, ["shut", "open", "none"], p=[0.55, 0.3, 0.15])
    width = rng.uniform(1.2, 1.8) if double else rng.uniform(0.68, 1.0)
    top = rng.uniform(1.98, 2.15)
    colors = palette(WOOD if rng.random() < 0.6 else PALE, rng)
    frame = _frame(width, 0, top, 0.16, rng)
    swung = state == "open" and not double
    x, y = (width / 2, 0) if swung else (0, pick(rng, [0.025, 0.06, 0.12]))
    handle = x + (width / 2 - 0.08) * (not double) * (1 if swung else pick(rng, (-1, 1)))
    leaf = [slab(width, 0.045, 0.01, top, x, y), slab(0.1, 0.15, 0.96, 1.03, handle, y, tone=1)]
    if rng.random() < 0.2:
        leaf.append(slab(rng.uniform(0.15, 0.5), 0.05, rng.uniform(1, 1.4), 1.75, x, y, tone=1))
    items = [Item("door", frame if state == "none" or swung else frame + leaf, colors)]
    if swung:
        angle = pick(rng, [rng.uniform(0.3, 2.6), rng.normal(1.55, 0.1)])
        side = pick(rng, (-1, 1))
        yaw = -angle if side < 0 else np.pi + angle
        items.append(Item("door", leaf, colors).at([side * width / 2, -0.03, 0], yaw))
    reach = width if swung else 0.5
    clear = slab(width + 0.2, reach, 0, top + 0.1, y=-reach / 2 - 0.001)
    return Opening(width, 0, top, items, clear)


def _window(ceiling: float, rng: Generator) -> Opening:
    width = pick(rng, [rng.uniform(0.6, 1.4), rng.uniform(1.2, 3), rng.uniform(1, 6)])
    bottom = pick(rng, [rng.uniform(0.6, 1.15), 0.25, 1.4], p=[0.75, 0.12, 0.13])
    top = rng.uniform(2.02, ceiling - 0.12)
    recess, sill = rng.uniform((0.04, 0), (0.28, 0.08))
    parts = _frame(width, bottom, top, recess, rng)
    y = (recess - sill) / 2
    parts.append(slab(width + 0.1, recess + sill, bottom - 0.03, bottom + 0.01, y=y, tone=2))
    panes = max(1, round(width / rng.uniform(0.5, 1.2)))
    mullions = np.linspace(*sides(width - 0.07), panes + 1)
    parts += [slab(0.07, 0.05, bottom, top, x, recess, tone=2) for x in mullions]
    for z in [bottom, *[rng.uniform(bottom + 0.3, top - 0.3)] * rng.integers(2)]:
        parts.append(slab(width, 0.05, z, z + 0.07, y=recess, tone=2))
    # Glass gives no depth, but a blind does.
    if (blind := pick(rng, [0, rng.uniform(0.2, 0.8), 1], p=[0.35, 0.25, 0.4])) > 0:
        parts.append(
            slab(width, 0.02, top - blind * (top - bottom), top, y=recess * rng.uniform(0.2, 1))
        )
    items, span = [Item("window", parts, palette(PALE, rng))], width + 0.15
    if rng.random() < 0.45:
        span = width + rng.uniform(0.2, 0.6)
        hem = pick(rng, [0.05, max(bottom - 0.2, 0.05)], p=[0.6, 0.4])
        shut, colors = rng.random() < 0.45, None
        for side in [0] if shut else [-1, 1][rng.random() < 0.2 :]:
            drawn = span if shut else span * rng.uniform(0.15, 0.42)
            curtain = piece("curtain", rng, width=drawn, height=top + 0.1 - hem)
            colors = curtain.colors if colors is None else colors
            x, gap = side * (span - drawn) / 2, sill + rng.uniform(0, 0.08)
            items.append(backed(replace(curtain, colors=colors), x, hem, gap))
        return Opening(width, bottom, top, items, slab(span, 0.3, hem, top + 0.1, y=-0.151))
    if bottom > 0.85 and rng.random() < 0.4:
        items.append(backed(piece("radiator", rng), gap=0.02))
        clear = slab(max(span, items[1].box[3]), 0.3, 0, top, y=-0.151)
        return Opening(width, bottom, top, items, clear)
    return Opening(width, bottom, top, items, slab(span, 0.3, bottom + 0.15, top, y=-0.151))
