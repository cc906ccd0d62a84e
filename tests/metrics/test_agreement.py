from dataclasses import replace

import numpy as np
import pytest

from bench.geometry.references import random_boxes
from bench.geometry.scene import Detections
from bench.metrics.agreement import agree

FOUND = Detections(
    random_boxes(np.random.default_rng(0), 20), [0, 1] * 10, np.geomspace(1e-4, 1, 20)
)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (replace(FOUND, boxes=FOUND.boxes + 0.002, scores=FOUND.scores * 1.005)[::-1], True),
        (FOUND[1:], True),
        (FOUND[5:], False),
        (Detections.join([FOUND[:1]] * 20), False),
        (replace(FOUND, boxes=FOUND.boxes + 0.02), False),
        (replace(FOUND, scores=FOUND.scores * 1.05), False),
        (replace(FOUND, labels=1 - FOUND.labels), False),
        (Detections.empty(), False),
    ],
)
def test_only_rounding_may_differ(other, expected):
    assert agree(FOUND, other) == agree(other, FOUND) == expected


def test_nothing_agrees_with_nothing():
    assert agree(Detections.empty(), Detections.empty())
