"""What would keep a method from scoring on a dataset, to be said before it trains."""

from collections.abc import Iterator

import numpy as np

from bench.datasets.splits import Split
from bench.methods.detector import Detector


def doubts(detector: Detector, training: Split, scored: Split) -> Iterator[str]:
    trained_on = {entry.digest for entry in training.entries if entry.point_count}
    if seen := [entry.id for entry in scored.entries if entry.digest in trained_on]:
        yield (
            f"{len(seen)} of the {len(scored)} validation scans, such as {seen[0]}, are in "
            "training too, so the scores will be too high."
        )
    task = detector.task
    if not (detector.stages() and detector.resolution):
        return
    cell, setting = detector.resolution
    sides = {
        task.classes[k]: np.median(task.sizes[task.labels == k].max(1))
        for k in np.unique(task.labels)
    }
    if small := [f"{name} ({side:.2g} m)" for name, side in sides.items() if side < cell]:
        yield (
            f"These objects are smaller than the model's cells of {cell:.2g} m, and will hardly be "
            f"found: {', '.join(small)}. Check the units, or lower {setting}."
        )
