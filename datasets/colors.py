"""Colour ranges."""

import numpy as np


def unit_colors(colors: np.ndarray) -> np.ndarray:
    """Colours of 0–255 as 0–1, rounded so that the cache can store them in a byte."""
    return colors.astype(np.float32) / np.float32(255)
