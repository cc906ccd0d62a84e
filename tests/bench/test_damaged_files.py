"""Whatever happens to a file, a command works or gives one message of our own."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

from bench.datasets.formats.reader import read_scan
from bench.errors import UserError
from tests.bench.runs import (
    RELEASED,
)
from tests.damage import assert_survives, versions
from tests.datasets.scan_files import STATED, WRITERS
from tests.datasets.trees import (
    CLOUD,
    MATRIX,
    SCANNET_BOXES,
    mmdet3d,
    pointcept,
    s3dis_room,
    scannet_scan,
)

SCANS = WRITERS | {
    "mesh.ply": trimesh.creation.box().export,
    "mesh.glb": trimesh.creation.box().export,
    "mesh.obj": trimesh.creation.box().export,
}


@pytest.mark.parametrize("name", SCANS)
def test_a_scan_is_read_or_named(name, tmp_path, request):
    if name.endswith(".pcd"):
        request.getfixturevalue("open3d")
    SCANS[name](path := tmp_path / name)
    messages = []
    for _ in versions(path, 40):
        try:
            assert np.isfinite(read_scan(path, STATED).points).all()
        except UserError as error:
            messages.append(str(error))
    assert messages
    assert all(name in message for message in messages)


@pytest.mark.parametrize("file", ["pred.json", "gt.json", "gt.csv"])
def test_boxes(file, bench):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)
    bench("data", "demo_frames", "--split", "val", "--set", "dataset.rooms=1", "--boxes", "gt.csv")
    gt = "gt.csv" if file == "gt.csv" else "gt.json"
    assert_survives(bench, file, ("score", "--pred", "pred.json", "--gt", gt, "--json"), 60)


@pytest.mark.parametrize("file", ["gt/a.txt", "pred/a.txt", "pred/masks/0.txt"])
def test_masks(file, bench):
    files = {
        "gt/a.txt": "5001\n" * 150 + "0\n" * 50,
        "pred/a.txt": "masks/0.txt 5 0.9\n",
        "pred/masks/0.txt": "1\n" * 150 + "0\n" * 50,
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    assert_survives(bench, file, ("score", "--masks", "--pred", "pred", "--gt", "gt", "--json"), 60)


@pytest.mark.parametrize("file", ["config.yaml", "task.json", "model.safetensors"])
def test_a_runs_model(file, bench):
    shutil.copytree(RELEASED, "run")
    WRITERS["a.npy"](Path("a.npy"))
    command = "detect", "a.npy", "--model", "run", "--units", "m", "--up", "z"
    assert_survives(bench, f"run/{file}", command, 30)


@pytest.mark.parametrize("file", ["results.json", "matches.npz", "scenes.npz", "log.csv"])
def test_a_runs_results(file, bench):
    shutil.copytree(RELEASED, "run")
    assert_survives(bench, f"run/{file}", ("compare", "run", "--out", "page.html"), 10)


@pytest.mark.parametrize(
    ("data", "file"),
    [
        ("scannet", "raw/scans/scene0000_00/scene0000_00.txt"),
        ("scannet", "raw/scans/scene0000_00/scene0000_00.aggregation.json"),
        ("scannet", "raw/scans/scene0000_00/scene0000_00_vh_clean_2.0.010000.segs.json"),
        ("scannet", "raw/scans/scene0000_00/scene0000_00_vh_clean_2.ply"),
        ("scannet", "raw/scannetv2-labels.combined.tsv"),
        ("scannet", "list/scannet_infos_train.pkl"),
        ("scannet", "dict/scannet_infos_train.pkl"),
        ("scannet", "dict/points/scene0000_00.bin"),
        ("scannet", "dict/instance_mask/scene0000_00.bin"),
        ("scannet", "pointcept/train/scene0000_00/coord.npy"),
        ("scannet", "pointcept/train/scene0000_00/instance.npy"),
        ("s3dis", "s3dis/Area_1/office_1/Annotations/chair_1.txt"),
    ],
)
def test_a_datasets_file(data, file, bench):
    id, masks = "scene0000_00", np.array([[1, 1, 2, 2, 3, 0], [5, 5, 6, 6, 1, 0]])
    scan = scannet_scan(Path("raw"), id)
    for form in "list", "dict":
        infos = Path(form), "scannet_infos_train.pkl", id, form
        mmdet3d(*infos, CLOUD, SCANNET_BOXES, [2, 3], masks, MATRIX)
    pointcept(folder := Path("pointcept/train", id), instance=masks[0], segment20=masks[1])
    shutil.copy(scan / f"{id}.txt", folder)
    s3dis_room(Path("s3dis"), 1, "office_1", {"chair_1": CLOUD})
    assert_survives(bench, file, ("data", data, "--root", Path(file).parts[0], "--json"), 30)


def test_a_damaged_unfinished_run_does_not_stop_a_comparison(bench):
    shutil.copytree(RELEASED, "runs/whole")
    Path("runs/cut").mkdir()
    Path("runs/cut/task.json").write_text("{")
    done = bench("compare", "runs")
    assert (done.status, "runs/cut has not finished" in done.err) == (0, True), done.err
