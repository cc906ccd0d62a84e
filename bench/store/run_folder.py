"""The files of one run."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import NoneType
from typing import Any

import filelock
import numpy as np
import safetensors.torch
from torch import Tensor

from bench import limits
from bench.config import BUNDLED, model_folder, read_config
from bench.datasets.splits import Split
from bench.errors import UserError
from bench.files import reading, remove_partial_files, replacing, write_json
from bench.files.schema import NUMBER
from bench.methods.detector import Detector, Task
from bench.metrics.intervals import room_of
from bench.provenance import Code
from bench.reports.stored import CODE, FORMAT, Result, read_versioned

_TASK = {
    "classes": [str],
    "oriented": int,
    "protocol": {"dataset": str},
    "scenes": [str],
    "labels": [int],
    "sizes": [[NUMBER]],
    "earlier_scenes?": {str: [str]},
    "square?": int,
    "code?": CODE,
    "scans?": {"train": (str, NoneType), "val": (str, NoneType)},
    "config?": dict,
    "marks?": {str: [str]},
    "lineage?": str,
}


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What a run was trained on: enough to build its model again and to notice other data."""

    task: Task
    scenes: Sequence[str]
    protocol: dict[str, Any]
    """That of the scored split."""
    digest: str
    method_file: list[str | None] | None = None
    """The name and the digest of the file that the method came from, if it is not installed."""
    init: str | None = None
    """The digest of the weights that training began from, if they were another run's."""
    earlier_scenes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By dataset, the scenes that those weights had seen."""
    # Runs from before 0.3 lack the rest.
    code: Code | None = None
    scans: Mapping[str, str | None] | None = None
    """The `content` of each split."""
    config: Mapping[str, Any] | None = None
    """As the run began, whatever has been done to its file."""
    marks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By dataset, the `Entry.marks` of all scenes in `seen`. Absent where some are not known."""
    lineage: str | None = None
    """A digest of how the first weights were trained, apart from their seed."""

    def seen_among(self, split: Split) -> list[str]:
        """The scenes of `split` that have shaped the weights, or whose rooms have.

        Names decide only where they can be trusted, or where there is nothing else to go by.
        """
        marks = {mark for own in self.marks.values() for mark in own}
        rooms = set(map(room_of, self.seen().get(split.data, ())))
        by_name = split.dataset.official_sizes or split.data not in self.marks
        return [
            entry.id
            for entry in split.entries
            if not marks.isdisjoint(entry.marks)
            or (room_of(entry.id) in rooms and (by_name or room_of(entry.id) != entry.id))
        ]

    def seen(self) -> dict[str, list[str]]:
        """By dataset, every scene that has shaped the weights."""
        seen = {name: list(ids) for name, ids in self.earlier_scenes.items()}
        own = self.protocol["dataset"]
        return seen | {own: sorted({*self.scenes, *seen.get(own, ())})}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def finished(cls, run: Path | str, seed: int | None = None) -> "RunFolder":
        """A run's weights, config and task are enough to use its model."""
        folder = cls(model_folder(run, seed))
        if not any(path.is_file() for path in (folder.config, folder.task, folder.model)):
            inner = (
                path for depth in range(3) for path in folder.path.glob("*/" * depth + "seed*/")
            )
            example = next(inner, "runs/<data>/<name>/seed0")
            raise UserError(f"{run} is not a run's folder. Give one such as {example}.")
        missing = [
            each.name for each in (folder.config, folder.task, folder.model) if not each.is_file()
        ]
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

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def model(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def task(self) -> Path:
        return self.path / "task.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        lock = filelock.FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
            remove_partial_files(self.path)
        except filelock.Timeout:
            raise UserError(f"Another process is working on {self.path}. Wait for it.") from None
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def read_results(self) -> dict[str, Any]:
        return Result.read(self.path).results

    def read_training_data(self) -> TrainingData:
        stored = read_versioned(self.task, _TASK)
        with reading(self.task):
            sizes, labels = np.reshape(stored["sizes"], (-1, 3)), np.array(stored["labels"], int)
            if (
                len(sizes) != len(labels)
                or not np.isin(labels, range(len(stored["classes"]))).all()
            ):
                raise ValueError("its labels do not fit its classes and sizes")
            task = Task(tuple(stored["classes"]), stored["oriented"], sizes, labels)
            facts = (stored[key] for key in ("scenes", "protocol", "digest", "method_file"))
            later: dict[str, Any] = {
                key: stored.get(key) for key in ("init", "code", "scans", "config", "lineage")
            }
            later |= {key: stored.get(key) or {} for key in ("earlier_scenes", "marks")}
            data = TrainingData(task, *facts, **later)
        # Earlier runs do not say. Generated rooms are square, as are aligned datasets'.
        aligned = data.protocol.get("aligned") or data.protocol.get("release") == "v1.2_aligned"
        known = aligned or data.seen().keys() & {"demo", "synthetic"}
        square = stored.get("square", known and not task.oriented)
        return replace(data, task=replace(task, square=bool(square)))

    def trained_config(self) -> Mapping[str, Any]:
        """The configuration that the run began with."""
        return self.read_training_data().config or read_config(self.config)

    def write_training_data(self, data: TrainingData) -> None:
        task = data.task
        content = {
            "format": FORMAT,
            "classes": list(task.classes),
            "oriented": task.oriented,
            "protocol": data.protocol,
            "digest": data.digest,
            "method_file": data.method_file,
            "init": data.init,
            "earlier_scenes": data.earlier_scenes,
            "square": task.square,
            "code": data.code,
            "scans": data.scans,
            "config": data.config,
            "marks": data.marks,
            "lineage": data.lineage,
            "scenes": list(data.scenes),
            "labels": task.labels.tolist(),
            "sizes": task.sizes.tolist(),
        }
        write_json(self.task, content)

    def read_weights(self) -> dict[str, Tensor]:
        with reading(self.model, safetensors.SafetensorError, most=limits.PARSED_BYTES):
            return safetensors.torch.load(self.model.read_bytes())

    def load_model(self, detector: Detector) -> None:
        load_weights(detector, self.read_weights(), self.model)

    def save_model(self, detector: Detector) -> None:
        # Copies, because safetensors refuses tensors that share memory.
        weights = {
            name: value.contiguous().clone() for name, value in detector.state_dict().items()
        }
        with replacing(self.model) as partial:
            partial.write_bytes(safetensors.torch.save(weights))

    def write_log(self, rows: Iterable[Sequence[object]]) -> None:
        with replacing(self.path / "log.csv") as partial, partial.open("w", newline="") as file:
            csv.writer(file).writerows([("stage", "step", "epoch", "name", "value"), *rows])


def load_weights(detector: Detector, weights: Mapping[str, Any], source: Path) -> None:
    try:
        detector.load_state_dict(weights)
    except RuntimeError as error:
        raise UserError(f"{source} does not fit the method as it is now. {error}") from error
