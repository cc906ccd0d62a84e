"""Mirrors a run in Weights & Biases. The run's own files come first, and never depend on it."""

import logging
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from bench.config import Config
from bench.files import read_json, write_json
from bench.reports.stored import LogRow, Result
from bench.run_folder import RunFolder
from bench.settings import flattened, walk

log = logging.getLogger(__name__)


class Tracker:
    """Sends only rows that a checkpoint holds, and remembers how many, so steps never repeat."""

    def __init__(self, project: str, config: Config, name: str, folder: RunFolder) -> None:
        self._config, self._name, self._folder = config, name, folder
        self._file = folder.path / "wandb.json"
        self._state: dict[str, Any] = {
            "project": project,
            "id": secrets.token_hex(8),
            "rows": 0,
            "done": False,
        }
        self._logger: Any = None
        self._broken = False

    def __enter__(self) -> None:
        with self._guarded():
            # A sweep gives every trial a new W&B run, even one that repeats finished settings.
            resumable = self._file.exists() and "WANDB_SWEEP_ID" not in os.environ
            if resumable and (stored := read_json(self._file))["project"] == self._state["project"]:
                self._state = stored

    def send(self, rows: Sequence[LogRow]) -> None:
        """`rows` is the whole log so far. Its stages' steps are counted on, one after another."""
        lengths = {stage: step for stage, step, *_ in rows}
        starts = {stage: sum(list(lengths.values())[:k]) for k, stage in enumerate(lengths)}
        with self._guarded():
            for (stage, step), own in groupby(rows[self._state["rows"] :], key=lambda row: row[:2]):
                figures = {f"{stage}/{name}": value for *_, name, value in own if value is not None}
                self._open().log_metrics(figures, starts[stage] + step)
            self._remember(rows=len(rows))

    def finish(self, result: Result) -> None:
        if self._state["done"]:
            log.info(f"W&B has this run already. To send it again, delete {self._file}.")
            return
        self.send(result.training_log())
        with self._guarded():
            scores = {key: result.results[key] for key in ("box", "mask", "stages", "timing")}
            numbers = {
                name: value
                for name, value in flattened(scores, "", "/")
                if isinstance(value, int | float)
            }
            self._open().experiment.summary.update(numbers)
            self._remember(done=True)

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._logger is not None:
            with self._guarded():
                self._logger.experiment.finish(exit_code=int(error is not None))

    def _open(self) -> Any:
        if self._broken:
            raise _Skipped
        if self._logger is None:
            from pytorch_lightning.loggers import WandbLogger

            config = self._config
            settings = {name: value for name, value, _ in walk(config.settings)}
            logger = WandbLogger(
                f"{self._name}/seed{config.settings.seed}",
                self._folder.path,
                id=self._state["id"],
                project=self._state["project"],
                group=config.method.name,
                job_type=config.data.name,
                config={
                    "method": config.method.name,
                    "preset": config.preset,
                    "data": config.data.name,
                }
                | settings,
                reinit="create_new",
            )
            _ = logger.experiment
            self._logger = logger
        return self._logger

    def _remember(self, **facts: Any) -> None:
        if not self._broken:
            self._state |= facts
            if self._logger and not self._logger.experiment.disabled:
                write_json(self._file, self._state)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except _Skipped:
            pass
        except Exception as error:
            self._broken = True
            log.warning(
                f"W&B failed ({error}). The run goes on; the same command later sends the rest."
            )


class _Skipped(Exception):
    pass
