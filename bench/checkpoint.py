"""How far training has come, and the file that lets it go on from there."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from bench.files import reading, replacing
from bench.reports.stored import LogRow


@dataclass
class Checkpoint:
    """Holds only tensors and built-in types, so that loading it runs no code."""

    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    optimizer: dict[str, Any] | None = None
    optimizer_stage: str | None = None
    """The stage in progress, whose optimiser that is. None if it is the only unfinished one."""
    averages: dict[str, dict[str, torch.Tensor]] = field(default_factory=dict)
    """The mean weights so far of each unfinished stage that averages them."""
    steps: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    log: list[LogRow] = field(default_factory=list)
    peak_memory_gb: float = 0.0

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with reading(path):
            try:
                return cls(**torch.load(path, map_location="cpu", weights_only=True))
            except (RuntimeError, EOFError, pickle.UnpicklingError, TypeError) as error:
                raise ValueError("it is damaged. Delete it to train from the start") from error

    def save(self, path: Path) -> None:
        with replacing(path) as partial, partial.open("wb") as file:
            torch.save(vars(self), file)
