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


def unpacked_colors(packed: np.ndarray) -> np.ndarray | None:
    """PCL's colours, as 0–1: the four bytes of each number are 0xAARRGGBB, whatever its type."""
    bits = packed.view(packed.dtype.str[0] + "u4")
    colors = np.column_stack([(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)])
    # A cloud has the field whether or not anything fills it.
    return unit_colors(colors) if colors.any() else None


def linear_to_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def srgb_to_linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
