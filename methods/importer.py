"""Gives a method the weights that another codebase has trained."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class ForeignCheckpoint:
    tensors: Mapping[str, Tensor]
    meta: Mapping[str, Any]
    """What MMDetection3D stores about a training."""
    file: str
    sha256: str
    clockwise: bool | None
    """Which way its heading turns, if the user has said so."""


class Importer(ABC):
    """Reads one codebase's checkpoints. A fault is a `ValueError` that names the tensor."""

    source: ClassVar[str]
    """The codebase, by the name that its published figures have."""
    preset: ClassVar[str] = "paper"
    mark: ClassVar[str]
    """What the name of some tensor starts with in its files, and in no others."""
    datasets: ClassVar[Mapping[int, str]]
    """The datasets that it has recipes for, by their number of classes."""

    def __init__(self, checkpoint: ForeignCheckpoint) -> None:
        self.checkpoint, self.tensors = checkpoint, checkpoint.tensors
        self.weights: dict[str, Tensor] = {}
        """The detector's whole state, in which `convert` replaces each value."""
        self._taken: set[str] = set()

    @abstractmethod
    def class_count(self) -> tuple[str, int | None]:
        """The name of the tensor that tells the number of classes, and that number."""

    @abstractmethod
    def convert(self, detector: Any) -> None: ...

    def load_into(self, detector: nn.Module) -> None:
        self.weights = dict(detector.state_dict())
        self.convert(detector)
        if spare := [name for name in self.tensors if name not in self._taken]:
            more = f" and {len(spare) - 1} more" * (len(spare) > 1)
            raise ValueError(f"it has the tensor {spare[0]!r}{more}, which {self.source} has not")
        detector.load_state_dict(self.weights)

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self.tensors:
            raise ValueError(f"it lacks {self.source}'s tensor {name!r}")
        return tuple(self.tensors[name].shape)

    def take(self, name: str, *shape: int) -> Tensor:
        """The file's tensor in that shape, from which its own may differ by axes of length 1."""
        if [n for n in self.shape(name) if n != 1] != [n for n in shape if n != 1]:
            raise ValueError(f"its tensor {name!r} has the shape {self.shape(name)}, not {shape}")
        if not (tensor := self.tensors[name].detach().double()).isfinite().all():
            raise ValueError(f"its tensor {name!r} is not finite")
        self._taken.add(name)
        return tensor.reshape(shape)

    def copy(self, ours: str, theirs: str) -> None:
        self.weights[ours] = self.take(theirs, *self.weights[ours].shape)

    def copy_norm(self, ours: str, theirs: str) -> None:
        for name in "weight", "bias", "running_mean", "running_var", "num_batches_tracked":
            self.copy(f"{ours}.{name}", f"{theirs}.{name}")
