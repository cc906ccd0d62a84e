"""The `dataset.` values of recipes, on the folders that users have."""

from pathlib import Path

import numpy as np
import pytest

from bench.config import configure
from bench.data import open_dataset, open_splits
from bench.datasets.splits import open_split
from tests.datasets.trees import CLOUD, MATRIX, SCANNET_BOXES, mmdet3d, s3dis_room, scannet_scan


def opened(method, data, root, split="train", **settings):
    config = configure(method, data, settings={f"dataset.{k}": v for k, v in settings.items()})
    return open_split(data, open_dataset(config.data, root, config.settings.dataset), split)


def test_tr3d_takes_s3diss_windows_and_doors_for_background(tmp_path):
    s3dis_room(tmp_path, 1, "hall_1", {"door_1": CLOUD[:2], "sofa_1": CLOUD[2:4]})
    five, seven = (opened(method, "s3dis", tmp_path) for method in ("tr3d", "tangent_frcnn"))
    assert list(five.dataset.classes) == ["table", "chair", "sofa", "bookcase", "board"]
    truth = five[0].truth
    assert (truth.labels.tolist(), truth.instances.tolist()) == ([2], [-1, -1, 0, 0])
    assert (len(seven[0].truth), truth.boxes.tolist()) == (2, seven[0].truth.boxes[1:].tolist())


def test_tangent_takes_unaligned_scans_where_a_folder_has_them(tmp_path, notices):
    id, masks = "scene0000_00", np.array([[1, 1, 2, 2, 3, 0], [5, 5, 6, 6, 1, 0]])
    scannet_scan(tmp_path / "raw", id)
    for name, own in ("masks", masks), ("boxes", ()):
        infos = tmp_path / name, "scannet_infos_train.pkl", id, "dict"
        mmdet3d(*infos, CLOUD, SCANNET_BOXES, [2, 3], own, MATRIX)
    for name, aligned in ("raw", False), ("masks", False), ("boxes", True):
        assert opened("tangent_frcnn", "scannet", tmp_path / name).protocol()["aligned"] is aligned
        assert any("takes the folder as it is" in each for each in notices()) == aligned


def votenet_frames(root, version):
    (folder := root / f"sunrgbd_pc_bbox_votes_50k_{version}_train").mkdir()
    np.savez(folder / "005051_pc.npz", pc=np.zeros((2, 6), np.float32))
    np.save(folder / "005051_bbox.npy", [[0, 0, 0, 1, 0.5, 0.5, 0, 3]])


def test_votenet_takes_v1_labels_where_a_folder_has_them_and_shares_the_cache(tmp_path, notices):
    votenet_frames(tmp_path, "v2")
    [entry] = open_splits("sunrgbd", tmp_path)[0].entries
    written = entry.path.stat().st_mtime_ns
    assert opened("votenet", "sunrgbd", tmp_path).protocol()["labels"] == "v2"
    assert any("holds only the v2 labels" in each for each in notices())
    assert entry.path.stat().st_mtime_ns == written
    votenet_frames(tmp_path, "v1")
    assert opened("votenet", "sunrgbd", tmp_path).protocol()["labels"] == "v1"


@pytest.mark.parametrize(("stated", "recorded"), [({}, "not recorded"), ({"labels": "v1"}, "v1")])
def test_only_the_user_can_say_that_unknown_labels_are_v1(stated, recorded, tmp_path):
    infos = tmp_path, "sunrgbd_infos_train.pkl", "005051", "dict"
    mmdet3d(*infos, np.zeros((2, 6)), [[0, 0, 0, 1, 1, 1, 0]], [3])
    assert opened("votenet", "sunrgbd", tmp_path, **stated).protocol()["labels"] == recorded


def test_a_users_own_setting_never_gives_way_and_a_run_is_scored_as_it_trained(bench):
    for id, split in ("scene0000_00", "train"), ("scene0011_00", "val"):
        infos = Path("aligned"), f"scannet_infos_{split}.pkl", id, "dict"
        mmdet3d(*infos, CLOUD, SCANNET_BOXES, [2, 3], (), MATRIX)
        scannet_scan(Path("raw"), id)
    command = "run", "--method", "tangent_frcnn", "--data", "scannet", "--root", "aligned"
    Path("own.yaml").write_text("dataset.aligned: false")
    for own in ("--set", "dataset.aligned=false"), ("--config", "own.yaml"):
        assert bench(*command, *own).refused("dataset.aligned=false needs")
    assert bench(*command, "--epochs", 1, "--name", "it").status == 0
    again = "eval", "runs/scannet/it/seed0", "--json", "--root"
    assert bench(*again, "raw").json["protocol"]["aligned"] is True
    assert bench(*again, "aligned", "--set", "dataset.aligned=false").refused("needs the masks")
