"""Input past a limit is refused before it is read, and a far outlier is harmless."""

import json
import os
import shutil
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bench import limits, registry
from bench.config import configure
from bench.datasets.demo import Demo
from bench.errors import UserError
from bench.evaluation import detect_scene
from bench.geometry.iou import box_iou
from bench.geometry.scene import Scene
from bench.memory import within_gpu_memory
from bench.methods.detector import Task
from tests.bench.test_damaged_files import RELEASED
from tests.bench.test_devices import PLAIN
from tests.bench.test_run import FEW, folder
from tests.datasets.test_scan_files import WRITERS

TOO_MANY = limits.POINTS + 1
METHODS = [entry.name for entry in registry.installed("method")]


def built(method, preset):
    config, sizes = configure(method, "demo", preset), np.geomspace(0.3, 2, 18).reshape(6, 3)
    torch.manual_seed(0)
    return config.method.cls(config.settings.model, Task(Demo.classes, False, sizes, np.arange(6)))


@pytest.mark.parametrize(
    ("file", "limit", "command"),
    [
        ("a.xyz", limits.FILE_BYTES, "view a.xyz --out a.html"),
        ("run/pred.json", limits.PARSED_BYTES, "score --pred run/pred.json --gt run/gt.json"),
        ("a.csv", limits.PARSED_BYTES, "score --pred a.csv --gt run/gt.json"),
        ("run/model.safetensors", limits.PARSED_BYTES, "eval run"),
        ("run/config.yaml", limits.SETTINGS_BYTES, "eval run"),
        ("scannet_infos_val.pkl", limits.PARSED_BYTES, "data scannet --root ."),
    ],
)
def test_a_file_that_is_too_large(file, limit, command, bench):
    shutil.copytree(RELEASED, "run")
    with Path(file).open("ab") as sparse:
        sparse.truncate(limit + 1)
    assert bench(*command.split()).refused(file, f"limit of {limit:,}")


@pytest.mark.parametrize("name", ["binary.ply", "a.las", "a.pcd", "a.npy"])
def test_a_scan_that_announces_too_many_points(name, bench, request):
    WRITERS[name](path := Path(name))
    content = path.read_bytes()
    if name == "a.npy":
        np.lib.format.open_memmap(path, "w+", np.float32, (TOO_MANY, 3))
    elif name == "a.las":
        path.write_bytes(content[:107] + struct.pack("<I", TOO_MANY) + content[111:])
    else:
        word = (
            b"vertex" if name == "binary.ply" else request.getfixturevalue("open3d") and b"POINTS"
        )
        path.write_bytes(content.replace(word + b" 4", b"%s %d" % (word, TOO_MANY)))
    assert bench("view", name, "--out", "a.html").refused(name, "200,000,001 points")


def test_too_many_boxes(bench):
    count, box = limits.BOXES + 1, [0, 0, 0, 1, 1, 1, 0]
    scene = {"boxes": [box] * count, "labels": ["bed"] * count, "scores": [1] * count}
    Path("pred.json").write_text(json.dumps({"scenes": {"val_0000": scene}}))
    assert bench("score", "--pred", "pred.json", "--gt", RELEASED / "gt.json").refused(
        "'val_0000'", "200,001 boxes"
    )
    with pytest.raises(UserError, match="pairs of boxes"):
        box_iou(np.zeros((100_000, 7)), np.zeros((100_000, 7)))


def test_an_archive_that_unpacks_to_too_much(bench):
    shutil.copytree(RELEASED, "run")
    with zipfile.ZipFile("run/matches.npz", "a") as archive:
        archive.writestr("more.npy", b"")
        archive.getinfo("more.npy").file_size = limits.PARSED_BYTES
    assert bench("compare", "run").refused("matches.npz", "unpacked bytes")


def test_yaml_may_repeat_a_value_but_not_without_end(bench):
    Path("a.yaml").write_text("augment:\n  scale: &small 0.01\n  shift: *small\n")
    assert configure("tr3d", "demo", file="a.yaml").settings.augment.shift == 0.01
    levels = (f"k{k}: &k{k} {{a: *k{k - 1}, b: *k{k - 1}}}\n" for k in range(1, 60))
    Path("a.yaml").write_text("k0: &k0 1\n" + "".join(levels))
    assert bench(*PLAIN, *FEW, "--config", "a.yaml").refused("a.yaml", "values")


def test_yaml_runs_no_code(bench):
    Path("a.yaml").write_text("seed: !!python/object/apply:os.mkdir [made]\n")
    assert bench(*PLAIN, *FEW, "--config", "a.yaml").refused("seed cannot be")
    assert not Path("made").exists()


def test_a_mask_is_a_plain_file_within_its_folder(bench):
    for name in "gt", "pred":
        Path(name).mkdir()
    Path("gt/a.txt").write_text("5001\n")
    Path("pred/link").symlink_to("../gt/a.txt")
    os.mkfifo("pred/pipe")
    outside = Path("gt/a.txt").resolve()
    for mask, message in ("link", "inside"), (outside, "inside"), ("pipe", "not a plain file"):
        Path("pred/a.txt").write_text(f"{mask} 5 0.9")
        assert bench("score", "--masks", "--pred", "pred", "--gt", "gt").refused(message)


@pytest.mark.parametrize("preset", ["paper", "quick"])
@pytest.mark.parametrize("method", METHODS)
def test_a_far_outlier_costs_no_memory(method, preset):
    detector = built(method, preset).eval()
    room = Demo(Path(), Demo.defaults).read("val_0000").thinned(3000)
    points = room.points.copy()
    points[1:3] = [5000, -5000, 5000], [0, 0, -4000]
    scene = replace(room, points=points)
    assert np.isfinite(detect_scene(detector, scene, 0).detections.boxes).all()
    assert all(stage.loss([scene]).isfinite() for stage in detector.stages())


def test_an_outlier_too_far_for_any_grid_is_named_as_the_cause():
    scene = Scene("a", [[0, 0, 0], [1, 1, 1], [1e30, 1e30, 1e30]])
    with pytest.raises(UserError, match="remove far outliers"):
        detect_scene(built("tr3d", "quick").eval(), scene, 0)


def test_running_out_of_gpu_memory_names_the_setting(bench, monkeypatch):
    bench(*PLAIN, *FEW, "--name", "it")
    monkeypatch.setenv("FAULT", "memory")
    assert bench(*PLAIN, *FEW).refused("stage only", "lower model.schedule.batch_size from 3")
    assert bench("eval", folder("it"), *PLAIN[1:3]).refused("on scene val_0000", "--device cpu")


@pytest.mark.parametrize("method", METHODS)
def test_each_stage_of_each_method_has_a_setting_to_name(method):
    detector = built(method, "paper")
    for stage in detector.stages():
        size = stage.schedule.batch_size
        remedy = rf"schedule.batch_size from {size}," if size > 1 else r"(voxel_size|points) from"
        guard = within_gpu_memory("here", detector.config, stage.schedule)
        with pytest.raises(UserError, match=remedy), guard:
            raise torch.OutOfMemoryError
