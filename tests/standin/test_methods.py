"""Every method on the stand-in GPU, which refuses mixed devices and long sums in bfloat16."""

import shutil
from pathlib import Path

import pytest
import torch

from bench.datasets.demo import DemoFrames
from bench.doctor import DrawsOnHost
from bench.doctor.untrained import REALISTIC, untrained
from bench.engine.evaluation import detect_scene
from bench.metrics.agreement import agree
from tests.bench.runs import PLUGINS, results
from tests.methods.registered import EVERY_PRESET

FRAME = DemoFrames(Path(), DemoFrames.defaults).read("val_0000")
EXAMPLE = Path(__file__).parents[2] / "examples/voxel_detector.py"


def detections(method, preset, device):
    detector = untrained(method, preset, torch.device(device))
    with DrawsOnHost():
        return detect_scene(detector, FRAME, 0).detections


@pytest.mark.parametrize(("method", "preset"), EVERY_PRESET)
def test_each_stage_takes_a_mixed_precision_step_and_the_run_is_scored(method, preset, bench, gpu):
    halves = []
    gpu.watch = lambda _, __, result: halves.append(
        getattr(result, "dtype", None) == torch.bfloat16
    )
    settings = [f"{name}={value}" for name, value in REALISTIC.get(method, {}).items()]
    small = "--data", "demo_frames", "dataset.rooms=2", "--epochs", 1, "train.validations=0"
    done = bench("run", "--method", method, "--preset", preset, *small, *settings, "--name", "it")
    assert done.status == 0, done.err
    assert "without them" not in done.err
    found = results("it", "demo_frames")
    assert found["environment"]["gpu"] == "Stand-in"
    assert all(stage["steps"] for stage in found["stages"].values())
    assert any(halves)


@pytest.mark.parametrize(("method", "preset"), EVERY_PRESET)
def test_it_detects_as_on_the_cpu_even_on_a_gpu_that_is_not_the_current_one(
    method, preset, gpu, notices
):
    found = detections(method, preset, "cuda:1")
    assert len(found)
    assert agree(found, detections(method, preset, "cpu"))
    assert (gpu.current, notices()) == (0, [])


def test_convolutions_are_float32_in_detection_and_the_callers_choice_returns(gpu):
    precisions = set()
    gpu.watch = lambda name, *_: name == "convolution" and precisions.add(choices())

    def choices():
        return torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()

    torch.set_float32_matmul_precision("high")
    try:
        with torch.no_grad():
            untrained("dbscan_epn", "quick", torch.device("cuda")).detect([FRAME.without_truth()])
        assert (precisions, choices()) == ({(False, "highest")}, (True, "high"))
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("capability", [(7, 5), (9, 0)])
def test_the_main_job_trains_with_loader_workers_on_a_real_room(
    capability, bench, real_data, standin
):
    shutil.copytree(real_data / "s3dis_raw", "data/s3dis", copy_function=shutil.copyfile)
    [room] = {path.parents[1] for path in Path("data/s3dis").rglob("Annotations/*.txt")}
    shutil.copytree(room, room.parents[1] / "Area_1" / room.name, copy_function=shutil.copyfile)
    main = "run", "--method", "tangent_frcnn", "--data", "s3dis", "--epochs", 3, "--name", "it"
    with standin(capability=capability):
        done = bench(*main, "--workers", 2)
    assert (done.status, "3 steps on cuda" in done.err) == (0, True), done.err
    assert "without them" not in done.err
    assert results("it", "s3dis")["box"]["AP25"]["chair"] is not None


def test_plugin_check_takes_a_device_and_finds_what_only_a_gpu_minds(bench, gpu):
    assert (
        "keeps the contract"
        in bench("plugin", "check", f"{EXAMPLE}:VoxelDetector", "--device", "cuda").out
    )
    assert bench("plugin", "check", f"{PLUGINS}:Homebound").status == 0
    with pytest.raises(RuntimeError, match="same device"):
        bench("plugin", "check", f"{PLUGINS}:Homebound", "--device", "cuda")
    forgetful = bench("plugin", "check", f"{PLUGINS}:Forgetful", "--device", "cuda")
    forgetful.refused("after saving and loading")
