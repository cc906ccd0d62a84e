"""Mirrors a run in Weights & Biases. The run's own files come first, and never depend on it."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from queue import SimpleQueue
from threading import Thread
from typing import Any

from bench.config import Config
from bench.errors import UserError
from bench.files import read_json, write_json
from bench.reports.wandb_export import is_online, start_run
from bench.results.result import LogRow, Result, global_steps
from bench.settings import walk
from bench.store.run_folder import RunFolder

log = logging.getLogger(__name__)

_STEP = "trainer/global_step"
_SECONDS_TO_FINISH = 60
_LATER = "The same command later sends the rest."


class Tracker:
    """Talks to W&B in a thread of its own, so that training never waits for it."""

    def __init__(self, project: str, config: Config, name: str, folder: RunFolder) -> None:
        self._mirror = _Mirror(project, config, name, folder)
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        # An executor's thread would keep the process from ending.
        self._thread = Thread(target=self._work, daemon=True)
        self._failed = False

    def __enter__(self) -> None:
        self._thread.start()

    def send(self, rows: Sequence[LogRow]) -> None:
        """Queues the rows that W&B lacks. `rows` is the whole log that a checkpoint holds."""
        kept = list(rows)
        self._jobs.put(lambda: None if self._failed else self._mirror.send(kept))

    def finish(self, result: Result) -> None:
        """Queues the final scores, even after a failure, since an outage may be over by now."""
        self._jobs.put(lambda: self._mirror.complete(result))

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._jobs.put(lambda: self._mirror.close(failed=error is not None))
        self._jobs.put(None)
        self._thread.join(_SECONDS_TO_FINISH)
        if self._thread.is_alive():
            log.warning(f"W&B has not answered in {_SECONDS_TO_FINISH} seconds. {_LATER}")

    def _work(self) -> None:
        for job in iter(self._jobs.get, None):
            try:
                job()
            except Exception as error:
                if not self._failed:
                    log.warning(f"W&B failed ({error}). The run goes on. {_LATER}")
                self._failed = True


@dataclass
class _Sent:
    """The content of `wandb.json`."""

    project: str
    entity: str | None = None
    id: str | None = None
    rows: int = 0
    done: bool = False


class _Mirror:
    """Sends each row of the training log to W&B once, however often the run is interrupted."""

    def __init__(self, project: str, config: Config, name: str, folder: RunFolder) -> None:
        self._config, self._name, self._folder = config, name, folder
        self._file = folder.wandb
        self._sent = _Sent(project)
        self._run: Any = None

    def send(self, rows: Sequence[LogRow]) -> None:
        """Logs the new rows under one global step, which runs on from stage to stage."""
        steps = list(global_steps(rows))
        if self._run is None:
            self._open(steps)
        for (stage, _), group in groupby(rows[self._sent.rows :], key=lambda row: row[:2]):
            own = list(group)
            figures = {f"{stage}/{name}": value for *_, name, value in own if value is not None}
            self._run.log(figures | {_STEP: steps[self._sent.rows]})
            self._sent.rows += len(own)
        self._remember()

    def complete(self, result: Result) -> None:
        # Online, the server is asked instead: the run may have been deleted, or cut short.
        if not is_online() and self._stored().done:
            log.info(f"W&B has this run already. To send it again, delete {self._file}.")
            return
        self.send(result.training_log())
        self._run.summary.update(result.figures())
        self._sent.done = True
        self._remember()

    def close(self, failed: bool) -> None:
        if self._run is not None:
            self._run.finish(exit_code=int(failed))

    def _stored(self) -> _Sent:
        """Returns the record of what was sent before, or a new one if the destination differs."""
        import wandb

        entity = wandb.setup().settings.entity
        fresh = _Sent(self._sent.project, entity)
        # A sweep gives every trial a new W&B run, even one that repeats finished settings.
        if "WANDB_SWEEP_ID" in os.environ:
            return fresh
        try:
            stored = _Sent(**{"entity": entity} | read_json(self._file))
        except UserError, TypeError:
            return fresh
        same_place = stored.project == fresh.project and entity in (None, stored.entity)
        return stored if same_place else fresh

    def _open(self, steps: Sequence[int]) -> None:
        """Starts or resumes the W&B run. `steps` has the global step of each row of the log."""
        import wandb

        sent = self._stored()
        try:
            run = self._start(sent)
        except wandb.Error as error:
            gone = isinstance(error, wandb.errors.UsageError) or "deleted" in str(error)
            if not (sent.id and gone):
                raise
            log.info(f"W&B has no run {sent.id}, so all of it is sent as a new one.")
            sent = _Sent(sent.project)
            run = self._start(sent)
        if run.resumed:
            # What the client was given may never have arrived.
            last = run.summary.get(_STEP, -1)
            before, through = sum(k < last for k in steps), sum(k <= last for k in steps)
            sent.rows = max(before, min(sent.rows, through))
        sent.id, sent.entity = run.id, run.entity or None
        self._sent, self._run = sent, run
        self._remember()
        run.define_metric(_STEP)
        run.define_metric("*", step_metric=_STEP)

    def _start(self, sent: _Sent) -> Any:
        config = self._config
        names = {"method": config.method.name, "preset": config.preset, "data": config.data.name}
        return start_run(
            sent.project,
            # Less than the wait for this thread, so that the client gives up in order.
            _SECONDS_TO_FINISH * 0.75,
            sent.id,
            entity=sent.entity,
            name=f"{self._name}/seed{config.settings.seed}",
            dir=self._folder.path,
            group=config.method.name,
            job_type=config.data.name,
            config=names | {name: value for name, value, _ in walk(config.settings)},
        )

    def _remember(self) -> None:
        if not self._run.disabled:
            write_json(self._file, asdict(self._sent))
