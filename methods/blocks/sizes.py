"""Typical box sizes."""

import numpy as np

THINNEST = 0.01
"""Flat boxes count as this thick, so that their sizes have logarithms."""
LARGEST_LOG_SCALE = 4.0
"""An untrained network must not give infinite boxes."""


def typical_sizes(sizes: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` typical rows of (K, 3) sizes, by k-means on logarithms, so ratios count."""
    from sklearn.cluster import KMeans

    logs = np.log(sizes.clip(min=THINNEST))
    if len(distinct := np.unique(logs, axis=0)) <= count:
        return np.exp(distinct)
    return np.exp(KMeans(count, n_init=4, random_state=0).fit(logs).cluster_centers_)
