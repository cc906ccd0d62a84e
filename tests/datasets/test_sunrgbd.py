import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from bench.data import open_splits
from bench.datasets.sunrgbd.metadata import CLASSES
from bench.geometry.boxes import points_in_boxes
from tests.damage import assert_survives

PREFIX = "/n/fs/sun3d/data/SUNRGBD/"
TILT = np.array([[1, 0, 0], [0, 0.8, 0.6], [0, -0.6, 0.8]])
K = np.array([[500, 0, 2], [0, 250, 2], [0, 0, 1]])
BED = {
    "centroid": [1, 4, -0.2],
    "coeffs": [0.943792, 1.151035, 0.984807],
    "orientation": [-0.124529, -0.992216, 0],
}


def structs(rows):
    """A MATLAB struct array, or [] for no rows."""
    if not rows:
        return np.zeros((0, 0))
    array = np.empty((1, len(rows)), [(name, object) for name in rows[0]])
    for k, row in enumerate(rows):
        array[0, k] = tuple(row.values())
    return array


def record(folder, objects, depth="x.png", image="x.jpg", tilt=TILT, intrinsics=K):
    return {
        "Rtilt": tilt,
        "K": intrinsics,
        "depthpath": f"{PREFIX}{folder}//depth/{depth}",
        "rgbpath": f"{PREFIX}{folder}//image/{image}",
        "groundtruth3DBB": structs(objects),
    }


def named(*names):
    return [{"classname": name, **BED} for name in names]


@pytest.fixture
def root(tmp_path):
    """Three frames that share a folder name, with four objects, one and none."""
    folders = "kv1/b3dodata/f", "kv2/kinect2data/f", "xtion/sun3ddata/place/sequence/f"
    for folder in folders:
        for kind in "depth", "image":
            (tmp_path / "SUNRGBD" / folder / kind).mkdir(parents=True)
        raw = np.uint16([[0, 20200, 0], [8001, 16000, 0]])
        Image.fromarray(raw).save(tmp_path / "SUNRGBD" / folder / "depth/x.png")
        Image.new("RGB", (3, 2), "white").save(tmp_path / "SUNRGBD" / folder / "image/x.jpg")
    toolbox = tmp_path / "SUNRGBDtoolbox"
    (toolbox / "traintestSUNRGBD").mkdir(parents=True)
    (toolbox / "Metadata").mkdir()
    lists = {"alltest": [PREFIX + folders[0] + "/"], "alltrain": [PREFIX + f for f in folders[1:]]}
    savemat(
        toolbox / "traintestSUNRGBD/allsplit.mat",
        {k: np.array(v, object) for k, v in lists.items()},
    )
    v2 = named("bed", "night_stand", "lamp", "chair"), named("sofa"), []
    flat = named("bed", "night_stand", "pillow", "chair"), named("sofa"), []
    savemat(
        tmp_path / "SUNRGBDMeta3DBB_v2.mat",
        {"SUNRGBDMeta": structs(list(map(record, folders, v2, strict=True)))},
    )
    images = [{"groundtruth2DBB": structs(each)} for each in flat]
    savemat(tmp_path / "SUNRGBDMeta2DBB_v2.mat", {"SUNRGBDMeta2DBB": structs(images)})
    v1 = [record(folder, named("desk")) for folder in folders]
    savemat(toolbox / "Metadata/SUNRGBDMeta.mat", {"SUNRGBDMeta": structs(v1)})
    return tmp_path


def test_depth_becomes_upright_points_and_boxes_swap_two_sizes(root):
    train, val = open_splits("sunrgbd", root)
    assert [(scene.id, len(scene.truth)) for scene in train] == [("000002", 1), ("000003", 0)]
    level = [[-8 / 500, 8, 0], [0, 2.525, 2.525 / 250], [0, 2, 0]]
    np.testing.assert_allclose(val[0].points, level @ TILT.T, atol=1e-6)
    assert val[0].colors.tolist() == [[1, 1, 1]] * 3
    expected = [1, 4, -0.2, 2.302070, 1.887584, 1.969614, -1.695649]
    np.testing.assert_allclose(val[0].truth.boxes[0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "recorded", "names"),
    [
        ("none", "v2", ["bed", "night_stand"]),
        ("v2_complete", "v2_complete", ["bed", "night_stand", "chair"]),
        ("v1", "v1", ["desk"]),
    ],
)
def test_each_label_version_is_read_and_recorded(labels, recorded, names, root, bench):
    options = "--split", "val", "--set", f"dataset.labels={labels}", "--boxes", "gt.json", "--json"
    done = bench("data", "sunrgbd", "--root", root, *options)
    assert done.json["val"]["protocol"]["labels"] == recorded
    assert json.loads(Path("gt.json").read_text())["scenes"]["000001"]["labels"] == names
    assert ("drops 1 of these frames' 3 boxes" in done.err) == (recorded == "v2")


def test_a_truncated_depth_image_is_named_and_mending_it_is_enough(root, bench):
    depth = root / "SUNRGBD/kv2/kinect2data/f/depth/x.png"
    whole = depth.read_bytes()
    depth.write_bytes(whole[:45])
    assert bench("data", "sunrgbd", "--root", root).refused(depth)
    depth.write_bytes(whole)
    assert sum(len(split) for split in open_splits("sunrgbd", root)) == 3


@pytest.mark.parametrize(
    "name", ["allsplit.mat", "SUNRGBDMeta3DBB_v2.mat", "SUNRGBDMeta2DBB_v2.mat"]
)
@pytest.mark.parametrize("kept", [None, 0, 60, 300])
def test_a_missing_or_truncated_matlab_file_is_named(name, kept, root, bench):
    [file] = root.rglob(name)
    if kept is None:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:kept])
    assert bench("data", "sunrgbd", "--root", root).refused(name)


def test_a_matlab_file_that_crashes_scipy_is_named(root, bench):
    file = root / "SUNRGBDMeta3DBB_v2.mat"
    nine_doubles = (9).to_bytes(4, "little") + (72).to_bytes(4, "little")
    file.write_bytes(file.read_bytes().replace(nine_doubles, b"\0\x40" + nine_doubles[2:]))
    assert bench("data", "sunrgbd", "--root", root).refused(file.name)


def test_votenets_half_sizes_and_opposite_yaw_are_undone(tmp_path, bench):
    folder = tmp_path / "sunrgbd_pc_bbox_votes_50k_v1_val"
    folder.mkdir()
    np.savez(
        folder / "000001_pc.npz", pc=np.float32([[0.6, 0.6, 0, 1, 0.2, 0], [0.6, -0.6, 0, 0, 0, 0]])
    )
    np.save(folder / "000001_bbox.npy", [[0, 0, 0, 1, 0.5, 0.5, -np.pi / 4, 3]])
    [split] = open_splits("sunrgbd", tmp_path)
    assert split[0].truth.boxes.tolist() == [[0, 0, 0, 2, 1, 1, np.pi / 4]]
    assert points_in_boxes(split[0].points, split[0].truth.boxes)[0].tolist() == [0]
    assert (split.name, split.protocol()["labels"]) == ("val", "v1")

    command = "data", "sunrgbd", "--root", tmp_path, "--json", "--set"
    assert bench(*command, "dataset.labels=v2").refused("holds only the v1 labels")
    assert bench(*command, "dataset.points=1").json["val"]["points"]["max"] == 1
    assert "has 2 points, not the 100000 asked for" in bench(*command, "dataset.points=100000").err


def test_the_real_frames_in_votenets_layout(real_data):
    scenes = [
        scene for split in open_splits("sunrgbd", real_data / "sunrgbd_votenet") for scene in split
    ]
    counts = [len(scene.truth) for scene in scenes]
    assert (len(counts), sum(counts), counts.count(0)) == (20, 34, 6)
    first = next(scene for scene in scenes if scene.id == "000001").truth
    assert CLASSES[first.labels[0]] == "bed"
    np.testing.assert_allclose(
        first.boxes[0, 3:], [2.302070, 1.887584, 1.969614, -1.695649], atol=1e-5
    )


def test_a_real_frame_fills_its_annotated_boxes(real_data, tmp_path):
    for name in "SUNRGBD", "SUNRGBDtoolbox":
        (tmp_path / name).symlink_to(real_data / "sunrgbd_raw" / name)
    folder = tmp_path / "SUNRGBD/kv1/b3dodata/img_0063"
    swap = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    tilt = swap @ np.loadtxt(max((folder / "extrinsics").iterdir()))[:, :3] @ swap.T
    objects = []
    for each in filter(
        None, json.loads((folder / "annotation3Dfinal/index.json").read_text())["objects"]
    ):
        shape = each["polygon"][0]
        corners = np.column_stack([shape["X"], shape["Z"]])
        heading, across = corners[1] - corners[0], corners[2] - corners[1]
        sizes = [np.hypot(*across), np.hypot(*heading), shape["Ymax"] - shape["Ymin"]]
        centre = [*corners.mean(0), -(shape["Ymax"] + shape["Ymin"]) / 2]
        objects.append(
            {
                "classname": "chair",
                "centroid": centre,
                "coeffs": np.divide(sizes, 2),
                "orientation": [*heading, 0],
            }
        )
    intrinsics = np.loadtxt(folder / "intrinsics.txt").reshape(3, 3)
    frame = record(
        "kv1/b3dodata/img_0063", objects, "img_0063_abs.png", "img_0063.jpg", tilt, intrinsics
    )
    savemat(tmp_path / "SUNRGBDMeta3DBB_v2.mat", {"SUNRGBDMeta": structs([frame])})
    [[scene]] = open_splits("sunrgbd", tmp_path, settings={"dataset.labels": "v2_complete"})
    assert (len(scene.points), len(scene.truth)) == (162_067, 7)
    assert points_in_boxes(scene.points, scene.truth.boxes)[1].min() > 1000


@pytest.mark.parametrize(
    "file",
    [
        "SUNRGBDMeta3DBB_v2.mat",
        "SUNRGBDtoolbox/traintestSUNRGBD/allsplit.mat",
        "SUNRGBD/kv1/b3dodata/f/depth/x.png",
        "SUNRGBD/kv1/b3dodata/f/image/x.jpg",
    ],
)
def test_any_damage_gives_one_message(file, root, bench):
    assert_survives(bench, root / file, ("data", "sunrgbd", "--root", root), 30)
