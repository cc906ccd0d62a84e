"""Checks that a method keeps the contract that the harness relies on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench import registry
from bench.config import Config, Settings, Training
from bench.datasets.dataset import Dataset
from bench.datasets.demo import DemoFrames
from bench.devices import machine
from bench.engine.evaluation import detect_scene
from bench.errors import UserError
from bench.files import read_json
from bench.geometry.boxes import axis_aligned
from bench.geometry.channels import COMPUTED
from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.methods.detector import Losses, Stage, Task
from bench.metrics.agreement import agree
from bench.registry import Plugin
from bench.results.result import Result
from bench.running import run
from bench.store.run_folder import RunFolder
from bench.trained import load_model

_EPOCHS = 2


@dataclass(frozen=True)
class _Kind:
    oriented: bool
    """Oriented scenes also come without instance labels and colour."""
    channels: tuple[str, ...] = ()
    """The channels that the method needs from its dataset, filled with arbitrary numbers."""


class _Awkward(Dataset):
    """Each split has an ordinary scene, one without objects, one of 3 points and an empty one."""

    classes = DemoFrames.classes
    defaults = _Kind(oriented=False)
    generated = True

    def __init__(self, root: Path, settings: _Kind) -> None:
        super().__init__(root, settings)
        self.oriented = settings.oriented

    def splits(self) -> Mapping[str, Sequence[str]]:
        kinds = "ordinary", "bare", "tiny", "empty"
        return {split: [f"{split} {kind}" for kind in kinds] for split in ("train", "val")}

    def sources(self, scene_id: str) -> Sequence[Path]:
        return ()

    def variant(self) -> Mapping[str, Any]:
        return {"oriented": self.oriented}

    def read(self, scene_id: str) -> Scene:
        scene = self._scene(scene_id)
        channels = dict.fromkeys(self.settings.channels, scene.points[:, 0] % 1)
        return replace(scene, channels=channels)

    def _scene(self, scene_id: str) -> Scene:
        split, kind = scene_id.split()
        frame = DemoFrames(self.root, DemoFrames.defaults).read(f"{split}_0006")
        kept = {
            "ordinary": slice(None, None, 4),
            "bare": slice(500),
            "tiny": slice(3),
            "empty": slice(0),
        }[kind]
        truth, instances = frame.labelled, np.asarray(frame.labelled.instances)[kept]
        if kind == "bare":
            truth, instances = GroundTruth.empty(), np.full_like(instances, -1)
        if self.oriented:
            return Scene(scene_id, frame.points[kept], None, GroundTruth(truth.boxes, truth.labels))
        truth = GroundTruth(axis_aligned(truth.boxes), truth.labels, instances)
        return Scene(scene_id, frame.points[kept], np.asarray(frame.colors)[kept], truth)


class _Interruption(Exception):
    pass


def check_method(method: str, preset: str, device: str = "cpu") -> None:
    """Raises `UserError` at the first broken promise. A method's own exceptions pass through.

    On awkward scenes, with and without yaw, instance labels and colour, the method must train,
    resume to the same weights, and detect the same after saving and loading. A GPU sums in no
    fixed order, so there the weights are not compared, and detections may differ by rounding.
    """
    plugin = registry.load("method", method, allow_file=True)
    device = machine.choose_device(device).type
    model = plugin.cls.presets[preset]
    task = Task(_Awkward.classes, False, np.ones((1, 3)), np.zeros(1, int))
    required = plugin.cls(model, task).required_channels
    channels = tuple(name for name in required if name not in COMPUTED)
    with TemporaryDirectory() as out:
        start = partial(run, out=out, device=device, workers=0)
        for oriented in False, True:
            training = Training(_EPOCHS, validations=0)
            settings = Settings(model, _Kind(oriented, channels), train=training)
            config = Config(plugin, preset, Plugin("contract", _Awkward), settings)
            whole = RunFolder(start(config, name=f"whole {oriented}").folder)
            _check_loading(config, whole, device)
            resumed = _resumed(config, partial(start, name=f"resumed {oriented}"))
            if device == "cpu":
                _check_resuming(config, whole, resumed)


def _resumed(config: Config, start: Callable[..., Result]) -> RunFolder:
    while True:
        with suppress(_Interruption):
            return RunFolder(start(_interrupted(config), checkpoint_seconds=0).folder)


def _check_resuming(config: Config, whole: RunFolder, resumed: RunFolder) -> None:
    if resumed.model.read_bytes() != whole.model.read_bytes():
        raise UserError(
            f"{config.method.name} ({config.preset}) does not resume to the weights of an unbroken "
            "run. Keep all state in parameters and buffers, and draw from torch's global generator."
        )


def _check_loading(config: Config, folder: RunFolder, device: str) -> None:
    detector = load_model(folder, config, device)
    dataset = _Awkward(Path(), config.settings.dataset)
    classes = list(dataset.classes)
    # In reverse, so that nothing can depend on the scenes before.
    for id, stored in reversed(read_json(folder.pred)["scenes"].items()):
        found = detect_scene(detector, dataset.read(id), config.settings.seed).detections
        exact = (found.boxes.tolist(), found.scores.tolist()) == (stored["boxes"], stored["scores"])
        labels = np.array(list(map(classes.index, stored["labels"])))
        before = Detections(stored["boxes"], labels, stored["scores"])
        if not (exact or (device == "cuda" and agree(before, found))):
            raise UserError(
                f"{config.method.name} ({config.preset}) detects differently after saving and "
                "loading. Keep all that it learns in parameters and buffers, and draw from "
                "torch's global generator."
            )


def _interrupted(config: Config) -> Config:
    """Returns the same configuration, with a method that raises after every third step."""

    class Interrupted(config.method.cls):  # type: ignore[name-defined]
        __module__ = config.method.cls.__module__
        contract_steps = 0

        def stages(self) -> Sequence[Stage]:
            return [replace(each, loss=partial(self.counted, each)) for each in super().stages()]

        def counted(self, stage: Stage, batch: Any) -> Losses:
            self.contract_steps += 1
            if self.contract_steps > 3 * stage.schedule.micro_batches:
                raise _Interruption
            return stage.loss(batch)

    return replace(config, method=replace(config.method, cls=Interrupted))
