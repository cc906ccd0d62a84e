"""Every kind of object. One whose name is not a class is there to distract."""

from collections.abc import Callable
from functools import partial

from numpy.random import Generator

from bench.datasets.generator.furniture import chair
from bench.datasets.generator.parts import Item, Part
from bench.datasets.generator.synthetic import fittings
from bench.datasets.generator.synthetic.finishes import ANY, FABRIC, PALE, WOOD, Finish, palette
from bench.datasets.generator.synthetic.fittings import block, heap, lamp, panel, screen
from bench.datasets.generator.synthetic.furnishings import (
    bed,
    cupboard,
    desk,
    office_chair,
    shelves,
    table,
    upholstered,
)

Maker = Callable[..., list[Part]]


def piece(kind: str, rng: Generator, **sizes: float) -> Item:
    name, finish, maker = CATALOGUE[kind]
    return Item(name, maker(rng, **sizes), palette(finish, rng))


def _sized(maker: Maker, low: object, high: object, **more: object) -> Maker:
    return partial(maker, low=low, high=high, **more)


_doors, _drawers, _either = (partial(cupboard, drawers=chance) for chance in (0, 1, 0.2))
_OTHER = "otherfurniture"

CATALOGUE: dict[str, tuple[str, Finish, Maker]] = {
    "chair": ("chair", ANY, chair),
    "office chair": ("chair", FABRIC, office_chair),
    "armchair": ("chair", FABRIC, _sized(upholstered, 0.6, 1.0)),
    "sofa": ("sofa", FABRIC, _sized(upholstered, 1.2, 2.8)),
    "bed": ("bed", FABRIC, bed),
    "dining table": ("table", WOOD, _sized(table, (0.7, 0.7, 0.7), (2.0, 1.1, 0.8))),
    "long table": ("table", WOOD, _sized(table, (1.6, 0.6, 0.7), (4.2, 1.5, 0.78))),
    "coffee table": ("table", WOOD, _sized(table, (0.7, 0.45, 0.35), (1.35, 0.75, 0.55))),
    "end table": ("table", WOOD, _sized(table, (0.4, 0.4, 0.4), (0.75, 0.7, 0.7))),
    "desk": ("desk", WOOD, desk),
    "cabinet": ("cabinet", WOOD, _sized(_either, (0.5, 0.35, 0.7), (1.9, 0.62, 1.2))),
    "tall cabinet": ("cabinet", WOOD, _sized(_doors, (0.5, 0.35, 1.4), (1.6, 0.65, 2.3))),
    "file cabinet": ("cabinet", ANY, _sized(_drawers, (0.38, 0.45, 0.58), (0.6, 0.7, 1.4))),
    "base cabinet": ("cabinet", WOOD, _sized(_either, (0.6, 0.52, 0.8), (2, 0.6, 0.89))),
    "wall cabinet": ("cabinet", WOOD, _sized(_doors, (0.6, 0.3, 0.55), (2, 0.38, 0.95))),
    "bookshelf": ("bookshelf", WOOD, partial(shelves, books=True)),
    "refrigerator": ("refrigerator", (0.6, 0.05, 0.3, 0.05), fittings.refrigerator),
    "toilet": ("toilet", PALE, fittings.toilet),
    "sink": ("sink", PALE, fittings.sink),
    "curtain": ("curtain", FABRIC, fittings.drape),
    "shower curtain": ("shower curtain", FABRIC, fittings.drape),
    "picture": ("picture", ANY, _sized(panel, (0.4, 0.005, 0.35), (1.2, 0.05, 0.95))),
    "photo": ("picture", ANY, _sized(panel, (0.2, 0.005, 0.22), (0.5, 0.04, 0.5))),
    "bin": (_OTHER, ANY, fittings.waste_bin),
    "radiator": (_OTHER, PALE, fittings.radiator),
    "ottoman": (_OTHER, FABRIC, fittings.ottoman),
    "bench": (_OTHER, WOOD, _sized(table, (1.3, 0.33, 0.4), (1.9, 0.45, 0.5))),
    "tv stand": (_OTHER, WOOD, _sized(_either, (0.9, 0.35, 0.4), (1.8, 0.5, 0.62))),
    "dresser": ("dresser", WOOD, _sized(_drawers, (0.7, 0.42, 0.7), (1.5, 0.55, 1.25))),
    "nightstand": ("nightstand", WOOD, _sized(_drawers, (0.4, 0.35, 0.5), (0.6, 0.5, 0.7))),
    "rack": ("rack", ANY, partial(shelves, books=False)),
    "stove": ("stove", ANY, _sized(block, (0.6, 0.62, 0.88), (0.78, 0.68, 0.93))),
    "copier": ("copier", PALE, _sized(block, (0.5, 0.5, 0.85), (1.0, 0.7, 1.25), soft=1)),
    "appliance": ("appliance", ANY, _sized(block, (0.2, 0.25, 0.2), (0.58, 0.42, 0.42))),
    "carton": ("carton", WOOD, _sized(block, (0.2, 0.2, 0.1), (0.65, 0.5, 0.45))),
    "trinket": ("trinket", ANY, _sized(block, (0.06, 0.06, 0.02), (0.35, 0.25, 0.25), soft=0.5)),
    "pillow": ("pillow", FABRIC, _sized(block, (0.4, 0.2, 0.15), (0.7, 0.45, 0.4), soft=1)),
    "towel": ("cloth", FABRIC, _sized(block, (0.25, 0.05, 0.35), (0.6, 0.22, 1.0), soft=1)),
    "ledge": ("ledge", WOOD, _sized(block, (0.5, 0.15, 0.03), (1.5, 0.35, 0.08))),
    "board": ("board", PALE, _sized(panel, (1.0, 0.02, 0.85), (3.0, 0.05, 1.3))),
    "mirror": ("mirror", PALE, _sized(panel, (0.45, 0.02, 0.6), (1.2, 0.04, 1.1))),
    "monitor": ("screen", ANY, _sized(screen, 0.38, 0.62)),
    "television": ("screen", ANY, _sized(screen, 0.7, 1.35)),
    "stool": ("stool", WOOD, fittings.stool),
    "bag": ("cloth", FABRIC, partial(heap, size=0.55)),
    "shoes": ("cloth", FABRIC, partial(heap, size=0.28)),
    "floor lamp": ("lamp", PALE, _sized(lamp, 1.3, 1.8)),
    "table lamp": ("lamp", PALE, _sized(lamp, 0.35, 0.7)),
}
"""For each kind: its name, its finish, and its shape with the least and most of its sizes."""
