"""How far training has come, and the file that lets it go on from there."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from bench.files import reading, replacing
from bench.results.result import LogRow


@dataclass
class Checkpoint:
    """Holds only tensors and built-in types, so that loading it runs no code."""

    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    optimizer: dict[str, Any] | None = None
    optimizer_stage: str | None = None
    """The stage that `optimizer` belongs to. If None, it is the only unfinished stage."""
    averages: dict[str, dict[str, torch.Tensor]] = field(default_factory=dict)
    """The mean weights so far of each unfinished stage that averages them."""
    steps: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    log: list[LogRow] = field(default_factory=list)
    peak_memory_gb: float = 0.0
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    selection: dict[str, Any] | None = None
    """With `train.keep_best`, the validation at which `best_weights` were taken."""

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        with reading(path):
            content = path.read_bytes()
            try:
                # torch stores checksums, but does not test them.
                if ZipFile(io.BytesIO(content)).testzip():
                    raise ValueError
                return cls(**torch.load(io.BytesIO(content), "cpu", weights_only=True))
            except MemoryError:
                raise
            # Damage shows as any exception, from within the unpickler.
            except Exception as error:
                raise ValueError("it is damaged. Delete it to train from the start") from error

    def cost_of(self, stage: str) -> dict[str, float]:
        return {"steps": self.steps[stage], "seconds": self.seconds[stage]}

    def save(self, path: Path) -> None:
        # Writing to a file itself, torch would hide a full disk behind an error of its own.
        torch.save(vars(self), content := io.BytesIO())
        with replacing(path) as partial:
            partial.write_bytes(content.getbuffer())
