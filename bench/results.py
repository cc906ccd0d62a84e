"""What `results.json` says about a model on a split."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import machine
from bench.config import Config
from bench.datasets.splits import Split
from bench.evaluation import evaluate, measure_stage
from bench.methods.detector import Detector
from bench.metrics.box_files import write_detections, write_truths
from bench.reports.samples import write_samples
from bench.run_folder import FORMAT, TrainingData

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    folder: Path
    results: dict[str, Any]
    """The content of the folder's `results.json`."""


def score_into(
    detector: Detector, config: Config, name: str, split: Split, data: TrainingData, folder: Path
) -> dict[str, Any]:
    """Writes `gt.json` and `pred.json`, and returns the results for the caller to complete."""
    seed, classes, truths = config.settings.seed, split.dataset.classes, split.truths()
    same_dataset = split.data == data.protocol["dataset"]
    if seen := len(truths.keys() & set(data.scenes)) if same_dataset else 0:
        log.warning(f"{seen} of the {len(split)} scored scenes were trained on.")
    evaluation = evaluate(detector, split, seed)
    # A stage's measure compares label numbers, which only the same class list gives a meaning.
    stages = detector.stages() if tuple(classes) == tuple(detector.task.classes) else ()
    measures = {stage.name: measure_stage(stage, split, seed) for stage in stages}
    write_truths(folder / "gt.json", classes, truths)
    write_detections(folder / "pred.json", classes, evaluation.detections)
    write_samples(folder / "scenes.npz", evaluation.samples)
    return {
        "format": FORMAT,
        "name": name,
        "method": config.method.name,
        "preset": config.preset,
        "overrides": config.overrides,
        "seed": seed,
        "protocol": split.protocol(),
        "scenes_trained_on": seen,
        "box": evaluation.box,
        "mask": evaluation.mask,
        "stages": measures,
        "parameters": sum(parameter.numel() for parameter in detector.parameters()),
        "timing": {
            "latency_ms": evaluation.latency_ms,
            "peak_memory_gb": machine.peak_memory_gb(detector.device),
        },
        "environment": machine.environment(detector.device),
    }
