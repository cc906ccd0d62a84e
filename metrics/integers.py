"""Ids and indices that a file holds as floats."""

import numpy as np

_LARGEST = 2**53


def whole_numbers(values: np.ndarray, name: str) -> np.ndarray:
    """`values` as int64. Raises `ValueError` where a cast would give another number."""
    if values.dtype.kind == "f":
        exact = (np.abs(values) <= np.float64(_LARGEST)) & (values == np.round(values))
        if not exact.all():
            place = tuple(np.argwhere(~exact)[0])
            raise ValueError(
                f"{name} {place[0] + 1} is {values[place]:g}, but must be one whole number of at "
                "most 15 digits. Correct it, or export the file again"
            )
    return values.astype(np.int64)
