"""The built-in methods with random weights, set up to do as much work as trained ones."""

import numpy as np
import torch

from bench.config import configure
from bench.methods.detector import Detector, Task

REALISTIC: dict[str, dict[str, object]] = {
    "tangent_frcnn": {"model.rpn.min_objectness": 0, "model.rpn.proposals": 64},
    "dbscan_epn": {"model.instances.offset_from": "point", "model.instances.merge_radius": 0.2},
    "votenet": {},
    "tr3d": {"model.head.min_score": 1e-5},
}
"""By method, the settings with which it yields as many boxes as when it is trained."""

_TASK = Task(
    [str(k) for k in range(18)], True, np.geomspace(0.3, 2, 12).reshape(4, 3), np.arange(4)
)


def untrained(
    method: str, preset: str, device: torch.device, more: dict[str, object] | None = None
) -> Detector:
    """Builds the method with seeded random weights, which are the same on every device."""
    config = configure(method, "demo", preset, REALISTIC.get(method, {}) | (more or {}))
    torch.manual_seed(0)
    detector = config.method.cls(config.settings.model, _TASK).eval()
    if method == "dbscan_epn":
        # The worst case: every point is foreground.
        detector.foreground.network.output.bias.data[1] = 5
    if method == "tr3d":
        # Each of the best sites is detected as two classes.
        detector.head.classes.bias.data[2:] = -20
    return detector.to(device)
