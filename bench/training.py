"""Trains a detector's stages in order, each under the same Lightning module."""

import logging
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pytorch_lightning as lightning
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.utils.data import DataLoader

from bench import machine
from bench.batches import Batches
from bench.checkpoint import Checkpoint
from bench.config import Settings
from bench.datasets.splits import Split
from bench.digests import derived_seed
from bench.errors import UserError
from bench.evaluation import detect_split, measure_stage
from bench.geometry.scene import Scene
from bench.methods.detector import Detector, Stage
from bench.metrics.box_ap import box_scores
from bench.metrics.scores import mean
from bench.progress import Progress
from bench.reports.stored import LogRow
from bench.run_folder import RunFolder, load_weights

log = logging.getLogger(__name__)

_STEPS_BETWEEN_LOGS = 20


@dataclass(frozen=True)
class Job:
    detector: Detector
    settings: Settings
    training: Split
    validation: Split
    folder: RunFolder
    device: torch.device
    workers: int
    checkpoint_seconds: float
    on_checkpoint: Callable[[Sequence[LogRow]], None] | None


def train(job: Job, state: Checkpoint, stages: Collection[str]) -> Checkpoint:
    """Trains `stages` from `state`, or from the folder's checkpoint if it has one."""
    if job.folder.checkpoint.exists():
        state = Checkpoint.load(job.folder.checkpoint)
        load_weights(job.detector, state.weights, job.folder.checkpoint)
    for stage in job.detector.stages():
        module = StageModule(job, stage, state)
        if stage.name not in stages or module.first >= module.total:
            continue
        verb = f"Resuming at step {module.first}" if module.first else "Training"
        log.info(f"{verb}: stage {stage.name}, {module.total} steps on {job.device}.")
        with _only_learning(job.detector, stage), _quiet_lightning(), module.progress:
            _fit(job, module)
    job.detector.to(job.device).eval()
    return state


class StageModule(lightning.LightningModule):
    """A whole stage is one Lightning epoch, so a resumed run simply starts at a later step."""

    def __init__(self, job: Job, stage: Stage, state: Checkpoint) -> None:
        super().__init__()
        self.detector, self.job, self.stage, self.state = job.detector, job, stage, state
        settings, schedule = job.settings, stage.schedule
        self.seed = derived_seed(settings.seed, stage.name)
        self.batches = Batches(job.training, settings.augment, schedule.batch_size, self.seed)
        self.first = self.step = state.steps.get(stage.name, 0)
        self.total = (settings.train.epochs or schedule.epochs) * self.batches.per_epoch
        if settings.train.epochs is None:
            self.total = max(self.total, schedule.min_steps)
        self.progress = Progress(stage.name, self.total, self.first)
        self.losses: list[float] = []
        self.clock = self.last_saved = time.monotonic()

    def train_dataloader(self) -> DataLoader[Any]:
        return DataLoader(
            self.batches,  # type: ignore[arg-type]
            batch_size=None,
            sampler=range(self.first, self.total),
            num_workers=self.job.workers,
            collate_fn=_as_is,
        )

    def transfer_batch_to_device(self, batch: Any, *_: Any, **__: Any) -> Any:
        if isinstance(batch, UserError):
            raise batch
        return batch

    def configure_optimizers(self) -> torch.optim.Optimizer:
        learning = (each for each in self.stage.module.parameters() if each.requires_grad)
        self.optimizer = self.stage.schedule.optimizer(learning)
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        if self.state.optimizer and self.state.optimizer_stage in (None, self.stage.name):
            self.optimizer.load_state_dict(self.state.optimizer)
        return self.optimizer

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Under mixed precision, Lightning's own clipping refuses a fused optimiser.
        if limit := self.stage.schedule.gradient_limit:
            torch.nn.utils.clip_grad_norm_(self.stage.module.parameters(), limit)

    def on_train_batch_start(self, *_: Any) -> None:
        if not self.stage.module.training:
            self.stage.module.train()
        factor = self.stage.schedule.rate_factor(self.step / self.total)
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * factor
        torch.manual_seed(derived_seed(self.seed, "step", self.step))

    def training_step(self, scenes: Sequence[Scene], _: int) -> Tensor:
        loss = self.stage.loss(scenes)
        if not loss.isfinite():
            raise UserError(
                f"The loss of stage {self.stage.name} is {loss.item()} at step {self.step}, on "
                f"{', '.join(scene.id for scene in scenes)}. Check those scenes, or lower the "
                "stage's learning_rate."
            )
        self.losses.append(loss.item())
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        self.step += 1
        name, finished = self.stage.name, self.step == self.total
        self._average()
        self.state.seconds[name] = self.state.seconds.get(name, 0) + time.monotonic() - self.clock
        self.progress.advance(f"loss {mean(self.losses[-_STEPS_BETWEEN_LOGS:]):.3f}")
        if finished or self.step % _STEPS_BETWEEN_LOGS == 0:
            rate = float(self.optimizer.param_groups[0]["lr"])
            self._record({"loss": mean(self.losses[-_STEPS_BETWEEN_LOGS:]), "learning_rate": rate})
        validations = self.job.settings.train.validations
        if self.step * validations // self.total > (self.step - 1) * validations // self.total:
            self._validate()
        if finished or time.monotonic() - self.last_saved >= self.job.checkpoint_seconds:
            self._save()
        self.clock = time.monotonic()

    def _average(self) -> None:
        count = self.step - (self.total - round(self.stage.averaging * self.total))
        if count < 1:
            return
        weights = self.stage.module.state_dict()
        average = self.state.averages.setdefault(self.stage.name, {})
        for name, value in weights.items():
            if torch.is_tensor(value) and value.is_floating_point():
                average[name] = average.get(name, value).to(value.device).lerp(value, 1 / count)
        if self.step == self.total:
            self.stage.module.load_state_dict(weights | self.state.averages.pop(self.stage.name))

    def _validate(self) -> None:
        settings, whole = self.job.settings, self.job.validation
        stride = -(-len(whole) // settings.train.validation_scenes)
        split = replace(whole, entries=whole.entries[::stride])
        self.detector.eval()
        figures = measure_stage(self.stage, split, settings.seed)
        *earlier, last = (stage.name for stage in self.detector.stages())
        if self.stage.name == last and self.state.steps.keys() >= set(earlier):
            found = [each.in_source for each in detect_split(self.detector, split, settings.seed)]
            scores = box_scores(split.dataset.classes, list(split.truths().values()), found)
            figures |= {name: scores[name] for name in ("mAP25", "mAP50")}
        self._record({f"val_{name}": value for name, value in figures.items()})
        shown = [f"{name} {value:.3f}" for name, value in figures.items() if value is not None]
        if shown:
            log.info(
                f"{self.stage.name} step {self.step}, {len(split)} val scenes: {', '.join(shown)}"
            )

    def _record(self, figures: dict[str, float | None]) -> None:
        place = self.stage.name, self.step, round(self.step / self.batches.per_epoch, 3)
        self.state.log += [(*place, name, value) for name, value in figures.items()]

    def _save(self) -> None:
        state = self.state
        state.weights, state.steps[self.stage.name] = self.detector.state_dict(), self.step
        state.optimizer = self.optimizer.state_dict() if self.step < self.total else None
        state.optimizer_stage = self.stage.name
        state.peak_memory_gb = max(state.peak_memory_gb, machine.peak_memory_gb(self.job.device))
        state.save(self.job.folder.checkpoint)
        self.job.folder.write_log(state.log)
        if self.job.on_checkpoint:
            self.job.on_checkpoint(state.log)
        self.last_saved = time.monotonic()


def _as_is(batch: object) -> object:
    return batch


def _fit(job: Job, module: StageModule) -> None:
    mixed = job.settings.train.precision == "mixed" and machine.has_fast_bfloat16(job.device)
    trainer = lightning.Trainer(
        accelerator=job.device.type,
        devices=1,
        precision="bf16-mixed" if mixed else "32-true",
        max_epochs=1,
        barebones=True,
        # One process trains, even inside a cluster's job.
        plugins=[LightningEnvironment()],
    )
    try:
        trainer.fit(module)
    except SystemExit:
        # Lightning exits on Ctrl-C and SIGTERM, and on the latter with the status of success.
        raise KeyboardInterrupt from None


@contextmanager
def _only_learning(detector: Detector, stage: Stage) -> Iterator[None]:
    own = set(stage.module.parameters())
    others = [each for each in detector.parameters() if each.requires_grad and each not in own]
    detector.eval()
    for parameter in others:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in others:
            parameter.requires_grad_(True)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Its banners and tips concern choices that the harness makes, not the user."""
    for name in "pytorch_lightning", "lightning_fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        yield
