"""A scan to try `bench detect` on."""

from pathlib import Path

import numpy as np

from bench.datasets.synthetic import Synthetic
from bench.files import replacing

_ROOM, _HEADING = "test_0000", 0.5


def write_sample(path: Path) -> Path:
    """Writes a generated room that no model was trained on, turned as real scans are."""
    room = Synthetic(Path(), Synthetic.defaults).read(_ROOM).turned(_HEADING)
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, np.column_stack([room.points, np.asarray(room.colors)]))
    return path
