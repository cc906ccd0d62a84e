"""What would keep a method from scoring on a dataset, to be said before it trains."""

from collections.abc import Iterator

import numpy as np

from bench.datasets.splits import Split
from bench.engine.rehearsal import Rehearsal
from bench.files.names import unknown_classes
from bench.methods.detector import Detector
from bench.store.run_folder import RunFolder
from bench.store.training_data import TrainingData


def obstacles(
    detector: Detector, data: TrainingData, scored: Split, source: RunFolder | None
) -> Iterator[str]:
    """Yields a warning for each problem. `source` is the run that gives the initial weights."""
    if not detector.stages():
        return
    if seen := data.seen_among(scored):
        yield (
            f"{len(seen)} of the {len(scored)} validation scans, such as {seen[0]}, are in "
            "training too, or their rooms are. So the scores will be too high."
        )
    task, known = detector.task, source.read_training_data().classes if source else ()
    wanted = np.concatenate([truth.labels for truth in scored.truths().values()])
    absent = [task.classes[label] for label in np.setdiff1d(wanted, task.labels)]
    if unlearnt := list(unknown_classes(known, absent)):
        yield f"These classes have no training box, and will score 0: {', '.join(unlearnt)}."
    kept = task.classes[len(scored.dataset.classes) :]
    if kept and not Rehearsal.of(detector, data):
        yield (
            f"These classes of the first weights are kept, but will fade, since no training scene "
            f"shows them: {', '.join(kept)}. Label some of them, or train briefly."
        )
    if not detector.resolution:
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
