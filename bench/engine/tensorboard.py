"""Mirrors a run's log for TensorBoard, through Lightning's logger."""

from collections.abc import Sequence
from importlib.util import find_spec

from bench.errors import UserError
from bench.files import writing
from bench.results.paths import RunPaths
from bench.results.result import LogRow, Result, global_steps


def require_tensorboard() -> None:
    if not (find_spec("tensorboard") or find_spec("tensorboardX")):
        raise UserError(
            "--tensorboard needs TensorBoard. Install it with `pip install tensorboard`."
        )


class TensorBoard:
    """Each process writes the whole log anew, so that no row is missing or there twice."""

    def __init__(self, run: RunPaths) -> None:
        from pytorch_lightning.loggers import TensorBoardLogger

        self._folder, self._rows = run.tensorboard, 0
        self._logger = TensorBoardLogger(run.path, name="", version=self._folder.name)

    def __enter__(self) -> None:
        with writing(self._folder):
            for file in self._folder.glob("events.out.tfevents.*"):
                file.unlink()

    def send(self, rows: Sequence[LogRow]) -> None:
        """Writes the rows that are new. `rows` is the whole log that a checkpoint holds."""
        new = list(zip(rows, global_steps(rows), strict=True))[self._rows :]
        with writing(self._folder):
            for (stage, _, _, name, value), step in new:
                if value is not None:
                    self._logger.log_metrics({f"{stage}/{name}": value}, step)
            self._logger.experiment.flush()
        self._rows = len(rows)

    def finish(self, result: Result) -> None:
        self.send(rows := result.training_log())
        with writing(self._folder):
            self._logger.log_metrics(result.figures(), max(global_steps(rows), default=0))

    def __exit__(self, *_: object) -> None:
        self._logger.experiment.close()
