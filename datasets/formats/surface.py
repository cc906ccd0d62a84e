"""Points on a mesh whose vertices alone would not show its surface."""

import numpy as np

_SPACING = 0.025
_LARGE_FACE = 0.005
"""In m²: a right triangle with sides of 10 cm."""
_MOST_POINTS = 5_000_000


def sampled_if_sparse(
    vertices: np.ndarray, colors: np.ndarray | None, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None] | None:
    """Points 2.5 cm apart on average, if most of the area is in large faces. In metres."""
    corners = vertices[faces].astype(np.float64)
    edges = corners[:, 1:] - corners[:, :1]
    areas = np.nan_to_num(np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2, posinf=0)
    if areas[areas > _LARGE_FACE].sum() <= areas.sum() / 2:
        return None
    rng = np.random.default_rng(0)
    count = min(int(areas.sum() / _SPACING**2) + 1, _MOST_POINTS)
    chosen = rng.choice(len(faces), count, p=areas / areas.sum())
    weights = rng.dirichlet([1, 1, 1], count)

    def blended(values: np.ndarray) -> np.ndarray:
        return np.einsum("nk,nkc->nc", weights, values[faces[chosen]])

    return blended(vertices), None if colors is None else blended(colors).clip(0, 1)
