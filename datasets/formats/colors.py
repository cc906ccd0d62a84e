"""Colour ranges."""

import numpy as np


def unit_colors(colors: np.ndarray) -> np.ndarray:
    """Colours of 0–255 as 0–1, rounded so that the cache can store them in a byte."""
    return colors.astype(np.float32) / np.float32(255)


def any_colors(values: np.ndarray) -> np.ndarray:
    """Colours of 8 bits, 16 bits or 0–1, as 0–1.

    Integers are never taken for 0–1, so a dark cloud stays dark. Wider types are often filled
    with 8-bit values, so their range is that which their largest value needs.
    """
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
    top = values.max(initial=0)
    if values.min(initial=0) < 0 or top > 65535:
        raise ValueError("its colours are not 8-bit, 16-bit or from 0 to 1")
    # Rounding in the program that wrote them leaves some floats a little above 1.
    if values.dtype.kind == "f" and top <= 1.01:
        return np.minimum(values, 1).astype(np.float32)
    return unit_colors(values) if top <= 255 else (values / 65535).astype(np.float32)
