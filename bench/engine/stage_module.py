"""The one Lightning module, under which every stage of every method trains."""

import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

import pytorch_lightning as lightning
import torch
from lightning_utilities import apply_to_collection
from msgspec import to_builtins
from torch import Tensor

from bench.datasets.splits import Split
from bench.devices import machine
from bench.devices.memory import within_gpu_memory
from bench.devices.stopping import StopRequest
from bench.digests import derived_seed
from bench.engine.averaging import update_average
from bench.engine.batches import Batches
from bench.engine.evaluation import validate
from bench.engine.job import Job
from bench.engine.loader import Loader
from bench.errors import UserError
from bench.geometry.transfers import can_pin
from bench.methods.detector import Losses, Stage, total_loss
from bench.progress import Progress
from bench.results.content import Selection
from bench.store.checkpoint import Checkpoint
from bench.store.run_folder import weights_of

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
        self.parts = min(schedule.micro_batches, -(-schedule.batch_size // job.ranks.size))
        size, augment = schedule.batch_size, settings.augment
        self.batches = Batches(
            job.training, augment, size, self.seed, shard, self.parts, stage.prepare, job.rehearsal
        )
        self.first = self.step = state.steps.get(stage.name, 0)
        self.total = job.length_of(stage)
        self.progress = Progress(stage.name, self.total, self.first)
        self.losses: deque[dict[str, float]] = deque(maxlen=_STEPS_BETWEEN_LOGS)
        self.stop, self.stopping = StopRequest(), False
        # DDP must look for layers that a scene did not reach, and complains if it finds none.
        self.unreached = torch.nn.Parameter(torch.zeros(()))
        self.clock = self.last_saved = time.monotonic()

    def train_dataloader(self) -> Loader:
        items = range(self.first * self.parts, self.total * self.parts)
        self.loader = Loader(self.batches, items, self.job.workers)
        return self.loader

    def transfer_batch_to_device(self, batch: Any, *_: Any, **__: Any) -> Any:
        batch = self.loader.received(batch, pinned=self.job.device.type == "cuda" and can_pin())
        if not self.stage.prepare:
            return batch
        return apply_to_collection(batch, Tensor, Tensor.to, self.job.device, allow_frozen=True)

    def within_memory(self) -> AbstractContextManager[None]:
        work = f"in stage {self.stage.name}"
        return within_gpu_memory(work, self.job.config.settings.model, self.stage.schedule)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.optimizer = self.stage.optimizer()
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]
        if self.state.optimizer and self.state.optimizer_stage in (None, self.stage.name):
            self.optimizer.load_state_dict(self.state.optimizer)
        return self.optimizer

    def on_train_start(self) -> None:
        if self.first and self.stage.after_step:
            # It sets again what no checkpoint holds, such as a momentum. The weights stay.
            weights = deepcopy(self.detector.state_dict())
            self._after_step()
            self.detector.load_state_dict(weights)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Under mixed precision, Lightning's own clipping refuses a fused optimiser.
        parameters = list(self.stage.module.parameters())
        norm = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        if not norm.isfinite():
            ids = self.batches.ids(self.step)
            raise self.job.ranks.fault(self._diverged("gradient", norm.item(), ids))
        if limit := self.stage.schedule.gradient_limit:
            torch.nn.utils.clip_grads_with_norm_(parameters, limit, norm)

    def on_train_batch_start(self, _: Any, index: int) -> None:
        if not self.stage.module.training:
            self.stage.module.train()
        if not (part := index % self.parts):
            self.losses.append(defaultdict(float))
            factor = self.stage.schedule.rate_factor_at(self.step, self.total)
            for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
                group["lr"] = peak * factor
        place = self.job.ranks.rank + self.job.ranks.size * part
        torch.manual_seed(derived_seed(self.seed, "step", self.step, *([place] if place else [])))

    def training_step(self, batch: Any, index: int) -> Tensor:
        """The processes agree on errors and on stopping before any waits for the gradients."""
        own: list[Tensor] = []

        def share() -> tuple[dict[str, float], bool]:
            loss, values = self._share_of_loss(batch, self.first * self.parts + index)
            own.append(loss)
            return values, self.stop.made

        shares, stops = zip(*self.job.ranks.all_gather(share), strict=True)
        for name, value in (pair for each in shares for pair in each.items()):
            self.losses[-1][name] += value
        self.stopping = any(stops)
        return own[0]

    def _share_of_loss(self, batch: Any, item: int) -> tuple[Tensor, dict[str, float]]:
        """Returns the loss to differentiate, and this micro-batch's share of each logged loss.

        Lightning takes the mean over micro-batches and processes. Each scene counts alike in it.
        """
        if isinstance(batch, UserError):
            raise batch
        if not (ids := self.batches.own_ids(item)):
            parameters = chain.from_iterable(each["params"] for each in self.optimizer.param_groups)
            return 0 * next(parameters).sum(), {}
        with self.within_memory():
            losses = self._named(self.stage.loss(batch))
        # One wait for a GPU, however many there are.
        values = torch.stack([each.detach().float() for each in losses.values()]).tolist()
        for name, value in reversed(list(zip(losses, values, strict=True))):
            if not math.isfinite(value):
                raise UserError(self._diverged(name, value, ids))
        count = len(self.batches.ids(self.step))
        loss = losses["loss"] * (len(ids) * self.job.ranks.size * self.parts / count)
        return loss, {name: v * len(ids) / count for name, v in zip(losses, values, strict=True)}

    def _named(self, losses: Losses) -> dict[str, Tensor]:
        """Checks the losses, and returns their sum as `loss` and each term as `loss_<name>`."""
        terms = losses if isinstance(losses, Mapping) else {"": losses}
        wrong = [k for k, each in terms.items() if not torch.is_tensor(each) or each.numel() != 1]
        if wrong or not terms:
            raise UserError(
                f"The loss of stage {self.stage.name} must be a tensor of one number, or a mapping "
                f"of names to such tensors{f', unlike {wrong[0]!r}' if any(wrong) else ''}."
            )
        scalars = {name: each.reshape(()) for name, each in terms.items()}
        named = {k if k.startswith("loss_") else f"loss_{k}": v for k, v in scalars.items() if k}
        return {"loss": total_loss(scalars)} | named

    def _diverged(self, what: str, value: float, ids: Sequence[str]) -> str:
        return (
            f"The {what} of stage {self.stage.name} is {value} at step {self.step}, on "
            f"{', '.join(ids)}. Check those scenes, or lower the stage's learning_rate."
        )

    def on_train_batch_end(self, _: Any, __: Any, index: int) -> None:
        if (index + 1) % self.parts:
            return
        self.step += 1
        name, finished = self.stage.name, self.step == self.total
        self._after_step()
        update_average(self.state.averages.setdefault(name, {}), self.stage, self.step, self.total)
        if finished:
            module = self.stage.module
            module.load_state_dict(module.state_dict() | self.state.averages.pop(name))
        self.state.seconds[name] = self.state.seconds.get(name, 0) + time.monotonic() - self.clock
        self.progress.advance(f"loss {self._recent('loss'):.3f}")
        if finished or self.step % _STEPS_BETWEEN_LOGS == 0:
            losses = {key: self._recent(key) for key in dict.fromkeys(chain(*self.losses))}
            rate = max(float(group["lr"]) for group in self.optimizer.param_groups)
            self._record(losses | {"learning_rate": rate})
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

    def _after_step(self) -> None:
        if self.stage.after_step:
            with torch.no_grad():
                self.stage.after_step(self.step / self.total)

    def _recent(self, loss: str) -> float:
        return fmean(each.get(loss, 0) for each in self.losses)

    def _validate(self) -> None:
        settings, split = self.job.config.settings, self.job.validation
        *earlier, last = (stage.name for stage in self.detector.stages())
        whole = self.stage.name == last and self.state.steps.keys() >= set(earlier)
        split = split.spread(settings.train.validation_scenes)
        figures = validate(self.detector.eval(), self.stage, split, settings.seed, whole)
        self._record({f"val_{name}": value for name, value in figures.items()})
        if settings.train.keep_best and whole:
            self._keep_if_best(figures["mAP25"] or 0.0, split)
        shown = [f"{name} {value:.3f}" for name, value in figures.items() if value is not None]
        if shown:
            log.info(
                f"{self.stage.name} step {self.step}, {len(split)} val scenes: {', '.join(shown)}"
            )

    def _keep_if_best(self, score: float, split: Split) -> None:
        """Of equal scores, the later wins."""
        state = self.state
        if not state.selection or score >= state.selection["mAP25"]:
            chosen = Selection(split.name, len(split), self.stage.name, self.step, float(score))
            state.selection, state.best_weights = to_builtins(chosen), weights_of(self.detector)

    def _record(self, figures: Mapping[str, float | None]) -> None:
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
        for send in self.job.on_checkpoint:
            send(state.log)
        self.last_saved = time.monotonic()
