"""Whatever happens to a file, a command works or gives one message of our own."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from bench.datasets.formats.by_suffix import read_raw
from bench.datasets.formats.depth import Camera
from bench.errors import UserError
from tests.bench.runs import (
    RELEASED,
)
from tests.damage import assert_survives, versions
from tests.datasets.scan_files import (
    POINTS,
    RGB,
    STATED,
    WRITERS,
    Gltf,
    draco,
    draco_gltf,
    las,
    read_scan,
    room_rows,
    splats,
)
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
    "cloud.gltf": Gltf(COLOR_0=np.uint8(RGB)).save,
    "draco.glb": lambda path: draco_gltf().save(path),
    "cloud.drc": lambda path: path.write_bytes(draco()),
    "mesh.drc": lambda path: path.write_bytes(draco(np.array([[0, 1, 2]]), create_metadata=True)),
    "a.bin": room_rows().tofile,
    "splats.ply": lambda path: splats(
        path, opacity=[3, -6, 3, 3], **{f"f_dc_{k}": POINTS[:, k] for k in range(3)}
    ),
    "keys.las": lambda path: las(path, keys={1024: 1, 3072: 2263}),
    "wkt.las": lambda path: las(path, wkt='LOCAL_CS["a",UNIT["foot",0.3048]]', extended=True),
}


def assert_is_read_or_named(path, read):
    messages = []
    for _ in versions(path, 40):
        try:
            assert np.isfinite(read().points).all()
        except UserError as error:
            messages.append(str(error))
    assert messages
    assert all(path.name in message for message in messages)


@pytest.mark.parametrize("name", SCANS)
def test_a_scan_is_read_or_named(name, tmp_path):
    SCANS[name](path := tmp_path / name)
    assert_is_read_or_named(path, lambda: read_scan(path, STATED))


@pytest.mark.parametrize("name", ["a.png", "a.pgm", "a.tif", "float.tif", "color.jpg"])
def test_an_image_is_read_or_named(name, tmp_path):
    depth = np.arange(1000, 1192).reshape(12, 16).astype("f4" if "float" in name else "u2")
    scan, color = tmp_path / name.replace("jpg", "png"), tmp_path / "color.jpg"
    Image.fromarray(depth).save(scan)
    Image.new("RGB", (16, 12), "red").save(color)
    camera = Camera((10, 10, 8, 6), color, 0.001)
    assert_is_read_or_named(tmp_path / name, lambda: read_raw(scan, camera))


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
