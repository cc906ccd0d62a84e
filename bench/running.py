"""The main job: train a detector and score it."""

import logging
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from msgspec import convert, structs

from bench.config import Config, RunOptions
from bench.devices import machine
from bench.devices.ranks import join
from bench.engine.evaluation import Evaluation, evaluate
from bench.engine.job import Job
from bench.engine.scoring import keep_evaluation, results_of
from bench.engine.tensorboard import TensorBoard, require_tensorboard
from bench.engine.tracking import Tracker
from bench.files import write_text
from bench.methods.blocks.squaring import are_square
from bench.methods.detector import Detector
from bench.reports.wandb_export import require_login
from bench.results.content import Selection
from bench.results.result import Result
from bench.store.checkpoint import Checkpoint
from bench.store.identity import claim
from bench.store.run_folder import RunFolder, weights_of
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
        mirrors: list[Tracker | TensorBoard] = []

        def begin() -> bool:
            if project:
                require_login(project)
                mirrors.append(Tracker(project, config, name, folder))
            if options.tensorboard:
                require_tensorboard()
                mirrors.append(TensorBoard(folder))
            stack.enter_context(folder.locked())
            claim(folder, config, job.data)
            for mirror in mirrors:
                stack.enter_context(mirror)
                job.on_checkpoint.append(mirror.send)
            return folder.results.exists()

        if ranks.broadcast(begin):
            log.info(f"This run is finished. To train it again, delete {folder.path}.")
            result = ranks.broadcast(lambda: with_page(folder))
        else:
            state = _train(job, job.stages)
            ranks.broadcast(lambda: _save_model(job))
            if config.settings.train.keep_best:
                # Before the run's own results, which mark it as finished.
                _score_best(job, state)
            result = _score(job, folder, state)
        for mirror in mirrors:
            mirror.finish(result)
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


def _score(job: Job, folder: RunFolder, state: Checkpoint) -> Result:
    evaluation = evaluate(job.detector, job.validation, job.config.settings.seed, job.ranks)

    def keep() -> Result:
        name, data = job.folder.path.parent.name, _calibrated(folder, evaluation)
        results = results_of(evaluation, job.config, name, data, state)
        return keep_evaluation(folder, results, evaluation)

    return job.ranks.broadcast(keep)


def _score_best(job: Job, state: Checkpoint) -> None:
    """Makes a finished run of the best weights, so that whatever takes a run takes them too."""
    folder, last = RunFolder(job.folder.best), weights_of(job.detector)
    job.detector.load_state_dict(job.ranks.broadcast(lambda: state.best_weights))

    def save() -> None:
        chosen = convert(state.selection, Selection)
        with folder.locked():
            data = job.folder.read_training_data()
            folder.write_training_data(structs.replace(data, selection=chosen))
            write_text(folder.config, job.config.to_yaml())
            folder.write_log(state.log)
            folder.save_model(job.detector)
        log.info(f"The best weights, of step {chosen.step}, are in {folder.path}.")

    job.ranks.broadcast(save)
    _score(job, folder, state)
    job.detector.load_state_dict(last)


def _calibrated(folder: RunFolder, evaluation: Evaluation) -> TrainingData:
    """Stores the model's thresholds. Classes that it was not scored on keep their initial run's."""
    data = folder.read_training_data()
    data = structs.replace(data, thresholds=(data.thresholds or {}) | evaluation.thresholds())
    folder.write_training_data(data)
    return data


def _save_model(job: Job) -> None:
    data = job.folder.read_training_data()
    if job.detector.stages() and not data.oriented:
        square = are_square(job.training.spread(_SCENES_FOR_WALLS), job.device)
        job.folder.write_training_data(structs.replace(data, square=bool(square)))
    job.folder.save_model(job.detector)
