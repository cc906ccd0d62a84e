"""The main job: train a detector and score it."""

import logging
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from msgspec import structs

from bench.config import Config, RunOptions
from bench.devices import machine
from bench.devices.ranks import join
from bench.engine.evaluation import Evaluation, evaluate
from bench.engine.job import Job
from bench.engine.scoring import keep_evaluation, results_of
from bench.engine.tracking import Tracker
from bench.methods.blocks.squaring import are_square
from bench.methods.detector import Detector
from bench.metrics.thresholds import choose_thresholds
from bench.reports.wandb_export import require_login
from bench.results.result import Result
from bench.store.checkpoint import Checkpoint
from bench.store.identity import claim
from bench.store.scored import with_page
from bench.store.training_data import TrainingData

log = logging.getLogger(__name__)

_SCENES_FOR_WALLS = 7


def run(config: Config, options: RunOptions = RunOptions(), **changes: Any) -> Result:
    """Trains on `train` and scores `val`. The same call again resumes, or returns the result.

    Keywords, such as `out="runs"`, replace fields of `options`. Under torchrun or srun, the
    processes share the work, and each returns the result.
    """
    options = replace(options, **changes)
    ranks = join(machine.choose_device(options.device))
    job = ranks.after_one_per_machine(lambda: Job.of(config, options, ranks))
    folder, name, project = job.folder, job.folder.path.parent.name, options.wandb
    if len(set(ranks.all_gather(lambda: (name, config.to_yaml(), job.data.digest)))) > 1:
        raise ranks.fault(
            f"The {ranks.size} processes of this run differ in their settings or data. Give all "
            "the same command, and start each run as a job or a step of its own."
        )
    with ExitStack() as stack:
        tracker = Tracker(project, config, name, folder) if project and ranks.is_main else None

        def begin() -> bool:
            if project:
                require_login(project)
            stack.enter_context(folder.locked())
            claim(folder, config, job.data)
            if tracker:
                stack.enter_context(tracker)
                job.on_checkpoint = tracker.send
            return folder.results.exists()

        def keep(evaluation: Evaluation, state: Checkpoint) -> Result:
            results = results_of(evaluation, config, name, _calibrated(job, evaluation), state)
            return keep_evaluation(folder, results, evaluation)

        if ranks.broadcast(begin):
            log.info(f"This run is finished. To train it again, delete {folder.path}.")
            result = ranks.broadcast(lambda: with_page(folder))
        else:
            state = _train(job, job.stages)
            ranks.broadcast(lambda: _save_model(job))
            evaluation = evaluate(job.detector, job.validation, config.settings.seed, ranks)
            result = ranks.broadcast(lambda: keep(evaluation, state))
        if tracker:
            tracker.finish(result)
        return result


def train_stages(config: Config, stages: Collection[str], options: RunOptions) -> Detector:
    """Trains only `stages` and returns the detector. Nothing is scored, and `run` can resume."""
    job = Job.of(config, options)
    if stages:
        with job.folder.locked():
            claim(job.folder, config, job.data)
            if job.folder.results.exists():
                job.folder.load_model(job.detector)
            else:
                _train(job, set(stages) & set(job.stages))
    return job.detector.to(job.device).eval()


def _train(job: Job, stages: Collection[str]) -> Checkpoint:
    # Lightning takes seconds to import, which a finished run need not wait for.
    from bench.engine.training import train

    with job.training.sharing_renewals() as training:
        return train(replace(job, training=training, stages=stages))


def _calibrated(job: Job, evaluation: Evaluation) -> TrainingData:
    """Stores the model's thresholds. Classes that it was not scored on keep their initial run's."""
    data, split = job.folder.read_training_data(), evaluation.split
    found = evaluation.detections.values()
    chosen = choose_thresholds(split.dataset.classes, split.truths().values(), found)
    data = structs.replace(data, thresholds=(data.thresholds or {}) | chosen)
    job.folder.write_training_data(data)
    return data


def _save_model(job: Job) -> None:
    data = job.folder.read_training_data()
    if job.detector.stages() and not data.oriented:
        square = are_square(job.training.spread(_SCENES_FOR_WALLS), job.device)
        job.folder.write_training_data(structs.replace(data, square=bool(square)))
    job.folder.save_model(job.detector)
