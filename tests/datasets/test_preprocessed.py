import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import KDTree

from bench.data import open_splits
from tests.datasets.trees import (
    CLOUD,
    MATRIX,
    SCANNET_BOXES,
    mmdet3d,
    pointcept,
    s3dis_room,
    scannet_scan,
)


def scene_of(data, root, **settings):
    return open_splits(data, root, settings={f"dataset.{k}": v for k, v in settings.items()})[0][0]


def assert_same(a, b):
    def by_point(scene):
        truth = scene.truth
        rows = np.vstack([np.c_[truth.boxes, truth.labels], np.full(8, -1)])
        return sorted(np.c_[scene.points, scene.colors, rows[truth.instances]].round(5).tolist())

    assert (a.id, len(a.truth)) == (b.id, len(b.truth))
    assert by_point(a) == by_point(b)


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize(
    ("form", "dtype", "protocol"), [("list", "i4", 2), ("dict", "i8", 4), ("list", "i8", 5)]
)
def test_a_scannet_scan_is_the_same_in_every_layout(form, dtype, protocol, aligned, tmp_path):
    raw = scannet_scan(tmp_path / "raw", "scene0000_00")
    masks = np.array([[1, 1, 2, 2, 3, 0], [5, 5, 6, 6, 1, 0]], dtype)
    boxes = [*SCANNET_BOXES, [0] * 6]
    mmdet3d(
        tmp_path / "mm",
        "scannet_infos_train.pkl",
        "scene0000_00",
        form,
        CLOUD,
        boxes,
        [2, 3, -1],
        masks,
        MATRIX,
        protocol,
    )
    folder = tmp_path / "pc/train/scene0000_00"
    pointcept(folder, instance=[0, 0, 1, 1, 2, -1], segment20=[4, 4, 5, 5, 0, -1])
    if aligned:
        (folder / "scene0000_00.txt").write_bytes((raw / "scene0000_00.txt").read_bytes())
    for layout in "mm", "pc":
        assert_same(
            *(scene_of("scannet", tmp_path / each, aligned=aligned) for each in ("raw", layout))
        )


def test_missing_alignment_or_masks_ask_for_what_is_needed(tmp_path, bench):
    pointcept(tmp_path / "pc/val/scene0011_00", instance=[0] * 6, segment20=[4] * 6)
    assert bench("data", "scannet", "--root", "pc").refused("dataset.aligned=false")
    unaligned = "--set", "dataset.aligned=false"
    assert (
        bench("data", "scannet", "--root", "pc", *unaligned, "--json").json["val"]["protocol"][
            "aligned"
        ]
        is False
    )
    mmdet3d(
        tmp_path / "mm",
        "scannet_infos_val.pkl",
        "scene0011_00",
        "dict",
        CLOUD,
        SCANNET_BOXES,
        [2, 3],
        (),
        MATRIX,
    )
    assert scene_of("scannet", "mm").truth.instances is None
    assert bench("data", "scannet", "--root", "mm", *unaligned).refused("needs the masks")


def test_test_scans_are_unlabelled_and_not_empty(tmp_path):
    pointcept(tmp_path / "pc/test/scene0707_00")
    mmdet3d(tmp_path / "mm", "scannet_infos_test.pkl", "scene0707_00", "dict", CLOUD, [], [])
    assert [scene_of("scannet", tmp_path / each).truth for each in ("pc", "mm")] == [None, None]


@pytest.mark.parametrize(
    "stored", [[[5.5, 6, 1.5, 1, 2, 3]], []], ids=["complete", "last one omitted"]
)
@pytest.mark.parametrize("form", ["list", "dict"])
def test_an_s3dis_room_is_the_same_in_every_layout(form, stored, tmp_path):
    shifted = CLOUD + np.array([7, -3, 1, 0, 0, 0])
    s3dis_room(
        tmp_path / "raw",
        1,
        "office_2",
        {"door_1": shifted[:2], "chair_1": shifted[2:4], "clutter_1": shifted[4:]},
    )
    instances, classes = np.array([[0, 0, 1, 1, 2, 2], [6, 6, 8, 8, 12, 12]])
    mmdet3d(
        tmp_path / "mm",
        "s3dis_infos_Area_1.pkl",
        "Area_1_office_2",
        form,
        CLOUD,
        stored,
        [1] * len(stored),
        (instances + 1, classes),
    )
    labels = {"instance": np.int16(instances[:, None]), "segment": np.int16(classes[:, None])}
    pointcept(tmp_path / "pc/Area_1/office_2", coord=np.float32(shifted[:, :3]), **labels)
    for layout in "mm", "pc":
        assert_same(scene_of("s3dis", tmp_path / "raw"), scene_of("s3dis", tmp_path / layout))
        assert open_splits("s3dis", tmp_path / layout)[0].protocol()["release"] == "not recorded"


def sunrgbd(root, form, yaw):
    cloud, box = [[0.6, 0.6, 0, 1, 0.2, 0]], [0, 0, 0, 2, 1, 1, yaw]
    mmdet3d(root, "sunrgbd_infos_val.pkl", "000001", form, cloud, [box], [3])


@pytest.mark.parametrize(
    ("form", "sign", "setting"),
    [("list", -1, "clockwise"), ("list", 1, "counterclockwise"), ("dict", 1, "none")],
)
def test_every_versions_yaw_gives_the_same_box(form, sign, setting, tmp_path, bench):
    expected = [[0, 0, 0, 2, 1, 1, np.pi / 4]]
    sunrgbd(tmp_path, form, sign * np.pi / 4)
    assert form == "dict" or bench("data", "sunrgbd", "--root", ".").refused(
        "dataset.stored_yaw=clockwise"
    )
    assert scene_of("sunrgbd", tmp_path, stored_yaw=setting).truth.boxes.tolist() == expected
    assert (
        open_splits("sunrgbd", ".", settings={"dataset.stored_yaw": setting})[0].protocol()[
            "labels"
        ]
        == "not recorded"
    )


@pytest.mark.parametrize("form", ["list", "dict"])
def test_text_labels_settle_the_yaw_and_the_version(form, tmp_path, bench):
    sunrgbd(tmp_path, form, -np.pi / 4)
    for folder, x in ("label", 0.3), ("label_v1", 0):
        (tmp_path / "sunrgbd_trainval" / folder).mkdir(parents=True)
        rows = f"lamp 1 1 1 1 9 9 9 1 1 1 1 0\nchair 1 1 1 1 {x} 0 0 0.5 1 0.5 0.7071 0.7071\n"
        (tmp_path / "sunrgbd_trainval" / folder / "000001.txt").write_text(rows)
    [split] = open_splits("sunrgbd", tmp_path)
    assert (split[0].truth.boxes[0, 6], split.protocol()["labels"]) == (np.pi / 4, "v1")
    assert bench("data", "sunrgbd", "--root", ".", "--set", "dataset.labels=v2").refused(
        "contradicts"
    )


class Touching:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([Touching()]), "only arrays are allowed"),
        (pickle.dumps([{}])[:-2], ""),
        (pickle.dumps([{}]), "pts_path"),
    ],
)
def test_a_pickle_runs_no_code_and_a_damaged_one_is_named(content, message, bench):
    Path("scannet_infos_val.pkl").write_bytes(content)
    assert bench("data", "scannet", "--root", ".").refused("scannet_infos_val.pkl", message)
    assert not Path("touched").exists()


@pytest.mark.parametrize("kind", ["points", "instance_mask"])
def test_a_truncated_bin_file_is_named(kind, tmp_path, bench):
    masks = np.ones((2, 6), int)
    mmdet3d(tmp_path, "scannet_infos_val.pkl", "scene0011_00", "dict", CLOUD, [], [], masks)
    file = tmp_path / kind / "scene0011_00.bin"
    file.write_bytes(file.read_bytes()[:-4])
    assert bench("data", "scannet", "--root", tmp_path).refused(file)


@pytest.mark.parametrize("layout", ["scannet_votenet", "scannet_mmdet3d", "mmdet3d_tiny/scannet"])
def test_the_real_scan_has_the_same_boxes_and_frame_in_every_layout(layout, real_data):
    raw, other = (scene_of("scannet", real_data / each) for each in ("scannet_raw", layout))
    assert other.truth.labels.tolist() == raw.truth.labels.tolist()
    np.testing.assert_allclose(other.truth.boxes, raw.truth.boxes, rtol=0, atol=1e-5)
    # That sample's hundred points were stored aligned, beside a matrix that says they are not.
    if "tiny" not in layout:
        assert KDTree(raw.points).query(other.points)[0].max() < 1e-5


def test_a_partial_dataset_says_how_much_of_it_was_found(real_data, bench):
    done = bench("data", "scannet", "--root", real_data / "scannet_mmdet3d", "--json")
    assert "1 of the official 1201" in done.err
    assert "0 of the 312" in done.err
    assert (
        done.json["train"]["protocol"]["official"],
        done.json["train"]["protocol"]["points"],
    ) == (False, "full")


def test_the_real_infos_of_the_other_datasets(real_data):
    frame = scene_of("sunrgbd", real_data / "mmdet3d_tiny/sunrgbd")
    np.testing.assert_allclose(
        frame.truth.boxes[0, 3:], [2.302070, 1.887584, 1.969614, -1.695649], atol=1e-5
    )
    room = scene_of("s3dis", real_data / "mmdet3d_tiny/s3dis")
    assert ((room.truth.labels >= 2).sum(), len(room.points)) == (9, 100)
