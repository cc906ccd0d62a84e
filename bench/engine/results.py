"""What `results.json` says about a model on a split."""

import logging
from pathlib import Path
from typing import Any

from bench.config import Config
from bench.datasets.splits import Split
from bench.devices import machine
from bench.engine.evaluation import Evaluation, detect_scene, measure_stage
from bench.methods.detector import Detector
from bench.metrics.diagnosis import telling_scenes
from bench.provenance import followed_by
from bench.reports.stored import FORMAT, write_scored
from bench.results.samples import Sample, write_samples
from bench.store.run_folder import TrainingData

log = logging.getLogger(__name__)


def score_into(
    detector: Detector,
    config: Config,
    name: str,
    split: Split,
    data: TrainingData,
    folder: Path,
    evaluation: Evaluation,
) -> dict[str, Any]:
    """Writes the boxes, matches and scenes, and returns the results for the caller to complete."""
    seed, classes, truths = config.settings.seed, split.dataset.classes, split.truths()
    if seen := len(data.seen_among(split)):
        log.warning(f"{seen} of the {len(split)} scored scenes, or their rooms, were trained on.")
    # A stage's measure compares label numbers, which only the same class list gives a meaning.
    stages = detector.stages() if tuple(classes) == tuple(detector.task.classes) else ()
    measures = {stage.name: measure_stage(detector, stage, split, seed) for stage in stages}
    record = write_scored(
        folder, split.protocol(), split.dataset.subsets, truths, evaluation.detections
    )
    scenes = {role: split.scene(id) for id, role in telling_scenes(record).items()}
    # Detected again, since only now is it known whose per-point uncertainty to keep.
    samples = [
        Sample.of(role, each, detect_scene(detector, each, seed).detections)
        for role, each in scenes.items()
    ]
    write_samples(folder / "scenes.npz", samples)
    return {
        "format": FORMAT,
        "name": name,
        "method": config.method.name,
        "preset": config.preset,
        "preset_version": detector.preset_versions.get(config.preset, 1),
        "overrides": config.overrides,
        "seed": seed,
        "protocol": split.protocol(),
        "trained_on": data.protocol["dataset"],
        "training_data": data.digest,
        **({"training_scans": data.scans["train"]} if data.scans else {}),
        "lineage": data.lineage,
        "generated": split.scans is None,
        "method_file": data.method_file,
        "code": data.code and followed_by(data.code, config.method.code),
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
