"""The shapes of appliances, bathroom fittings, hangings and loose things."""

import numpy as np
from numpy.random import Generator

from bench.datasets.generator.furniture import legs, pedestal, sides
from bench.datasets.generator.parts import Part, Shape, pick, slab


def refrigerator(rng: Generator) -> list[Part]:
    small = rng.random() < 0.3
    low, high = (
        ((0.44, 0.45, 0.5), (0.56, 0.6, 0.95)) if small else ((0.6, 0.6, 1.45), (0.95, 0.8, 1.85))
    )
    width, depth, height = rng.uniform(low, high)
    split, x = height * rng.uniform(0.35, 0.75), pick(rng, (-0.4, 0, 0.4)) * width
    doors = [(0.04, height)] if small else [(0.06, split - 0.015), (split + 0.015, height)]
    parts = [slab(width, depth - 0.07, 0, height, y=0.035)]
    for bottom, top in doors:
        parts.append(slab(width, 0.06, bottom, top, y=0.025 - depth / 2))
        if not small:
            parts.append(slab(0.04, 0.05, bottom + 0.1, top - 0.1, x, -depth / 2 - 0.03, tone=1))
    return parts


def hollow(width: float, depth: float, bottom: float, top: float, rim: float) -> list[Part]:
    return [
        slab(width, depth, bottom, bottom + 0.04),
        *(slab(rim, depth, bottom, top, x) for x in sides(width - rim)),
        *(slab(width, rim, bottom, top, y=y) for y in sides(depth - rim)),
    ]


def waste_bin(rng: Generator) -> list[Part]:
    scale = pick(rng, [1, 1.35, 1.9], p=[0.5, 0.25, 0.25])
    width, depth, height = scale * rng.uniform((0.24, 0.2, 0.28), (0.36, 0.3, 0.46))
    height *= pick(rng, [1, 1.7], p=[0.8, 0.2]) if scale < 1.5 else 1
    if rng.random() < 0.55:
        inside = slab(width, depth, 0, height * rng.uniform(0.1, 0.8), tone=2)
        return [inside, *hollow(width, depth, 0, height, 0.03)]
    shape = pick(rng, [Shape.CYLINDER, Shape.ROUNDED, Shape.BLOCK])
    body = slab(
        width * 0.92, depth * 0.92, -0.1 * (shape == Shape.ROUNDED), height - 0.03, shape=shape
    )
    return [body, slab(width, depth, height - 0.07, height, shape=shape, tone=2)]


def radiator(rng: Generator) -> list[Part]:
    width, depth, bottom, top = rng.uniform((0.6, 0.08, 0, 0.45), (1.9, 0.3, 0.15, 0.85))
    if rng.random() < 0.6:
        grille = slab(width - 0.1, depth / 2, top, top + 0.01, tone=1)
        return [slab(width, depth, bottom, top), grille]
    fins = np.arange(-width / 2, width / 2, 0.08)
    return [slab(0.06, depth, bottom, top, x, 0, Shape.ROUNDED) for x in fins]


def block(
    rng: Generator, low: tuple[float, ...], high: tuple[float, ...], soft: float = 0
) -> list[Part]:
    width, depth, height = rng.uniform(low, high)
    rounded = Shape.ROUNDED if rng.random() < 0.7 else Shape.BALL
    return [slab(width, depth, 0, height, shape=rounded if rng.random() < soft else Shape.BLOCK)]


def ottoman(rng: Generator) -> list[Part]:
    width, depth, top = rng.uniform((0.4, 0.38, 0.36), (1.1, 0.7, 0.48))
    shape = pick(rng, [Shape.CYLINDER, Shape.ROUNDED, Shape.BLOCK])
    base = slab(width * 0.8, depth * 0.8, 0, 0.2, shape=shape)
    return [slab(width, depth, 0.04, top, shape=shape), base]


def toilet(rng: Generator) -> list[Part]:
    width, length, seat, top = rng.uniform((0.36, 0.44, 0.39, 0.68), (0.42, 0.54, 0.46, 0.85))
    parts = [
        slab(width * 0.6, length + 0.1, 0, seat - 0.1, y=0.1, shape=Shape.CYLINDER),
        slab(width, length, 0.12, seat, shape=Shape.ROUNDED),
        slab(width, length + 0.04, seat - 0.08, seat - 0.01, shape=Shape.CYLINDER),
        slab(width * 0.6, 0.3, seat - 0.15, seat - 0.02, y=length / 2 + 0.05),
    ]
    if rng.random() < 0.8:
        parts.append(slab(width + 0.1, 0.21, seat - 0.05, top, 0, length / 2 + 0.11, Shape.ROUNDED))
    if rng.random() < 0.35:
        lid = slab(width, 0.04, seat, seat + 0.42, 0, length / 2 - 0.02, Shape.ROUNDED, tilt=0.1)
        parts.append(lid)
    return parts


def sink(rng: Generator, width: float, depth: float) -> list[Part]:
    """The parts of a sink whose rim is at height 0."""
    deep = rng.uniform(0.12, 0.22)
    parts = hollow(width, depth, -deep, 0.015, rng.uniform(0.03, 0.07))
    parts.append(slab(0.04, 0.12, 0, rng.uniform(0.05, 0.2), y=depth / 2 - 0.06, tone=1))
    return [*parts, slab(0.04, depth, -deep, 0)] if width > 0.68 else parts


def drape(rng: Generator, width: float, height: float) -> list[Part]:
    pitch, depth = rng.uniform((0.08, 0.04), (0.25, 0.2))
    xs = np.linspace(pitch / 2 - width / 2, width / 2 - pitch / 2, max(2, round(width / pitch)))
    ys = rng.normal(0, depth / 6, len(xs))
    ys += rng.uniform(0, 0.07) * np.sin(xs * rng.uniform(1, 5) + rng.uniform(0, 7))
    folds = []
    for x, y in zip(xs, ys, strict=True):
        across, tilt = pitch * rng.uniform(1.05, 1.9), rng.normal(0, 0.025)
        folds.append(slab(across, depth, 0, height, x, y, Shape.CYLINDER, tilt=tilt))
    return folds


def panel(rng: Generator, low: tuple[float, ...], high: tuple[float, ...]) -> list[Part]:
    """A flat panel with a border: a picture, a board or a mirror."""
    (width, depth, height), border = rng.uniform(low, high), rng.uniform(0, 0.1)
    face = slab(width - border, depth, border / 2, height - border / 2, y=-0.002)
    return [face, slab(width, depth, 0, height, tone=1)]


def screen(rng: Generator, low: float, high: float) -> list[Part]:
    width, foot = rng.uniform((low, 0.05), (high, 0.18))
    return [slab(width, 0.05, foot, foot + width * 0.6, tilt=0.05), *pedestal(0.24, foot + 0.1)]


def stool(rng: Generator) -> list[Part]:
    width, top = rng.uniform((0.3, 0.45), (0.42, 0.8))
    seat = slab(width, width, top - 0.06, top, shape=Shape.CYLINDER)
    return [seat, *legs(rng, width, width, top - 0.03)]


def heap(rng: Generator, size: float) -> list[Part]:
    """Bags, shoes, plants or laundry."""
    count, parts = rng.integers(1, 4), []
    lumps = rng.uniform((0.4, 0.3, 0.2, -0.3, -0.25), (1, 0.8, 1, 0.3, 0.25), (count, 5))
    for tone, (width, depth, top, x, y) in enumerate(size * lumps):
        shape, tilt = pick(rng, [Shape.ROUNDED, Shape.BALL]), rng.normal(0, 0.2)
        parts.append(slab(width, depth, 0, top, x, y, shape, tone, tilt))
    return parts


def lamp(rng: Generator, low: float, high: float) -> list[Part]:
    width, top = rng.uniform((0.2, low), (0.42, high))
    shade = slab(width, width, top - width * 0.7, top, shape=Shape.CYLINDER)
    return [shade, *pedestal(0.22, top - 0.1)]
