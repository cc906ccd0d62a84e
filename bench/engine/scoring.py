"""The results of a trained detector on a split."""

import logging

from msgspec import UNSET

from bench.config import Config
from bench.devices import machine
from bench.engine.evaluation import Evaluation, detect_scene, measure_stage
from bench.errors import first_line
from bench.geometry.flops import count_flops
from bench.geometry.scene import Detections, Scene
from bench.provenance import followed_by
from bench.results.content import Results, Timing
from bench.results.result import Result
from bench.store.checkpoint import Checkpoint
from bench.store.run_folder import RunFolder
from bench.store.scored import keep_scored
from bench.store.training_data import TrainingData

log = logging.getLogger(__name__)


def results_of(
    evaluation: Evaluation,
    config: Config,
    name: str,
    data: TrainingData,
    training: Checkpoint | None = None,
) -> Results:
    """Builds the content of `results.json`. With `training`, it includes the training's cost."""
    detector, split, seed = evaluation.detector, evaluation.split, evaluation.seed
    if seen := len(data.seen_among(split)):
        log.warning(f"{seen} of the {len(split)} scored scenes, or their rooms, were trained on.")
    # A stage's measure compares label numbers, so the model's must begin with the dataset's.
    classes = tuple(split.dataset.classes)
    alike = classes == tuple(detector.task.classes[: len(classes)])
    stages = {
        stage.name: measure_stage(detector, stage, split, seed)
        | (training.cost_of(stage.name) if training else {})
        for stage in (detector.stages() if alike else ())
    }
    memory = max(
        machine.peak_memory_gb(detector.device), training.peak_memory_gb if training else 0
    )
    seconds = sum(training.seconds.values()) if training else None
    return Results(
        name=name,
        method=config.method.name,
        preset=config.preset,
        preset_version=detector.preset_versions.get(config.preset, 1),
        overrides=config.overrides,
        overridden=config.overridden,
        seed=seed,
        protocol=split.protocol(),
        generated=split.scans is None,
        trained_on=data.protocol["dataset"],
        training_data=data.digest,
        training_scans=data.scans["train"] if data.scans else UNSET,
        lineage=data.lineage,
        imported=data.imported,
        selection=data.selection,
        init_chosen_on=data.init_chosen_on,
        method_file=data.method_file,
        code=data.code and followed_by(data.code, config.method.code),
        scenes_trained_on=seen,
        box=evaluation.box,
        mask=evaluation.mask,
        thresholds=data.thresholds,
        stages=stages,
        parameters=sum(parameter.numel() for parameter in detector.parameters()),
        flops=_flops(evaluation),
        timing=Timing(evaluation.latency_ms, memory, seconds),
        environment=machine.environment(detector.device) | {"devices": evaluation.devices},
    )


def _flops(evaluation: Evaluation) -> float | None:
    """Of detecting in the scene with the median number of points, if there is a network."""
    detector, split = evaluation.detector, evaluation.split
    if next(detector.parameters(), None) is None:
        return None
    middle = sorted(split.entries, key=lambda entry: entry.point_count)[len(split) // 2]
    scene = split.scene(middle.id)
    # torch's counter fails on a view of a learning parameter, such as a DETR's queries.
    learning = [each.requires_grad_(False) for each in detector.parameters() if each.requires_grad]
    try:
        return float(count_flops(lambda: detect_scene(detector, scene, evaluation.seed)))
    # It detected without the counter, and a missing figure must not cost the results.
    except Exception as error:
        log.warning(f"The FLOPs could not be counted. {first_line(error)}.")
        return None
    finally:
        for each in learning:
            each.requires_grad_()


def keep_evaluation(folder: RunFolder, results: Results, evaluation: Evaluation) -> Result:
    def shown(id: str) -> tuple[Scene, Detections]:
        """Detects again, since only now is it known whose per-point uncertainty to keep."""
        scene = evaluation.split.scene(id)
        return scene, detect_scene(evaluation.detector, scene, evaluation.seed).detections

    return keep_scored(folder, results, evaluation.split.truths(), evaluation.detections, shown)
