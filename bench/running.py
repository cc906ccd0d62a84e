"""The main job: train a detector and score it."""

import logging
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.config import Config
from bench.data import open_dataset
from bench.datasets.splits import Split, open_split
from bench.devices import machine
from bench.devices.ranks import ALONE, Ranks, join
from bench.digests import derived_seed, digest, source_digest
from bench.engine.evaluation import Evaluation, evaluate
from bench.engine.fitness import obstacles
from bench.engine.initial_weights import initial_run, initialise, learning_stages, with_history
from bench.engine.results import score_into
from bench.engine.tracking import Tracker
from bench.errors import UserError
from bench.methods.blocks.squaring import are_square
from bench.methods.detector import Detector, Task
from bench.reports.report_page import finish, with_page
from bench.reports.stored import Result, run_path
from bench.reports.wandb_export import require_login
from bench.store.checkpoint import Checkpoint
from bench.store.identity import claim
from bench.store.run_folder import RunFolder, TrainingData

log = logging.getLogger(__name__)

_MOST_WORKERS = 8
_CHECKPOINT_SECONDS = 30
_SCENES_FOR_WALLS = 7


def run(
    config: Config,
    root: Path | str | None = None,
    out: Path | str = "runs",
    name: str | None = None,
    device: str = "auto",
    workers: int | None = None,
    wandb: str | None = None,
    checkpoint_seconds: float = _CHECKPOINT_SECONDS,
) -> Result:
    """Trains on `train` and scores `val`. The same call again resumes, or returns the result.

    Under torchrun or srun, the processes share the work, and each returns the result.
    """
    name = config.default_name if name is None else name
    ranks = join(machine.choose_device(device))
    plan = ranks.after_one_per_machine(lambda: _Plan.of(config, root, out, name, device, workers))
    folder, detector = plan.folder, plan.detector
    if len(set(ranks.all_gather(lambda: (name, config.to_yaml(), plan.data.digest)))) > 1:
        raise ranks.fault(
            f"The {ranks.size} processes of this run differ in their settings or data. Give all "
            "the same command, and start each run as a job or a step of its own."
        )
    with ExitStack() as stack:
        tracker = Tracker(wandb, config, name, folder) if wandb and ranks.is_main else None

        def begin() -> bool:
            if wandb:
                require_login(wandb)
            stack.enter_context(folder.locked())
            claim(folder, config, plan.data)
            if tracker:
                stack.enter_context(tracker)
            return folder.results.exists()

        def store(state: Checkpoint, evaluation: Evaluation) -> Result:
            data = folder.read_training_data()
            results = score_into(detector, config, name, plan.scored, data, folder.path, evaluation)
            results["environment"]["devices"] = ranks.size
            return finish(folder.path, _with_training(results, state))

        if ranks.broadcast(begin):
            log.info(f"This run is finished. To train it again, delete {folder.path}.")
            result = ranks.broadcast(lambda: with_page(folder.path))
        else:
            state = plan.train(plan.stages, checkpoint_seconds, tracker, ranks)
            ranks.broadcast(plan.save_model)
            evaluation = evaluate(detector, plan.scored, config.settings.seed, ranks)
            result = ranks.broadcast(lambda: store(state, evaluation))
        if tracker:
            tracker.finish(result)
        return result


def train_stages(
    config: Config,
    stages: Collection[str],
    root: Path | str | None = None,
    out: Path | str = "runs",
    device: str = "auto",
    workers: int | None = None,
) -> Detector:
    """The detector of a run once `stages` are trained. Nothing is scored, and `run` can go on."""
    plan = _Plan.of(config, root, out, config.default_name, device, workers)
    if stages:
        with plan.folder.locked():
            claim(plan.folder, config, plan.data)
            if plan.folder.results.exists():
                plan.folder.load_model(plan.detector)
            else:
                plan.train(set(stages) & set(plan.stages), _CHECKPOINT_SECONDS, None, ALONE)
    return plan.detector.to(plan.device).eval()


@dataclass(frozen=True)
class _Plan:
    """A run that has been checked, and has not yet touched its folder."""

    config: Config
    folder: RunFolder
    training: Split
    scored: Split
    data: TrainingData
    detector: Detector
    start: Checkpoint
    stages: Sequence[str]
    device: torch.device
    workers: int

    @classmethod
    def of(
        cls,
        config: Config,
        root: Path | str | None,
        out: Path | str,
        name: str,
        device: str,
        workers: int | None,
    ) -> "_Plan":
        settings, chosen = config.settings, machine.choose_device(device)
        folder = RunFolder(run_path(out, config.data.name, name, settings.seed))
        config.require_storable()
        source = initial_run(config)
        dataset = open_dataset(config.data, root, settings.dataset)
        training, scored = (
            open_split(config.data.name, dataset, each) for each in ("train", "val")
        )
        data = _training_data(config, training, scored)
        detector = _build(config, data.task)
        stages, start = learning_stages(config, detector), Checkpoint()
        if source:
            start, data = (
                initialise(detector, config, source, stages),
                with_history(data, source),
            )
        for obstacle in obstacles(detector, data, scored, source):
            log.warning(obstacle)
        if workers is None:
            # On the CPU, training itself needs every core.
            spare = machine.cores() // machine.processes() - 1
            workers = min(max(spare, 0), _MOST_WORKERS) if chosen.type == "cuda" else 0
        return cls(config, folder, training, scored, data, detector, start, stages, chosen, workers)

    def save_model(self) -> None:
        data = self.folder.read_training_data()
        if self.detector.stages() and not data.task.oriented:
            square = are_square(self.training.spread(_SCENES_FOR_WALLS), self.device)
            self.folder.write_training_data(replace(data, task=replace(data.task, square=square)))
        self.folder.save_model(self.detector)

    def train(
        self,
        stages: Collection[str],
        checkpoint_seconds: float,
        tracker: Tracker | None,
        ranks: Ranks,
    ) -> Checkpoint:
        from bench.engine.stage_module import Job
        from bench.engine.training import train

        with self.training.sharing_renewals() as training:
            job = Job(
                self.detector,
                self.config.settings,
                training,
                self.scored,
                self.folder,
                self.device,
                ranks,
                self.workers,
                checkpoint_seconds,
                tracker.send if tracker else None,
            )
            return train(job, self.start, stages)


def _with_training(results: dict[str, Any], state: Checkpoint) -> dict[str, Any]:
    for stage, figures in results["stages"].items():
        figures.update(steps=state.steps[stage], seconds=state.seconds[stage])
    timing = results["timing"]
    timing["train_seconds"] = sum(state.seconds.values())
    timing["peak_memory_gb"] = max(timing["peak_memory_gb"], state.peak_memory_gb)
    return results


def _training_data(config: Config, training: Split, scored: Split) -> TrainingData:
    truths = list(training.truths().values())
    labelled = [
        (split.name, id, truth.labels.tolist(), (truth.boxes * 100).round().astype(int).tolist())
        for split in (training, scored)
        for id, truth in split.truths().items()
    ]
    file = config.method.file
    task = Task(
        tuple(training.dataset.classes),
        training.dataset.oriented,
        np.concatenate([truth.boxes[:, 3:6] for truth in truths]).round(4),
        np.concatenate([truth.labels for truth in truths]),
    )
    source = [file.name, source_digest(config.method.cls)] if file else None
    data = TrainingData(task, list(training.truths()), scored.protocol(), digest(labelled), source)
    scans = {split.name: split.content for split in (training, scored)}
    marks = {training.data: sorted({mark for entry in training.entries for mark in entry.marks})}
    return replace(
        data, code=config.method.code, scans=scans, config=config.as_stored(), marks=marks
    )


def _build(config: Config, task: Task) -> Detector:
    torch.manual_seed(derived_seed(config.settings.seed, "weights"))
    detector = config.method.cls(config.settings.model, task)
    if len({stage.name for stage in detector.stages()}) < len(detector.stages()):
        raise UserError(f"The stages of {config.method.name} need different names.")
    return detector
