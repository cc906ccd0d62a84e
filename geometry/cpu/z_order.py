"""An order of points in which short runs lie close together."""

import numpy as np

from bench.geometry.dispatch import kernel


def z_order(points: np.ndarray) -> np.ndarray:
    """The (N,) indices that sort (N, 3) points along a Z-order (Morton) curve."""
    return np.argsort(_places(points)) if len(points) else np.zeros(0, np.int64)


@kernel
def _places(points: np.ndarray) -> np.ndarray:
    low, high = points.min(), points.max()
    scale, places = 1023 / max(high - low, 1e-9), np.zeros(len(points), np.int64)
    for i in range(len(points)):
        for axis in range(3):
            cell = int((points[i, axis] - low) * scale)
            for bit in range(10):
                places[i] |= (cell >> bit & 1) << (3 * bit + axis)
    return places
