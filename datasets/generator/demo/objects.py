"""One piece of furniture alone, seen from all around."""

import numpy as np
from numpy.random import Generator

from bench.datasets.generator import furniture
from bench.datasets.generator.rays import Solids

_MAKERS = {
    "bed": [furniture.bed],
    "bookshelf": [furniture.bookshelf],
    "cabinet": [furniture.cabinet],
    "chair": [furniture.chair],
    "sofa": [furniture.sofa],
    "table": [furniture.dining_table, furniture.small_table],
}
_VIEWS, _RAYS = 12, 500


def whole_object(name: str, rng: Generator) -> np.ndarray:
    """Points on its surface. As in ShapeNet, its bounds have a diagonal of 1."""
    item = furniture.make(name, _MAKERS[name][rng.integers(len(_MAKERS[name]))], rng)
    solids, centre, size = Solids.of([item]), item.box[:3], item.box[3:6]
    diagonal, views = np.linalg.norm(size), []
    for side in rng.normal(size=(_VIEWS, 3)):
        eye = centre + 2 * diagonal * side / np.linalg.norm(side)
        directions = centre + rng.uniform(-0.5, 0.5, (_RAYS, 3)) * size - eye
        ranges, _ = solids.cast(eye, directions)
        hit = np.isfinite(ranges)
        views.append(eye + directions[hit] * ranges[hit, None])
    return (np.concatenate(views) - centre) / diagonal
