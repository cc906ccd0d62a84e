"""All that a run needs, opened and checked before it touches its folder."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import torch

from bench.config import Config, RunOptions
from bench.data import open_dataset
from bench.datasets.splits import Split, open_split
from bench.devices import machine
from bench.devices.ranks import ALONE, Ranks
from bench.digests import derived_seed
from bench.engine.continuation import carried_on
from bench.engine.fitness import obstacles
from bench.engine.initial_weights import (
    initial_run,
    initialise,
    learning_stages,
    with_classes,
    with_history,
)
from bench.engine.rehearsal import Rehearsal
from bench.errors import UserError
from bench.methods.detector import Detector, Stage
from bench.results.result import LogRow
from bench.store.checkpoint import Checkpoint
from bench.store.run_folder import RunFolder
from bench.store.training_data import TrainingData

log = logging.getLogger(__name__)

_MOST_WORKERS = 8


@dataclass
class Job:
    config: Config
    options: RunOptions
    folder: RunFolder
    training: Split
    validation: Split
    data: TrainingData
    detector: Detector
    start: Checkpoint
    stages: Collection[str]
    """The names of the stages to train."""
    device: torch.device
    ranks: Ranks
    on_checkpoint: list[Callable[[Sequence[LogRow]], None]] = field(default_factory=list)

    @classmethod
    def of(cls, config: Config, options: RunOptions, ranks: Ranks = ALONE) -> Job:
        settings, device = config.settings, machine.choose_device(options.device)
        folder = RunFolder(options.folder_of(config))
        config.require_storable()
        source = initial_run(config)
        dataset = open_dataset(config.data, options.root, settings.dataset)
        training, scored = (open_split(config.data.name, dataset, k) for k in ("train", "val"))
        data = TrainingData.of(config, training, scored)
        if source and settings.train.keep_classes:
            data = with_classes(data, source)
        torch.manual_seed(derived_seed(settings.seed, "weights"))
        detector = config.method.cls(settings.model, data.task)
        if len({stage.name for stage in detector.stages()}) < len(detector.stages()):
            raise UserError(f"The stages of {config.method.name} need different names.")
        stages, start = learning_stages(config, detector), Checkpoint()
        if settings.train.keep_best:
            _require_validation(config, detector, stages)
        if source and settings.train.continued:
            learning = (stage for stage in detector.stages() if stage.name in stages)
            lengths = {stage.name: _length(config, stage, len(training)) for stage in learning}
            start = carried_on(detector, config, data, source, lengths)
        elif source:
            start = initialise(detector, config, source, stages)
        data = with_history(data, source) if source else data
        for obstacle in obstacles(detector, data, scored, source):
            log.warning(obstacle)
        training, scored = (
            each.with_channels(detector.required_channels) for each in (training, scored)
        )
        return cls(
            config, options, folder, training, scored, data, detector, start, stages, device, ranks
        )

    def length_of(self, stage: Stage) -> int:
        """The number of steps at which the stage ends."""
        return _length(self.config, stage, len(self.training))

    @property
    def rehearsal(self) -> Rehearsal | None:
        keeps = self.config.settings.train.keep_classes
        return Rehearsal.of(self.detector, self.data) if keeps else None

    @property
    def workers(self) -> int:
        """How many loader processes each device gets. On the CPU, training needs every core."""
        if self.options.workers is not None:
            return self.options.workers
        spare = machine.cores() // machine.processes() - 1
        return min(max(spare, 0), _MOST_WORKERS) if self.device.type == "cuda" else 0


def _length(config: Config, stage: Stage, scenes: int) -> int:
    schedule, epochs = stage.schedule, config.settings.train.epochs
    per_epoch = -(-scenes // schedule.batch_size)
    return epochs * per_epoch if epochs else max(schedule.epochs * per_epoch, schedule.min_steps)


def _require_validation(config: Config, detector: Detector, learning: Collection[str]) -> None:
    """Only the last stage's validations score the whole detector."""
    if not config.settings.train.validations:
        raise UserError("--keep-best chooses among validations. Raise train.validations from 0.")
    if not any(stage.name in learning for stage in detector.stages()[-1:]):
        raise UserError(
            "--keep-best chooses while the method's last stage trains, and here none does. "
            "Leave it out, or give --set train.keep_best=false."
        )
