"""Reads and writes the files from which a run's model is built."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import safetensors.torch
from msgspec import to_builtins
from torch import Tensor

from bench import limits
from bench.config import BUNDLED, Config, model_folder, read_config
from bench.errors import UserError
from bench.files import reading, remove_partial_files, replacing, write_json, writing
from bench.methods.detector import Detector
from bench.results.content import Results, read_versioned
from bench.results.paths import RunPaths
from bench.results.result import LogRow
from bench.store.training_data import TrainingData


class RunFolder(RunPaths):
    @classmethod
    def finished(cls, run: Path | str, seed: int | None = None) -> RunFolder:
        """Opens a trained run. Its weights, config and task files are enough to use its model."""
        folder = cls(model_folder(run, seed))
        needed = folder.config, folder.task, folder.model
        missing = [path.name for path in needed if not path.is_file()]
        if len(missing) == len(needed):
            inner = (path for k in range(3) for path in folder.path.glob("*/" * k + "seed*/"))
            example = next(inner, "runs/<data>/<name>/seed0")
            raise UserError(f"{run} is not a run's folder. Give one such as {example}.")
        if missing == [folder.model.name] and not folder.results.is_file():
            raise UserError(f"{run} has not finished. Repeat its `bench run` command to resume it.")
        if missing:
            raise UserError(
                f"{run} lacks {' and '.join(missing)}. Copy that from the run's folder too."
            )
        return folder

    @property
    def is_bundled(self) -> bool:
        return self.path.resolve() == BUNDLED.resolve()

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path / ".lock")
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held = lock.acquire(timeout=0)
            except filelock.Timeout:
                raise UserError(
                    f"Another process is working on {self.path}. Wait for it."
                ) from None
            remove_partial_files(self.path)
        with held:
            yield

    def read_results(self) -> Results | None:
        """Reads the results, or returns None if the run is unfinished or came without them."""
        return read_versioned(self.results, Results)[0] if self.results.exists() else None

    def read_training_data(self) -> TrainingData:
        return read_versioned(self.task, TrainingData)[0]

    def trained_config(self) -> Mapping[str, Any]:
        """The configuration that the run began with."""
        return self.read_training_data().config or read_config(self.config)

    def write_training_data(self, data: TrainingData) -> None:
        write_json(self.task, to_builtins(data))

    def read_weights(self) -> dict[str, Tensor]:
        with reading(self.model, safetensors.SafetensorError, most=limits.PARSED_BYTES):
            return safetensors.torch.load(self.model.read_bytes())

    def load_model(self, detector: Detector) -> None:
        load_weights(detector, self.read_weights(), self.model)

    def detector(self, config: Config) -> Detector:
        """The trained detector, on the CPU."""
        detector = config.method.cls(config.settings.model, self.read_training_data().task)
        self.load_model(detector)
        return detector

    def save_model(self, detector: Detector) -> None:
        with replacing(self.model) as partial:
            partial.write_bytes(safetensors.torch.save(weights_of(detector)))

    def write_log(self, rows: Iterable[LogRow]) -> None:
        with replacing(self.log) as partial, partial.open("w", newline="") as file:
            csv.writer(file).writerows([("stage", "step", "epoch", "name", "value"), *rows])


def weights_of(detector: Detector) -> dict[str, Tensor]:
    """Copies on the host. They share no memory, which safetensors would refuse."""
    return {name: each.cpu().contiguous().clone() for name, each in detector.state_dict().items()}


def load_weights(detector: Detector, weights: Mapping[str, Any], source: Path) -> None:
    try:
        detector.load_state_dict(weights)
    except RuntimeError as error:
        raise UserError(f"{source} does not fit the method as it is now. {error}") from error
