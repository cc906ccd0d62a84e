"""The catalogue: one function for each kind of object, giving parts in its own frame.

Size ranges overlap between classes and all draw on one palette, so only shape tells them apart.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.random import Generator

from bench.datasets.generator.parts import Item, Part, Shape, pick, slab

Maker = Callable[[Generator], list[Part]]


def make(name: str, maker: Maker, rng: Generator) -> Item:
    greys, tints = rng.uniform(0.12, 0.88, (3, 1)), rng.normal(0, 0.12, (3, 3))
    return Item(name, maker(rng), (greys + tints).clip(0, 1))


def chair(rng: Generator) -> list[Part]:
    width, depth = rng.uniform(0.4, 0.62, 2)
    seat, height = rng.uniform(0.4, 0.5), rng.uniform(0.75, 1.15)
    back = pick(rng, [seat, (seat + height) / 2], p=[0.6, 0.4])
    parts = [
        slab(width, depth, seat - rng.uniform(0.03, 0.09), seat),
        slab(width, 0.05, back, height, y=depth / 2 - 0.02, tilt=rng.uniform(0, 0.2)),
        *(
            slab(0.04, 0.04, seat, back + 0.05, x, depth / 2 - 0.04, tone=1)
            for x in sides(width - 0.06)
        ),
        *(legs(rng, width, depth, seat) if rng.random() < 0.7 else pedestal(width, seat)),
    ]
    if rng.random() < 0.3:
        parts += [
            slab(0.05, depth * 0.8, seat + 0.15, seat + 0.19, x, tone=1) for x in sides(width)
        ]
    return parts


def dining_table(rng: Generator) -> list[Part]:
    return table(rng, rng.uniform(0.9, 2.1), rng.uniform(0.75, 1.15), rng.uniform(0.72, 0.82))


def small_table(rng: Generator) -> list[Part]:
    if rng.random() < 0.5:
        return table(rng, *rng.uniform((0.45, 0.45, 0.72), (0.72, 0.68, 1.15)))
    return table(rng, rng.uniform(0.7, 1.3), rng.uniform(0.42, 0.7), rng.uniform(0.45, 1.1))


def sofa(rng: Generator) -> list[Part]:
    width, depth, height = rng.uniform((1.3, 0.75, 0.7), (2.2, 1.1, 1.05))
    feet, seat, arm, back = rng.uniform((0, 0.36, 0.1, 0.15), (0.12, 0.48, 0.24, 0.3))
    places = round(width / 0.7)
    place, arm_top = (width - 2 * arm) / places, rng.uniform(seat + 0.12, height)
    parts = [
        slab(width, depth, feet, seat - 0.1),
        slab(width, back, seat - 0.1, height, y=(depth - back) / 2),
        *(slab(arm, depth, feet, arm_top, x) for x in sides(width - arm)),
        *legs(rng, width, depth, feet + 0.01),
    ]
    if width > 1.7 and rng.random() < 0.6:
        chaise, side = rng.uniform(0.35, 0.75), pick(rng, sides(width - 0.75))
        parts.append(slab(0.75, chaise, 0, seat, side, -(depth + chaise) / 2, tone=2))
    for x in (np.arange(places) - (places - 1) / 2) * place:
        parts.append(slab(place - 0.03, depth - back, seat - 0.1, seat, x, -back / 2, tone=2))
        if rng.random() < 0.4:
            parts.append(
                slab(0.42, 0.2, seat, seat + 0.36, x, depth / 2 - back - 0.08, Shape.BALL, 1)
            )
    return parts


def bed(rng: Generator) -> list[Part]:
    width, length, top = rng.uniform((0.75, 1.6, 0.4), (1.6, 2.15, 0.68))
    frame = rng.uniform(0.02, 0.22)
    parts = [
        slab(width, length, frame, top - 0.15, tone=1),
        slab(width - 0.04, length - 0.06, top - 0.15, top),
        slab(width + 0.03, length * 0.6, top - 0.2, top + 0.04, y=-length * 0.18, tone=2),
        *legs(rng, width, length, frame),
    ]
    for x in sides(width / 2) if width > 1.25 else [0]:
        parts.append(slab(0.6, 0.4, top - 0.04, top + 0.15, x, length / 2 - 0.3, Shape.BALL, 2))
    if rng.random() < 0.75:
        parts.append(slab(width, 0.06, 0, rng.uniform(0.75, 1.15), y=length / 2, tone=1))
    return parts


def bookshelf(rng: Generator) -> list[Part]:
    width, depth, height = _storage_size(rng)
    boards = np.linspace(0.06, height, max(3, round(height / rng.uniform(0.3, 0.42)) + 1))
    parts = [
        slab(width, 0.02, 0, height, y=depth / 2 - 0.01),
        *(slab(0.03, depth, 0, height, x) for x in sides(width - 0.03)),
        *(slab(width, depth, z - 0.03, z) for z in boards),
    ]
    for z, x in product(boards[:-1], sides(width / 2 - 0.03)):
        if rng.random() < 0.6:
            run = rng.uniform(0.1, width / 2 - 0.05)
            tall = rng.uniform(0.5, 0.8) * np.diff(boards)[0]
            tone = int(rng.integers(1, 3))
            parts.append(slab(run, 0.18, z, z + tall, x, depth / 2 - 0.13, tone=tone))
    return parts


def cabinet(rng: Generator) -> list[Part]:
    width, depth, height = _storage_size(rng)
    feet = pick(rng, [0.01, 0.12])
    columns, rows = max(1, round(width / 0.5)), pick(rng, [1, round(height / 0.35)])
    door_width, door_height = width / columns, (height - feet) / rows
    parts = [slab(width, depth, feet, height), *legs(rng, width, depth, feet)]
    for column, row in product(range(columns), range(rows)):
        x, z = (column + 0.5) * door_width - width / 2, feet + (row + 0.5) * door_height
        parts.append(
            Part((x, -depth / 2, z), (door_width - 0.03, 0.03, door_height - 0.03), tone=2)
        )
        parts.append(Part((x, -depth / 2 - 0.025, z), (0.12, 0.03, 0.03), tone=1))
    return parts


def floor_clutter(rng: Generator) -> list[Part]:
    """A carton, a bin, a beanbag, a plant or a standard lamp."""
    width, depth, height = rng.uniform((0.25, 0.25, 0.2), (0.55, 0.55, 0.6))
    if rng.random() < 0.65:
        return [slab(width, depth, 0, height, shape=_any_shape(rng))]
    top = rng.uniform(0.9, 1.7)
    crown = slab(width, width, top - height, top, shape=_any_shape(rng, 1, 3))
    return [crown, *pedestal(0.35, top - height / 2)]


def small_clutter(rng: Generator) -> list[Part]:
    width, depth, height = rng.uniform((0.08, 0.08, 0.04), (0.35, 0.25, 0.35))
    return [slab(width, depth, 0, height, shape=_any_shape(rng))]


def wall_clutter(rng: Generator) -> list[Part]:
    """A picture, a board or a radiator."""
    width, depth, bottom, height = rng.uniform((0.4, 0.03, 0.2, 0.4), (1.3, 0.12, 1.3, 0.9))
    return [slab(width, depth, bottom, bottom + height)]


def table(rng: Generator, width: float, depth: float, height: float) -> list[Part]:
    under = height - rng.uniform(0.03, 0.06)
    if width < 1.3 and rng.random() < 0.35:
        return [slab(width, width, under, height, shape=Shape.CYLINDER), *pedestal(0.5, under)]
    ends = [slab(0.04, depth * 0.8, 0, under, x, tone=1) for x in sides(width - 0.08)]
    supports = ends if rng.random() < 0.25 else legs(rng, width, depth, under)
    return [slab(width, depth, under, height), *supports]


def _storage_size(rng: Generator) -> np.ndarray:
    if rng.random() < 0.4:
        return rng.uniform((0.45, 0.45, 0.72), (0.72, 0.68, 1.15))
    return rng.uniform((0.7, 0.3, 0.7), (1.8, 0.62, 2.1))


def legs(rng: Generator, width: float, depth: float, height: float) -> list[Part]:
    side, shape = rng.uniform(0.035, 0.07), _any_shape(rng, 0, 2)
    feet = product(sides(width - side - 0.02), sides(depth - side - 0.02))
    return [slab(side, side, 0, height, x, y, shape, tone=1) for x, y in feet]


def pedestal(base: float, height: float) -> list[Part]:
    return [
        slab(0.07, 0.07, 0, height - 0.01, shape=Shape.CYLINDER, tone=1),
        slab(base * 0.9, base * 0.9, 0, 0.05, shape=Shape.CYLINDER, tone=1),
    ]


def _any_shape(rng: Generator, first: int = 0, end: int = 3) -> Shape:
    return Shape(int(rng.integers(first, end)))


def sides(span: float) -> tuple[float, float]:
    return -span / 2, span / 2
