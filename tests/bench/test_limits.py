"""Input past a limit is refused before it is read, and no file runs code."""

import json
import os
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bench import limits
from bench.config import configure
from bench.errors import UserError
from bench.geometry.iou import box_iou
from tests.bench.runs import (
    FEW,
    PLAIN,
    RELEASED,
    folder,
)
from tests.datasets.scan_files import WRITERS

TOO_MANY = limits.POINTS + 1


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
def test_a_scan_that_announces_too_many_points(name, bench):
    WRITERS[name](path := Path(name))
    content = path.read_bytes()
    if name == "a.npy":
        np.lib.format.open_memmap(path, "w+", np.float32, (TOO_MANY, 3))
    elif name == "a.las":
        path.write_bytes(content[:107] + struct.pack("<I", TOO_MANY) + content[111:])
    else:
        word = b"vertex" if name == "binary.ply" else b"POINTS"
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


def test_arrays_hold_no_objects(bench):
    shutil.copytree(RELEASED, "run")
    np.save("a.npy", objects := np.array([[Path()] * 3]))
    np.savez("run/scenes.npz", ids=objects)
    assert bench("view", "a.npy", "--out", "a.html").refused("a.npy")
    assert bench("view", "run", "--out", "a.html").refused("scenes.npz", "Object arrays")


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


def test_running_out_of_gpu_memory_names_the_setting(bench, monkeypatch):
    bench(*PLAIN, *FEW, "--name", "it")
    monkeypatch.setenv("FAULT", "memory")
    assert bench(*PLAIN, *FEW).refused("stage only", "lower model.schedule.batch_size from 3")
    assert bench("eval", folder("it"), *PLAIN[1:3]).refused("on scene val_0000", "--device cpu")
