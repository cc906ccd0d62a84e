"""NumPy files from other toolkits."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from bench.files import reading
from bench.geometry.scene import shaped


def read_array(path: Path, *shape: int | None) -> np.ndarray:
    """The numbers in a `.npy` file, which must have `shape`, where None is any length."""
    with reading(path, EOFError, SyntaxError, TokenError):
        # Mapping checks the header against the file's length before anything is allocated.
        array = np.array(np.lib.format.open_memmap(path, "r"))
        if array.dtype.kind not in "fiu":
            raise ValueError(f"it holds {array.dtype}, not numbers")
        return shaped(array, shape, "its array")
