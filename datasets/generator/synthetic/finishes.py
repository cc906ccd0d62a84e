"""Colours. A finish is the chance of each family of them, so no colour rules a class out."""

import numpy as np
from numpy.random import Generator

Finish = tuple[float, float, float, float]
"""The chances that an item is pale, wooden, dark or coloured."""

ANY: Finish = 0.2, 0.2, 0.35, 0.25
WOOD: Finish = 0.2, 0.55, 0.2, 0.05
PALE: Finish = 0.8, 0.05, 0.1, 0.05
FABRIC: Finish = 0.2, 0.15, 0.3, 0.35


def palette(finish: Finish, rng: Generator) -> np.ndarray:
    """Three colours: the main one, one of any kind, and one that is mostly like the first."""
    main, trim, other = (_color(each, rng) for each in (finish, ANY, finish))
    return np.array([main, trim, other if rng.random() < 0.3 else main * rng.uniform(0.9, 1.1)])


def _color(finish: Finish, rng: Generator) -> np.ndarray:
    family, light = np.searchsorted(np.cumsum(finish), rng.random()), rng.random()
    if family == 0:
        return (0.5 + 0.45 * light) * np.array([1, 0.97, 0.9]) + rng.normal(0, 0.02, 3)
    if family == 1:
        return (0.18 + 0.62 * light) * np.array([1, 0.74, 0.5]) + rng.normal(0, 0.025, 3)
    if family == 2:
        return 0.06 + 0.25 * light + rng.normal(0, 0.02, 3)
    return 0.12 + 0.35 * light + rng.normal(0, 0.11, 3)
