"""The shapes of seats, beds, tables and storage. Each stands on the origin, its back to +y."""

from itertools import product

import numpy as np
from numpy.random import Generator

from bench.datasets.generator import furniture
from bench.datasets.generator.furniture import legs, sides
from bench.datasets.generator.parts import Part, Shape, pick, slab


def office_chair(rng: Generator) -> list[Part]:
    width, seat, top = rng.uniform((0.44, 0.44, 0.8), (0.58, 0.56, 1.2))
    back = seat + rng.uniform(0, 0.18)
    parts = [
        slab(width, width, seat - 0.1, seat, shape=Shape.ROUNDED),
        slab(width, 0.09, back, top, 0, width / 2, Shape.ROUNDED, tilt=rng.uniform(0, 0.25)),
        slab(0.08, 0.05, seat - 0.1, back + 0.1, y=width / 2 + 0.03, tone=1),
        slab(0.07, 0.07, 0.08, seat, shape=Shape.CYLINDER, tone=1),
        *(slab(x, y, 0.03, 0.11, tone=1) for x, y in ((0.62, 0.06), (0.06, 0.62))),
    ]
    for x in sides(width + 0.08) if rng.random() < 0.7 else ():
        parts.append(slab(0.06, 0.3, seat + 0.17, seat + 0.21, x))
        parts.append(slab(0.04, 0.06, seat, seat + 0.2, x))
    return parts


def upholstered(rng: Generator, low: float, high: float) -> list[Part]:
    """An armchair or a sofa, which may go round a corner."""
    width, depth, top = rng.uniform((low, 0.65, 0.66), (high, 1.05, 1.0))
    feet, seat, arm, back = rng.uniform(
        (0, 0.38, 0.07, 0.15), (0.18, 0.5, min(width / 4, 0.3), 0.35)
    )
    shape = pick(rng, [Shape.BLOCK, Shape.ROUNDED], p=[0.3, 0.7])
    places = max(1, round(width / 0.75))
    parts = [slab(width, depth, feet, seat - 0.08), *legs(rng, width, depth, feet + 0.01)]
    parts.append(slab(width, back / 2, feet, top - 0.08, y=depth / 2 - back / 4))
    if rng.random() < 0.85:
        arm_top = rng.uniform(seat + 0.1, min(top, 0.85))
        parts += [slab(arm, depth, feet, arm_top, x, 0, shape) for x in sides(width - arm)]
    place, lean = (width - arm) / places, rng.uniform(0.05, 0.35)
    for x in (np.arange(places) - (places - 1) / 2) * place:
        parts.append(slab(place, depth, seat - 0.18, seat, x, -0.02, shape))
        parts.append(
            slab(place, back, seat - 0.1, top, x, (depth - back) / 2 - 0.05, shape, tilt=lean)
        )
    if width > 1.9 and rng.random() < 0.35:
        wing, side = rng.uniform(0.5, 1.7), pick(rng, (-1, 1))
        y = -(depth + wing) / 2
        parts.append(
            slab(depth, wing + 0.2, feet, seat, side * (width - depth) / 2, y + 0.1, shape)
        )
        if wing > 0.9:
            parts.append(
                slab(back, wing + depth, feet, top, side * (width - back) / 2, -wing / 2, shape)
            )
    return parts


def bed(rng: Generator) -> list[Part]:
    width, length, top, under = rng.uniform((0.9, 1.9, 0.42, 0), (2.0, 2.2, 0.8, 0.3))
    parts = [
        slab(width - 0.04, length, under, max(top - 0.15, under + 0.1), tone=1),
        slab(width + 0.06, length, top - rng.uniform(0.2, 0.4), top, shape=Shape.ROUNDED),
        slab(
            width, length * rng.uniform(0.2, 0.7), top - 0.2, top + 0.08, 0, -0.25, Shape.ROUNDED, 2
        ),
        *legs(rng, width, length, under + 0.01),
    ]
    for y, chance, tallest in (length / 2, 0.7, 0.7), (-length / 2, 0.25, 0.25):
        if rng.random() < chance:
            parts.append(slab(width, 0.06, under, top + rng.uniform(0.1, tallest), y=y, tone=1))
    return parts


def table(rng: Generator, low: tuple[float, ...], high: tuple[float, ...]) -> list[Part]:
    width, depth, height = rng.uniform(low, high)
    parts = furniture.table(rng, width, depth, height)
    if parts[0].shape == Shape.BLOCK and rng.random() < 0.5:
        apron = rng.uniform(0.08, 0.2)
        parts.append(slab(width - 0.08, depth - 0.08, height - apron, height - 0.03))
    if parts[0].shape == Shape.BLOCK and rng.random() < 0.3:
        feet = product(sides(width - 0.13), sides(depth - 0.13))
        parts += [slab(0.1, 0.1, 0, height - 0.03, x, y) for x, y in feet]
    if parts[0].shape == Shape.BLOCK and height < 0.68 and rng.random() < 0.4:
        parts.append(slab(width - 0.05, depth - 0.05, 0.12, 0.15))
    return parts


def desk(rng: Generator) -> list[Part]:
    width, depth, top = rng.uniform((0.9, 0.52, 0.7), (2.1, 0.85, 0.8))
    parts = [slab(width, depth, top - 0.04, top), *legs(rng, width, depth, top - 0.02)]
    for side in -1, 1:
        if (end := pick(rng, [0, 0.04, 0.42], p=[0.3, 0.4, 0.3])) and end < width / 2.5:
            parts.append(
                slab(end, depth - 0.03, 0.02, top - 0.03, side * (width - end) / 2, tone=2)
            )
    if rng.random() < 0.5:
        parts.append(slab(width, 0.03, rng.uniform(0, 0.45), top, y=depth / 2 - 0.05))
    if rng.random() < 0.12:
        wing, x = rng.uniform(0.6, 1.2), pick(rng, sides(width - 0.55))
        parts.append(slab(0.55, wing, top - 0.04, top, x, -(depth + wing) / 2))
        parts.append(slab(0.55, 0.04, 0, top, x, -depth / 2 - wing + 0.02))
    elif rng.random() < 0.12:
        high = top + rng.uniform(0.4, 0.8)
        parts += [slab(0.03, 0.28, top, high, x, depth / 2 - 0.14) for x in sides(width - 0.03)]
        parts.append(slab(width, 0.28, high - 0.04, high, y=depth / 2 - 0.14))
    return parts


def cupboard(
    rng: Generator,
    low: tuple[float, ...],
    high: tuple[float, ...],
    drawers: float,
    width: float = 0,
) -> list[Part]:
    """`drawers` is the chance of drawers in place of doors."""
    own, depth, height = rng.uniform(low, high)
    width, plinth = width or own, pick(rng, [0, 0.09]) * (height > 0.6)
    rows = max(2, round(height / rng.uniform(0.2, 0.35))) if rng.random() < drawers else 1
    columns = max(1, round(width / (0.5 if rows == 1 else 0.8)))
    across, up = width / columns, (height - plinth) / rows
    parts = [slab(width, depth, plinth, height), slab(width, depth - 0.07, 0, height / 2, y=0.035)]
    for k in range(rows * columns):
        x, z = (k % columns + 0.5) * across - width / 2, plinth + (k // columns + 0.5) * up
        parts.append(Part((x, -depth / 2, z), (across - 0.03, 0.03, up - 0.03), tone=2))
        parts.append(Part((x, -depth / 2 - 0.02, z), (0.1, 0.03, 0.03), tone=1))
    return parts


def shelves(rng: Generator, books: bool) -> list[Part]:
    width, depth, height = rng.uniform((0.55, 0.25, 0.8), (2.2 if books else 1.3, 0.45, 2.2))
    boards = np.linspace(0.08, height, max(3, round(height / rng.uniform(0.3, 0.42)) + 1))
    uprights = np.linspace(-width / 2, width / 2, round(width / 0.8) + 1)
    parts = [slab(width, depth, z - 0.03, z) for z in boards]
    if books or rng.random() < 0.3:
        parts += [slab(0.03, depth, 0, height, x) for x in uprights]
        parts.append(slab(width, 0.02, 0, height, y=depth / 2))
    else:
        parts += legs(rng, width, depth, height)
    for z in np.repeat(boards[:-1], round(width * (3 if books else 1.5))):
        run, tall, deep = rng.uniform((0.08, 0.14, 0.5), (0.5, 0.29, 0.95))
        x, tone = rng.uniform(-0.5, 0.5) * (width - run), int(rng.integers(1, 3))
        parts.append(slab(run, depth * deep, z, z + tall, x, depth * (1 - deep) / 2, tone=tone))
    return parts
