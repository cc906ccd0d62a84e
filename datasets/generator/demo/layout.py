"""Where things stand in a room."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from bench.datasets.generator import furniture
from bench.datasets.generator.furniture import make
from bench.datasets.generator.parts import Item, Part, slab
from bench.datasets.generator.room import Room

_ALONG_WALLS = {
    "bed": furniture.bed,
    "sofa": furniture.sofa,
    "bookshelf": furniture.bookshelf,
    "cabinet": furniture.cabinet,
    "table": furniture.small_table,
    "chair": furniture.chair,
}


def furnished_room(rng: Generator) -> Room:
    room = Room(rng.uniform((4.0, 3.8, 2.3), (7.0, 6.0, 2.8)))
    area = room.size[0] * room.size[1]
    room.items.append(make("shell", lambda _: _shell(*room.size), rng))

    def add(place: Callable[[Room, Item, Generator], Item], item: Item) -> None:
        room.place(lambda: [place(room, item, rng)])

    for name in "bed", "sofa":
        if rng.random() < 0.65:
            add(_by_wall if rng.random() < 0.85 else _anywhere, make(name, _ALONG_WALLS[name], rng))
    for _ in range(1 + int(area > 26)):
        _add_table_with_chairs(room, rng)
    for name in rng.choice(
        list(_ALONG_WALLS), round(area / 4.5), p=[0.03, 0.1, 0.3, 0.3, 0.15, 0.12]
    ):
        add(_by_wall if rng.random() < 0.75 else _anywhere, make(name, _ALONG_WALLS[name], rng))
    for item in room.items[1:]:
        if item.name in ("table", "cabinet"):
            room.items += [_on_top(item, rng) for _ in range(rng.integers(4))]
    for _ in range(rng.integers(2, 6)):
        add(_anywhere, make("clutter", furniture.floor_clutter, rng))
    for _ in range(rng.integers(1, 5)):
        add(_on_wall, make("clutter", furniture.wall_clutter, rng))
    return room


def _shell(width: float, depth: float, height: float) -> list[Part]:
    walls = [slab(width, 0.1, 0, height, y=side * (depth + 0.1) / 2) for side in (-1, 1)]
    walls += [slab(0.1, depth, 0, height, x=side * (width + 0.1) / 2, tone=1) for side in (-1, 1)]
    return [slab(width, depth, -0.1, 0, tone=2), *walls]


def _anywhere(room: Room, item: Item, rng: Generator) -> Item:
    square = rng.integers(4) * np.pi / 2
    yaw = rng.uniform(0, 2 * np.pi) if rng.random() < 0.4 else square
    return item.at([*rng.uniform(-0.5, 0.5, 2) * room.size[:2], 0], yaw)


def _on_wall(room: Room, item: Item, rng: Generator, gap: float = 0.001) -> Item:
    wall = rng.integers(4)
    length, distance = room.size[wall % 2], room.size[1 - wall % 2] / 2
    _, y, _, _, depth, _, _ = item.box
    facing = item.at([0, 0, 0], wall * np.pi / 2)
    along = rng.uniform(-0.5, 0.5) * length
    return facing.at(facing.in_room([along, distance - y - depth / 2 - gap, 0]), facing.yaw)


def _by_wall(room: Room, item: Item, rng: Generator) -> Item:
    placed = _on_wall(room, item, rng, gap=rng.uniform(0.02, 0.15))
    return placed.at(placed.position, placed.yaw + rng.normal(0, 0.03))


def _add_table_with_chairs(room: Room, rng: Generator) -> None:
    table, chair = make("table", furniture.dining_table, rng), make("chair", furniture.chair, rng)
    width, depth = table.box[3:5]
    chair_width, chair_depth = chair.box[3:5]
    places = max(1, int((width - 0.15) / (chair_width + 0.08)))
    seats = []
    for side in -1, 1:
        for x in (np.arange(places) - (places - 1) / 2) * (width - 0.15) / places:
            if rng.random() < 0.85:
                # From pushed under the table by over half its depth, to drawn out.
                y = side * (depth / 2 + chair_depth * rng.uniform(-0.1, 0.6))
                seats.append(([x, y, 0], (side < 0) * np.pi + rng.normal(0, 0.15)))

    def propose() -> list[Item]:
        placed = _anywhere(room, table, rng)
        return [placed, *(chair.at(placed.in_room(spot), placed.yaw + yaw) for spot, yaw in seats)]

    room.place(propose)


def _on_top(support: Item, rng: Generator) -> Item:
    width, depth, height = support.box[3:6]
    spot = [*rng.uniform(-0.25, 0.25, 2) * (width, depth), height]
    return make("clutter", furniture.small_clutter, rng).at(
        support.in_room(spot), rng.uniform(0, np.pi)
    )
