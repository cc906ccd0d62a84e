"""Where runs lie, and what their files are called."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.errors import UserError
from bench.files import user_path


def _file(name: str) -> Any:
    return property(lambda self: self.path / name)


@dataclass(frozen=True)
class RunPaths:
    """The files in the folder of one run, one evaluation or one set of scored predictions."""

    path: Path

    config = _file("config.yaml")
    task = _file("task.json")
    model = _file("model.safetensors")
    checkpoint = _file("checkpoint.pt")
    log = _file("log.csv")
    wandb = _file("wandb.json")
    gt = _file("gt.json")
    pred = _file("pred.json")
    matches = _file("matches.npz")
    scenes = _file("scenes.npz")
    results = _file("results.json")
    page = _file("report.html")

    @property
    def evals(self) -> Path:
        return self.path / "evals"

    @property
    def best(self) -> Path:
        """The folder of the weights with the best validation score: a run's folder in itself."""
        return self.path / "best"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def holds_any(self) -> bool:
        """Whether the folder has a file of any of these names. Others may be the user's own."""
        names = (name for name, each in vars(RunPaths).items() if isinstance(each, property))
        return any(getattr(self, name).exists() for name in names)


def run_path(out: Path | str, data: str, name: str, seed: int) -> Path:
    return user_path(out) / folder_name(data) / folder_name(name) / f"seed{seed}"


def folder_name(name: str) -> str:
    if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}", name):
        raise UserError(
            f"{name!r} cannot name a folder. Use 1 to 100 characters, without a slash or a "
            "leading dot."
        )
    return name
