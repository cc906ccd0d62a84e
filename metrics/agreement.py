"""Whether two sets of detections are the same, but for rounding."""

import numpy as np
from scipy.spatial import KDTree

from bench.geometry.scene import Detections

_METRES, _SCORE_SHARE = 0.01, 0.02


def agree(a: Detections, b: Detections, share: float = 0.8) -> bool:
    """Whether that `share` of each have a twin in the other: of their class, box and score.

    Not all can be asked to, since rounding tips the odd box over a threshold.
    """
    first, second = _in_tolerances(a), _in_tolerances(b)
    pairs = (first, second), (second, first)
    twins = min((KDTree(own).query(other, p=np.inf)[0] <= 1).sum() for own, other in pairs)
    return bool(twins >= share * max(len(a), len(b)))


def _in_tolerances(found: Detections) -> np.ndarray:
    """A row for each detection, scaled so that twins differ by at most 1 in each column."""
    # Like a logarithm, but defined for any score.
    scores = np.arcsinh(found.scores * 1e9) / _SCORE_SHARE
    return np.column_stack([found.boxes / _METRES, 2 * found.labels, scores])
