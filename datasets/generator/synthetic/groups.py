"""Things that stand together. A group's wall, if it has one, is the plane y = 0, on its +y side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bench.datasets.generator.furniture import sides
from bench.datasets.generator.parts import Item, Part, Shape, pick, slab
from bench.datasets.generator.synthetic.catalogue import piece
from bench.datasets.generator.synthetic.finishes import ANY, PALE, palette
from bench.datasets.generator.synthetic.fittings import hollow

_SMALL_THINGS = "trinket", "trinket", "trinket", "trinket", "shoes", "appliance", "table lamp"
_SURFACES = "table", "desk", "cabinet", "dresser", "nightstand", "refrigerator", "ledge"


def group(kind: str, rng: Generator) -> list[Item]:
    """One of `GROUPS`, or else one piece of the catalogue."""
    if kind in GROUPS:
        return GROUPS[kind](rng)
    item = backed(piece(kind, rng))
    return [item, *_things_on(item, rng, rng.poisson(1.3) * (item.name in _SURFACES))]


def moved(items: Sequence[Item], position: Sequence[float] | np.ndarray, yaw: float) -> list[Item]:
    frame = items[0].at(position, yaw)
    return [item.at(frame.in_room(item.position), item.yaw + yaw) for item in items]


def backed(item: Item, x: float = 0, z: float = 0, gap: float = 0) -> Item:
    _, y, _, _, depth, _, _ = item.box
    return item.at([x, -y - depth / 2 - gap, z], 0)


def workplace(rng: Generator) -> list[Item]:
    desk, kind = backed(piece("desk", rng)), pick(rng, ["office chair", "chair"], p=[0.65, 0.35])
    width, depth, _ = desk.parts[0].size
    top, items = desk.parts[0].centre[2] + 0.02, [desk]
    if rng.random() < 0.85:
        spot = rng.uniform(-0.2, 0.2) * width, -depth - rng.uniform(-0.1, 0.45), 0
        items.append(piece(kind, rng).at(spot, np.pi + rng.normal(0, 0.55)))
    for x in rng.uniform(-0.3, 0.3, rng.integers(3)) * width:
        items.append(piece("monitor", rng).at([x, -0.25, top], rng.normal(0, 0.2)))
    if rng.random() < 0.35:
        below = piece(pick(rng, ["bin", "appliance", "bag"]), rng)
        if below.box[5] < 0.6:
            items.append(backed(below, pick(rng, sides(width - 0.5)), gap=0.15))
    return items + _things_on(desk, rng, rng.poisson(4))


def seated(rng: Generator, kind: str = "dining table") -> list[Item]:
    table, chair = piece(kind, rng), piece(pick(rng, ["chair", "office chair"], p=[0.7, 0.3]), rng)
    (width, depth), taken = table.box[3:5], rng.uniform(0.5, 1)
    places = max(1, int(width / (chair.box[3] + rng.uniform(0.05, 0.3))))
    xs = (np.arange(places) - (places - 1) / 2) * width / places
    seats = [(x, depth / 2, yaw) for x in xs for yaw in (0, np.pi)]
    seats += [(0, width / 2, yaw) for yaw in sides(np.pi) if rng.random() < 0.5]
    items, disorder = [table, *_things_on(table, rng, rng.poisson(1.5))], rng.uniform(0.03, 0.45)
    for x, y, yaw in seats:
        if rng.random() < taken:
            spot = [x, y + rng.uniform(-0.12, 0.15 + disorder), 0]
            drawn = chair.at(spot, rng.normal(0, disorder))
            items += moved([drawn], [0, 0, 0], yaw)
    return moved(items, [0, -depth / 2 - pick(rng, [0, 0.7, 0.7]), 0], 0)


def chair_row(rng: Generator) -> list[Item]:
    chair = piece(pick(rng, ["chair", "office chair", "armchair"], p=[0.5, 0.15, 0.35]), rng)
    step, row = chair.box[3] + rng.uniform(0.02, 0.3), backed(chair, gap=0.08)
    return [
        row.at(row.position + np.array([k * step, 0, 0]), rng.normal(0, 0.1))
        for k in range(-1, rng.integers(1, 4))
    ]


def lounge(rng: Generator) -> list[Item]:
    sofa = backed(piece("sofa", rng))
    width, depth, _ = sofa.parts[0].size
    items = [sofa]
    for x in rng.uniform(-0.4, 0.4, rng.poisson(1.5)) * width:
        thing = piece(pick(rng, ["pillow", "pillow", "shoes"]), rng)
        items.append(thing.at([x, -0.45, 0.42], rng.normal(0, 0.4)))
    if rng.random() < 0.7:
        front = group(pick(rng, ["coffee table", "ottoman"], p=[0.75, 0.25]), rng)
        aside = -np.sign(sofa.parts[-1].centre[0]) * 0.5 * (sofa.box[4] > depth + 0.3)
        items += moved(front, [aside, -depth - rng.uniform(0.2, 0.55), 0], rng.normal(0, 0.05))
    return items + _flanking(width, "end table", 0.3, rng)


def sleeping(rng: Generator) -> list[Item]:
    bed = backed(piece("bed", rng))
    width, top = bed.box[3], bed.parts[1].centre[2] + bed.parts[1].size[2] / 2
    items = [bed]
    for x in rng.uniform(-0.3, 0.3, rng.integers(1, 5)) * width:
        pillow = piece("pillow", rng)
        items.append(pillow.at([x, -rng.uniform(0.3, 0.5), top - 0.06], rng.normal(0, 0.2)))
    for x, y in rng.uniform((-0.3, -1.8), (0.3, -0.8), (rng.poisson(0.8), 2)):
        items.append(piece("bag", rng).at([x * width, y, top - 0.1], rng.uniform(0, 6)))
    if width < 1.5 and rng.random() < 0.5:
        return moved(items, [-1, -width / 2 - 0.05, 0], np.pi / 2)
    bedside = pick(rng, ["nightstand", "end table"], p=[0.8, 0.2])
    return items + _flanking(width, bedside, 0.55, rng)


def television(rng: Generator) -> list[Item]:
    stand = backed(piece(pick(rng, ["tv stand", "cabinet", "dresser", "coffee table"]), rng))
    return [stand, piece("television", rng).at([0, -0.22, stand.box[5]], rng.normal(0, 0.05))]


def kitchen_run(rng: Generator) -> list[Item]:
    width = rng.uniform(0.7, 3.2)
    items = _worktop(width, rng.uniform(0.45, 0.85) * (width > 1.1 and rng.random() < 0.65), rng)
    base, counter = items[:2]
    items += _things_on(counter, rng, rng.poisson(1.6 * width))
    start, end, unflanked = -width / 2, width / 2, len(items)
    if rng.random() < 0.45:
        stove = piece("stove", rng)
        items.append(backed(stove, start - stove.box[3] / 2 - 0.01))
        start -= stove.box[3] * rng.integers(2)
    if rng.random() < 0.5:
        cold = piece("refrigerator", rng)
        items.append(backed(cold, end + cold.box[3] / 2 + 0.03, gap=0.04))
    if rng.random() < 0.8:
        upper = replace(piece("wall cabinet", rng, width=end - start), colors=base.colors)
        items.append(backed(upper, (start + end) / 2, rng.uniform(1.3, 1.5)))
    # Built in, the units show only their fronts.
    ends = [slab(0.06, 0.66, 0, pick(rng, [0.9, 2.3]), x) for x in (start - 0.04, end + 0.03)]
    if len(items) == unflanked + 1 and rng.random() < 0.6:
        items.append(backed(Item("wall", ends, palette(PALE, rng))))
    return items


def washstand(rng: Generator) -> list[Item]:
    width = rng.uniform(0.6, 1.6)
    if rng.random() < 0.65:
        base, top, sink = _worktop(width, rng.uniform(0.4, 0.52), rng)
        # A vanity's top counts as part of it.
        lifted = [
            replace(part, centre=(*part.centre[:2], part.centre[2] + top.position[2]), tone=1)
            for part in top.parts
        ]
        vanity = [replace(base, parts=[*base.parts, *lifted])]
        items = [*(vanity if rng.random() < 0.7 else [base, top][rng.integers(2) :]), sink]
    else:
        sink = backed(
            piece("sink", rng, width=rng.uniform(0.45, 0.65), depth=rng.uniform(0.38, 0.52)), z=0.85
        )
        foot = slab(0.18, 0.2, -rng.uniform(0.25, 0.85), -0.15, y=0.05, shape=Shape.CYLINDER)
        items = [replace(sink, parts=[*sink.parts, foot])]
    return items + [backed(piece("mirror", rng), z=rng.uniform(1, 1.2))] * (rng.random() < 0.7)


def bath(rng: Generator) -> list[Item]:
    length, width, height = rng.uniform((1.35, 0.68, 0.36), (1.75, 0.82, 0.58))
    rim = rng.uniform(0.07, 0.12)
    tub = Item("bathtub", hollow(length, width, 0, height, rim), palette(PALE, rng))
    items = [backed(tub)] * (rng.random() < 0.85)
    ends = [slab(0.1, width, 0, 2.3, x) for x in sides(length + 0.1) if rng.random() < 0.6]
    items += [backed(Item("wall", ends, palette(PALE, rng)))] if ends else []
    if not items or rng.random() < 0.8:
        drawn, bottom = length * rng.uniform(0.2, 1), rng.uniform(0.1, 0.45)
        curtain = piece("shower curtain", rng, width=drawn, height=rng.uniform(1.85, 2.05) - bottom)
        items.append(curtain.at([pick(rng, sides(length - drawn)), -width - 0.03, bottom], 0))
    return items


def _worktop(width: float, basin: float, rng: Generator) -> list[Item]:
    """A cabinet, the counter on it and, unless `basin` is 0, a sink of that width in both."""
    base = backed(piece("base cabinet", rng, width=width))
    body, (_, depth, height) = base.parts[0], base.box[3:6]
    depth, x = body.size[1], rng.uniform(-0.5, 0.5) * max(width - basin - 0.15, 0)
    overhang, drop = rng.uniform(0.08, 0.16), rng.uniform(0, 0.07)
    top = _pierced(slab(width + 0.02, depth + overhang, -drop, 0.04), x, basin)
    splashback = slab(width, 0.03, 0, rng.uniform(0.1, 0.24), y=depth / 2 - 0.02)
    top += [splashback] * (rng.random() < 0.85)
    counter = Item("counter", top, palette(ANY, rng)).at([0, -depth / 2 - 0.03, height], 0)
    base = replace(base, parts=[*_pierced(body, x, basin), *base.parts[1:]])
    if not basin:
        return [base, counter]
    sink = piece("sink", rng, width=basin + 0.03, depth=0.43)
    return [base, counter, sink.at([x, -depth / 2 - 0.015, height + 0.04], 0)]


def _pierced(part: Part, x: float, hole: float) -> list[Part]:
    """What is left around an upright hole of this width, 40 cm from front to back."""
    if not hole:
        return [part]
    (width, depth, height), z = part.size, part.centre[2]
    spans = (-width / 2, x - hole / 2), (x + hole / 2, width / 2)
    return [
        *(Part(((a + b) / 2, 0, z), (b - a, depth, height)) for a, b in spans),
        *(Part((x, y, z), (hole, depth / 2 - 0.2, height)) for y in sides(depth / 2 + 0.2)),
    ]


def _flanking(width: float, kind: str, chance: float, rng: Generator) -> list[Item]:
    pair = [(side, group(kind, rng)) for side in (-1, 1) if rng.random() < chance]
    return [
        item
        for side, items in pair
        for item in moved(items, [side * (width + items[0].box[3] + 0.1) / 2, 0, 0], 0)
    ]


def _things_on(support: Item, rng: Generator, count: int) -> list[Item]:
    """`count` small things that stand on top of the first part of `support`."""
    (x, y, z), (width, depth, height) = support.parts[0].centre, support.parts[0].size
    things = [piece(kind, rng) for kind in rng.choice(_SMALL_THINGS, count)]
    spots = rng.uniform(-0.5, 0.5, (count, 2)) * np.maximum((width - 0.3, depth - 0.45), 0)
    return [
        thing.at(support.in_room([x + dx, y + dy - 0.04, z + height / 2]), rng.normal(0, 0.3))
        for thing, (dx, dy) in zip(things, spots, strict=True)
    ]


GROUPS = {
    "workplace": workplace,
    "dining": seated,
    "meeting": lambda rng: seated(rng, "long table"),
    "chair row": chair_row,
    "lounge": lounge,
    "sleeping": sleeping,
    "television": television,
    "kitchen run": kitchen_run,
    "washstand": washstand,
    "bath": bath,
}
