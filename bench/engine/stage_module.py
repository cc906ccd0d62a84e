"""The one Lightning module, under which every stage of every method trains."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import pytorch_lightning as lightning
import torch
from torch import Tensor

from bench.devices import machine
from bench.devices.memory import within_gpu_memory
from bench.devices.stopping import StopRequest
from bench.digests import derived_seed
from bench.engine.batches import Batches
from bench.engine.evaluation import validate
from bench.engine.job import Job
from bench.engine.loader import Loader
from bench.errors import UserError
from bench.geometry.scene import Scene
from bench.geometry.transfers import can_pin
from bench.methods.detector import Stage
from bench.metrics.scores import mean
from bench.progress import Progress
from bench.store.checkpoint import Checkpoint

log = logging.getLogger(__name__)

_STEPS_BETWEEN_LOGS = 20


class StageModule(lightning.LightningModule):
    """A whole stage is one Lightning epoch, so a resumed run simply starts at a later step."""

    def __init__(self, job: Job, stage: Stage, state: Checkpoint) -> None:
        super().__init__()
        self.detector, self.job, self.stage, self.state = job.detector, job, stage, state
        settings, schedule = job.config.settings, stage.schedule
        self.seed = derived_seed(settings.seed, stage.name)
        # Without the process group, which cannot be sent to a loader's worker.
        shard = replace(job.ranks, group=None).shard
        self.batches = Batches(
            job.training, settings.augment, schedule.batch_size, self.seed, shard
        )
        self.first = self.step = state.steps.get(stage.name, 0)
        self.total = (settings.train.epochs or schedule.epochs) * self.batches.per_epoch
        if settings.train.epochs is None:
            self.total = max(self.total, schedule.min_steps)
        self.progress = Progress(stage.name, self.total, self.first)
        self.losses: list[float] = []
        self.stop, self.stopping = StopRequest(), False
        # DDP must look for layers that a scene did not reach, and complains if it finds none.
        self.unreached = torch.nn.Parameter(torch.zeros(()))
        self.clock = self.last_saved = time.monotonic()

    def train_dataloader(self) -> Loader:
        self.loader = Loader(self.batches, range(self.first, self.total), self.job.workers)
        return self.loader

    def transfer_batch_to_device(self, batch: Any, *_: Any, **__: Any) -> Any:
        return self.loader.received(batch, pinned=self.job.device.type == "cuda" and can_pin())

    def within_memory(self) -> AbstractContextManager[None]:
        work = f"in stage {self.stage.name}"
        return within_gpu_memory(work, self.job.config.settings.model, self.stage.schedule)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        learning = (each for each in self.stage.module.parameters() if each.requires_grad)
        self.optimizer = self.stage.schedule.optimizer(learning)
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        if self.state.optimizer and self.state.optimizer_stage in (None, self.stage.name):
            self.optimizer.load_state_dict(self.state.optimizer)
        return self.optimizer

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Under mixed precision, Lightning's own clipping refuses a fused optimiser.
        parameters = list(self.stage.module.parameters())
        norm = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        if not norm.isfinite():
            ids = self.batches.ids(self.step)
            raise self.job.ranks.fault(self._diverged("gradient", norm.item(), ids))
        if limit := self.stage.schedule.gradient_limit:
            torch.nn.utils.clip_grads_with_norm_(parameters, limit, norm)

    def on_train_batch_start(self, *_: Any) -> None:
        if not self.stage.module.training:
            self.stage.module.train()
        factor = self.stage.schedule.rate_factor(self.step / self.total)
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * factor
        own = [rank] if (rank := self.job.ranks.rank) else []
        torch.manual_seed(derived_seed(self.seed, "step", self.step, *own))

    def training_step(self, batch: Sequence[Scene] | UserError, _: int) -> Tensor:
        """The processes agree on errors and on stopping before any waits for the gradients."""
        own: list[Tensor] = []

        def share() -> tuple[float, bool]:
            loss, value = self._share_of_loss(batch)
            own.append(loss)
            return value, self.stop.made

        losses, stops = zip(*self.job.ranks.all_gather(share), strict=True)
        self.losses.append(sum(losses) / len(losses))
        self.stopping = any(stops)
        return own[0]

    def _share_of_loss(self, batch: Sequence[Scene] | UserError) -> tuple[Tensor, float]:
        """With its value. Weighted so that the mean over the processes counts each scene alike."""
        if isinstance(batch, UserError):
            raise batch
        if not batch:
            return 0 * self.optimizer.param_groups[0]["params"][0].sum(), 0.0
        with self.within_memory():
            loss = self.stage.loss(batch)
        loss = loss * (len(batch) * self.job.ranks.size / len(self.batches.ids(self.step)))
        if not math.isfinite(value := loss.item()):
            raise UserError(self._diverged("loss", value, [scene.id for scene in batch]))
        return loss, value

    def _diverged(self, what: str, value: float, ids: Sequence[str]) -> str:
        return (
            f"The {what} of stage {self.stage.name} is {value} at step {self.step}, on "
            f"{', '.join(ids)}. Check those scenes, or lower the stage's learning_rate."
        )

    def on_train_batch_end(self, *_: Any) -> None:
        self.step += 1
        name, finished = self.stage.name, self.step == self.total
        self._average()
        self.state.seconds[name] = self.state.seconds.get(name, 0) + time.monotonic() - self.clock
        self.progress.advance(f"loss {mean(self.losses[-_STEPS_BETWEEN_LOGS:]):.3f}")
        if finished or self.step % _STEPS_BETWEEN_LOGS == 0:
            rate = float(self.optimizer.param_groups[0]["lr"])
            self._record({"loss": mean(self.losses[-_STEPS_BETWEEN_LOGS:]), "learning_rate": rate})
        self.job.ranks.broadcast(self._keep_books)
        if self.stopping:
            log.info(f"Stopped after step {self.step} of stage {name}. The same command resumes.")
            raise KeyboardInterrupt
        self.clock = time.monotonic()

    def on_train_end(self) -> None:
        if any(self.job.ranks.all_gather(lambda: self.stop.made)):
            raise KeyboardInterrupt

    def _keep_books(self) -> None:
        validations, step = self.job.config.settings.train.validations, self.step
        if step * validations // self.total > (step - 1) * validations // self.total:
            if self.stopping:
                # A kill may follow within seconds.
                self._save()
            self._validate()
        due = time.monotonic() - self.last_saved >= self.job.options.checkpoint_seconds
        if due or self.stopping or step == self.total:
            self._save()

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
        settings, split = self.job.config.settings, self.job.validation
        *earlier, last = (stage.name for stage in self.detector.stages())
        whole = self.stage.name == last and self.state.steps.keys() >= set(earlier)
        split = split.spread(settings.train.validation_scenes)
        figures = validate(self.detector.eval(), self.stage, split, settings.seed, whole)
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
