import pickle
from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.geometry.boxes import corners

SCENES = {"sunrgbd": "000001", "scannet": "scene0011_00", "s3dis": "Area_5_office_1"}
BOX = [1, 1, 0.5, 1, 1, 1, 0]

pytestmark = pytest.mark.usefixtures("bench")


def write_infos(data, form, names, ids, boxes=None, points=None):
    boxes, scene = [BOX] * len(ids) if boxes is None else boxes, SCENES[data]
    points = np.ones((4, 3)) if points is None else points
    Path("points").mkdir(exist_ok=True)
    np.pad(points, ((0, 0), (0, 3))).astype("<f4").tofile(f"points/{scene}.bin")
    if form == "list":
        labels = {"gt_num": len(ids), "gt_boxes_upright_depth": np.array(boxes), "class": ids}
        labels["name"] = np.array([names[id] for id in ids] if names else [])
        infos = [{"pts_path": f"{scene}.bin", "annos": labels}]
    else:
        objects = [{"bbox_3d": b, "bbox_label_3d": id} for b, id in zip(boxes, ids, strict=True)]
        infos = {
            "metainfo": {"categories": {name: id for id, name in enumerate(names)}},
            "data_list": [{"lidar_points": {"lidar_path": f"{scene}.bin"}, "instances": objects}],
        }
    Path(f"{data}_infos_val.pkl").write_bytes(pickle.dumps(infos))


def read(data):
    settings = {"dataset.stored_yaw": "counterclockwise"} if data == "sunrgbd" else {}
    [split] = open_splits(data, ".", "val", settings)
    return [split.dataset.classes[k] for k in split[0].truth.labels], split.protocol()


@pytest.mark.parametrize("form", ["list", "dict"])
@pytest.mark.parametrize("data", SCENES)
def test_an_info_files_classes_are_matched_by_name(data, form, bench):
    write_infos(data, form, ["Sofa", "chair", "table"], [2, 0])
    names, protocol = read(data)
    assert names == ["table", "sofa"]
    assert "class_ids" in protocol
    write_infos(data, form, ["workbench", "chair", "crate"], [0, 1, 2])
    assert bench("data", data, "--root", ".").refused("crate, workbench, which", "--data folder")


@pytest.mark.parametrize("id", [18, 0.5, 1e30, np.nan])
@pytest.mark.parametrize("data", SCENES)
def test_an_unnamed_id_that_the_dataset_lacks_is_refused(data, id, bench):
    write_infos(data, "dict", [], [0, id])
    assert bench("data", data, "--root", ".").refused(f"the classes {id:g}, which")


def test_mmdetection3ds_own_spellings_keep_the_protocol(bench):
    names = [f"unused {k}" for k in range(18)]
    names[13], names[17] = "showercurtrain", "garbagebin"
    write_infos("scannet", "dict", names, [13, 17, -1])
    names, protocol = read("scannet")
    assert names == ["shower curtain", "otherfurniture"]
    assert "class_ids" not in protocol
    assert "class -1 are left out: 1" in bench("data", "scannet", "--root", ".").err


def test_other_ids_in_votenets_layouts_are_refused(bench):
    arrays = {"vert": np.ones((2, 6)), "ins_label": [1, 1], "sem_label": [5, 5]}
    for kind, array in (arrays | {"bbox": [[*BOX[:6], id] for id in (5, 0, 41)]}).items():
        np.save(f"scene0011_00_{kind}.npy", array)
    assert bench("data", "scannet", "--root", ".").refused("_bbox.npy", "the classes 0, 41, which")
    (folder := Path("sunrgbd_pc_bbox_votes_50k_v2_val")).mkdir()
    np.savez(folder / "000001_pc.npz", pc=np.ones((2, 6)))
    np.save(folder / "000001_bbox.npy", [[*BOX, id] for id in (3, 10, 1e30)])
    assert bench("data", "sunrgbd", "--root", ".").refused("the classes 10, 1e+30, which")


@pytest.mark.parametrize("form", ["list", "dict"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_points_show_which_way_the_stored_yaw_turns(sign, form):
    boxes = np.array([[3 * k, 0, 0.5, 2, 0.4, 1, 0.7] for k in range(20)])
    shares = np.random.default_rng(0).random((100, 3))
    points = np.vstack([each[0] + shares @ (each[[4, 2, 1]] - each[0]) for each in corners(boxes)])
    write_infos("sunrgbd", form, [], [0] * 20, (boxes * ([1] * 6 + [sign])).tolist(), points)
    [split] = open_splits("sunrgbd", ".", "val")
    assert split[0].truth.boxes[:, 6].tolist() == [0.7] * 20
    assert split.protocol().get("stored_yaw") == (None if sign == 1 else "clockwise")
