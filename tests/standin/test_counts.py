"""Launches and waits on the dense room. On a fast GPU, they are most of the time."""

import pytest
import torch

from bench.config import RunOptions, configure
from bench.doctor.untrained import REALISTIC, untrained
from bench.engine.batches import Batches
from bench.engine.evaluation import detect_scene
from bench.engine.stage_module import StageModule
from bench.engine.tiling import detect_whole
from bench.running import train_stages
from bench.trained import load_detector
from perf import inputs
from tests.methods.registered import METHODS

MOST_LAUNCHES = 2500
DETECTION_WAITS = {
    "tr3d": {"paper": 12, "quick": 16},
    "votenet": {"paper": 4, "quick": 7},
    "tangent_frcnn": {"paper": 18, "quick": 24},
    "dbscan_epn": {"paper": 25, "quick": 38},
}
STEP_WAITS = {
    ("tr3d", "paper"): {"network": 28},
    ("tr3d", "quick"): {"network": 10},
    ("votenet", "paper"): {"network": 2},
    ("votenet", "quick"): {"network": 5},
    ("tangent_frcnn", "paper"): {"rpn": 10, "classifier": 20},
    ("tangent_frcnn", "quick"): {"rpn": 12, "classifier": 23},
    ("dbscan_epn", "paper"): {"foreground": 18, "instances": 27, "epn": 13},
    ("dbscan_epn", "quick"): {"foreground": 6, "instances": 14, "epn": 41},
}
# How soon DBSCAN and the merging of centres settle depends on rounding.
LEEWAY = {"dbscan_epn": 4}


@pytest.fixture(scope="module")
def room():
    return inputs.rooms(1)


def counted(gpu, work):
    """The second time, when the kernels have been checked."""
    work()
    gpu.reset()
    assert len(work())
    assert gpu.launches.total() <= MOST_LAUNCHES, gpu.launches
    return gpu.waits.total()


@pytest.mark.parametrize("preset", ["paper", "quick"])
@pytest.mark.parametrize("method", METHODS)
def test_a_detection(method, preset, room, gpu):
    detector = untrained(method, preset, torch.device("cuda"))
    waits = counted(gpu, lambda: detect_scene(detector, room, 0).detections)
    assert waits <= DETECTION_WAITS[method][preset] + LEEWAY.get(method, 0), gpu.waits


def test_the_bundled_model(room, gpu):
    detector = load_detector("pretrained")
    assert counted(gpu, lambda: detect_whole(detector, room, None, True, True).detections) <= 41, (
        gpu.waits
    )


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paper", "quick"])
@pytest.mark.parametrize("method", METHODS)
def test_a_step_of_each_stage(method, preset, gpu, monkeypatch, tmp_path):
    """A step of one scene makes the optimiser's state. The next has a whole batch."""
    scenes, start, end = (
        Batches.scenes,
        StageModule.on_train_batch_start,
        StageModule.on_train_batch_end,
    )
    waits = {}

    def starting(module, *arguments):
        if method == "dbscan_epn":
            module.detector.foreground.network.output.bias.data[1] = 5
        gpu.reset()
        start(module, *arguments)

    def ending(module, *arguments):
        if module.step:
            assert gpu.launches.total() <= MOST_LAUNCHES, gpu.launches
            waits[module.stage.name] = gpu.waits.total()
        end(module, *arguments)

    monkeypatch.setattr(Batches, "per_epoch", 1)
    monkeypatch.setattr(Batches, "scenes", lambda own, step: scenes(own, step)[: 16 if step else 1])
    monkeypatch.setattr(StageModule, "on_train_batch_start", starting)
    monkeypatch.setattr(StageModule, "on_train_batch_end", ending)
    length = {"dataset.rooms": 16, "train.epochs": 2, "train.validations": 0}
    config = configure(method, f"{inputs.__file__}:DenseRooms", preset, REALISTIC[method] | length)
    train_stages(config, STEP_WAITS[method, preset], RunOptions(out=tmp_path, workers=0))
    for stage, most in STEP_WAITS[method, preset].items():
        assert waits[stage] <= most + LEEWAY.get(method, 0), stage
