"""What a method provides. The harness adds data, training, checkpoints, timing and scoring."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import reduce, wraps
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.geometry.channels import with_channels
from bench.geometry.precision import full_precision
from bench.geometry.scene import Detections, Scene
from bench.methods.importer import Importer
from bench.settings import NoSettings, setting

Parameters = Iterable[nn.Parameter] | Iterable[dict[str, Any]]
Losses = Tensor | Mapping[str, Tensor]

_WARM_UP = 0.05


@dataclass(frozen=True, eq=False)
class Task:
    """What a detector may know about the data before training."""

    classes: Sequence[str]
    oriented: bool
    sizes: np.ndarray
    """(K, 3) the sizes of all training boxes."""
    labels: np.ndarray
    """(K,) their classes."""
    square: bool = False
    """Known after training: boxes had no yaw and walls followed the axes, as a scan's then must."""
    thresholds: Mapping[str, float] | None = None
    """Known after validation: by class, the least score at which a detection is listed."""
    found_floors: bool = True
    """False for a model whose training scans kept whatever lay under their floors."""


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a stage learns. Subclass it for another optimiser or decay."""

    epochs: int = setting(100, "Passes over the training scenes.", 1)
    min_steps: int = setting(0, "Train on until this many steps, if the epochs are fewer.", 0)
    batch_size: int = setting(1, "Scenes in a step.", 1)
    learning_rate: float = setting(1e-3, "The peak rate of AdamW.", 0)
    weight_decay: float = setting(0.0, "Decoupled weight decay. With 0, this is Adam.", 0)
    decay: Literal["none", "cosine"] = setting("none", "With cosine, the rate warms up first.")
    gradient_limit: float | None = setting(None, "The largest gradient norm.", 1e-9)
    _: KW_ONLY
    micro_batches: int = setting(
        1, "Gradient accumulation: each step's batch is split into this many passes.", 1, since=3
    )
    ema_decay: float | None = setting(
        None, "End with the exponential moving average (EMA) of the weights.", 0, 1, since=3
    )

    def parameter_groups(self, parameters: Mapping[str, nn.Parameter]) -> Parameters:
        """What `optimizer` gets, from the learning parameters by their names in the stage's module.

        Return torch's parameter groups to give some their own `lr` or `weight_decay`.
        """
        return list(parameters.values())

    def optimizer(self, parameters: Parameters) -> torch.optim.Optimizer:
        return torch.optim.AdamW(
            parameters, self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

    def rate_factor(self, progress: float) -> float:
        """The share of the peak rate when `progress`, from 0 to 1, of the stage is done."""
        if self.decay == "none":
            return 1.0
        return min(0.1 + progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)

    def rate_factor_at(self, step: int, steps: int) -> float:
        """The same after `step` of the stage's `steps`, for a decay that counts steps."""
        return self.rate_factor(step / steps)


@dataclass(frozen=True)
class Stage:
    name: str
    module: nn.Module
    """The part of the detector that learns. The rest is frozen and in evaluation mode."""
    schedule: Schedule
    loss: Callable[[Any], Losses]
    """From a batch of labelled, augmented scenes: a scalar, or named ones that are summed."""
    measure: Callable[[Iterable[Scene]], Mapping[str, float | None]] | None = None
    """The stage's own figures on labelled scenes: the only use of ground truth at test time."""
    averaging: float = 0.0
    """The module ends with its mean weights and statistics over this last share of the steps."""
    prepare: Callable[[Sequence[Scene], np.random.Generator], Any] | None = None
    """Augments or collates a batch in the loader's workers. `loss` then gets what this returns."""
    after_step: Callable[[float], object] | None = None
    """Called after each optimiser step with the share of the stage, up to 1, that is done."""

    def optimizer(self) -> torch.optim.Optimizer:
        learning = {name: p for name, p in self.module.named_parameters() if p.requires_grad}
        return self.schedule.optimizer(self.schedule.parameter_groups(learning))


def total_loss(losses: Losses) -> Tensor:
    """The sum of what a stage's `loss` returns."""
    return reduce(torch.add, losses.values()) if isinstance(losses, Mapping) else losses


class Detector(nn.Module, ABC):
    presets: ClassVar[Mapping[str, Any]] = {"default": NoSettings()}
    """Frozen dataclasses of settings, by name. The first is the default."""
    preset_versions: ClassVar[Mapping[str, int]] = {}
    """From 1. Raise a preset's when its values change, so that older runs are not its seeds."""
    recipes: ClassVar[Mapping[tuple[str, str], Mapping[str, object]]] = {}
    """By preset and dataset, the settings that replace those of the preset and of the dataset."""
    nearest_recipes: ClassVar[Mapping[bool, str]] = {}
    """By `Dataset.oriented`, whose recipe serves other datasets, without its `dataset.` values."""
    importers: ClassVar[Sequence[type[Importer]]] = ()
    """For `bench import`: one for each codebase whose checkpoints it can take."""
    required_channels: Sequence[str] = ()
    """The `Scene.channels` that it needs. `normal` and `superpoint` are computed if need be."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Whoever calls `detect`, it gets the required channels and runs in float32."""
        super().__init_subclass__(**keywords)
        if "detect" in vars(cls):
            cls.detect = full_precision()(_given_channels(cls.detect))  # type: ignore[method-assign]

    def __init__(self, config: Any, task: Task) -> None:
        super().__init__()
        self.config, self.task = config, task
        self._device_probe: Tensor
        self.register_buffer("_device_probe", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self._device_probe.device

    @property
    def resolution(self) -> tuple[float, str] | None:
        """The size in metres below which it makes out no object, and the setting for that."""
        return None

    def unused_in_detection(self) -> Mapping[str, str]:
        """Test-time settings that do nothing in this model, each with the reason."""
        return {}

    def class_rows(self) -> Mapping[nn.Module, Sequence[Hashable]]:
        """For a layer whose outputs are not simply the classes: what each output stands for.

        With other classes, `--init` keeps the outputs that stand for the same.
        """
        return {}

    def stages(self) -> Sequence[Stage]:
        """Trained in order. A method that does not learn has none."""
        return ()

    @abstractmethod
    def detect(self, scenes: Sequence[Scene]) -> list[Detections]:
        """One result for each scene. The scenes have no ground truth."""


def _given_channels(detect: Callable[..., list[Detections]]) -> Callable[..., list[Detections]]:
    @wraps(detect)
    def wrapper(self: Detector, scenes: Sequence[Scene], *more: Any, **named: Any) -> Any:
        complete = [with_channels(scene, self.required_channels) for scene in scenes]
        return detect(self, complete, *more, **named)

    return wrapper
