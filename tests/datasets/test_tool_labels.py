"""Each tool's files for one turned desk, spelt out as the tool writes them."""

import json
from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.formats.by_suffix import READERS
from bench.datasets.formats.folder_files import find_files
from bench.geometry.boxes import points_in_boxes
from bench.viewing import view_scan
from tests.damage import assert_survives

DATA = "data", "folder", "--root", "."
YAW = -0.5
DESK = [2, 1.5, 0.4, 1.6, 0.4, 0.8, YAW]
ALONG, ACROSS = np.array([[np.cos(YAW), np.sin(YAW), 0], [-np.sin(YAW), np.cos(YAW), 0]])
ON_DESK = DESK[:3] + np.linspace(-0.79, 0.79, 9)[:, None] * ALONG + [0, 0, 0.39]
POINTS = np.vstack([ON_DESK, [[0, 0, 0], [4, 3, 0], [0, 3, 2.5]]])
CENTRE, SIZE = {"x": 2, "y": 1.5, "z": 0.4}, {"x": 1.6, "y": 0.4, "z": 0.8}
# The camera looks along x from 0.5 m up, and its rectified frame is rolled by a quarter turn.
CALIBRATION = (
    "P0: 1 0 0 0 0 1 0 0 0 0 1 0\n"
    "R0_rect: 0 -1 0 1 0 0 0 0 1\n"
    "Tr_velo_to_cam: 0 0 -1 0.5 0 1 0 0 1 0 0 0\n"
)


def turn(z, x=0):
    return {"x": x, "y": 0, "z": z}


def centroid(*angles):
    size = {"length": 1.6, "width": 0.4, "height": 0.8}
    desk = {"name": "low desk", "centroid": CENTRE, "dimensions": size}
    return {"objects": [desk | {"rotations": turn(angle)} for angle in angles]}


def vertices(order=range(8), tilt=0):
    footprint = [(-0.8, -0.2), (-0.8, 0.2), (0.8, 0.2), (0.8, -0.2)]
    points = [
        (DESK[:3] + a * ALONG + b * ACROSS + [0, 0, z + tilt * a]).tolist()
        for z in (-0.4, 0.4)
        for a, b in footprint
    ]
    return {"objects": [{"name": "low desk", "vertices": [points[k] for k in order]}]}


def sustechpoints(tilt=0):
    psr = {"position": CENTRE, "scale": SIZE, "rotation": turn(YAW, tilt)}
    return [{"obj_id": "1", "obj_type": "low desk", "psr": psr}]


def supervisely(*kinds, key="b"):
    geometry = {"position": CENTRE, "dimensions": SIZE, "rotation": turn(YAW)}
    return {
        "objects": [{"key": "a", "classTitle": "unused"}, {"key": "b", "classTitle": "low desk"}],
        "figures": [
            {"objectKey": key, "geometryType": kind, "geometry": geometry}
            for kind in ("cuboid_3d", *kinds)
        ],
    }


def stating(form):
    return {"labels/_classes.json": {"format": form, "classes": [{"name": "cart", "id": 0}]}}


UNTRANSFORMED = f"low desk 0 0 0 0 0 0 0 0.8 0.4 1.6 2 1.5 0.4 {YAW}\n"
KITTI = f"low desk 0 0 0 0 0 0 0 0.8 0.4 1.6 -1.5 0.5 2 {np.pi / 2 - YAW}\nDontCare -1 -1\n"
LAYOUTS = {
    "degrees": ("pointclouds", {"labels/a.json": centroid(np.degrees(YAW) % 360)}),
    "radians": ("pointclouds", {"labels/a.json": centroid(YAW)}),
    "stated radians": ("scans", {"labels/a.json": centroid(YAW)} | stating("centroid_rel")),
    "vertices": (".", {"a.json": vertices()}),
    "untransformed": (".", {"labels/a.txt": UNTRANSFORMED} | stating("kitti_untransformed")),
    "kitti": ("pointclouds", {"labels/a.txt": KITTI, "calib/a.txt": CALIBRATION}),
    "sustechpoints": ("lidar", {"label/a.json": sustechpoints()}),
    "sustechpoints' scenes": ("hall/lidar", {"hall/label/a.json": sustechpoints()}),
    "supervisely": ("ds/pointcloud", {"ds/ann/a.npy.json": supervisely(), "meta.json": {}}),
    "nested": ("ds/datasets/in/pointcloud", {"ds/datasets/in/ann/a.npy.json": supervisely()}),
}
EACH = pytest.mark.parametrize(("scans", "files"), LAYOUTS.values(), ids=list(LAYOUTS))

pytestmark = pytest.mark.usefixtures("bench")


def write(files, scans=".", names="a"):
    Path(scans).mkdir(parents=True, exist_ok=True)
    for name in names:
        np.save(f"{scans}/{name}.npy", POINTS)
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def yaws():
    splits = open_splits("folder", ".")
    return {id: t.boxes[:, 6].tolist() for split in splits for id, t in split.truths().items()}


@EACH
def test_a_turned_box_holds_its_points_in_training_and_in_the_viewer(scans, files):
    write(files, scans)
    [split] = open_splits("folder", ".")
    [scene] = split
    assert list(split.dataset.classes) == ["low desk"]
    np.testing.assert_allclose(scene.truth.boxes, [DESK], atol=1e-6)
    assert points_in_boxes(scene.points, scene.truth.boxes)[1].tolist() == [len(ON_DESK)]
    [layer] = view_scan(f"{scans}/a.npy", next(iter(files))).layers
    np.testing.assert_allclose(layer.boxes.boxes, [DESK], atol=1e-6)


@EACH
def test_any_damage_gives_one_message(bench, scans, files):
    for name in files.keys() - {"meta.json"}:
        write(files, scans)
        assert_survives(bench, name, DATA, 20)


@pytest.mark.parametrize("empty", [[], {"objects": []}, {"objects": [], "figures": []}])
def test_a_scan_may_have_no_objects(empty):
    write({"labels/a.json": sustechpoints(), "labels/b.json": empty}, names="ab")
    assert yaws() == {"a": [YAW], "b": []}


@pytest.mark.parametrize(("other", "expected"), [(-3.14159265, 1.5), (90, np.radians(1.5))])
def test_one_files_angles_tell_the_unit_of_the_others(other, expected):
    write({"labels/a.json": centroid(1.5), "labels/b.json": centroid(other)}, names="ab")
    assert yaws()["a"] == [pytest.approx(expected)]


@pytest.mark.parametrize(
    ("files", "phrases"),
    [
        ({"labels/a.json": centroid(0, 1.57)}, ["radians or degrees", "_classes.json"]),
        ({"labels/a.json": centroid(90)} | stating("centroid_rel"), ["an angle of 90"]),
        ({"labels/a.json": centroid(0)} | stating("centroid"), ["Choices: centroid_abs"]),
        ({"labels/a.json": vertices(tilt=0.2)}, ["object 1 is tilted"]),
        ({"labels/a.json": vertices([0, 1, 3, 2, 4, 5, 7, 6])}, ["labelCloud's order"]),
        ({"labels/a.json": vertices(range(7))}, ["eight vertices"]),
        ({"labels/a.json": sustechpoints(tilt=0.2)}, ["object 1 is tilted"]),
        ({"labels/a.json": supervisely(key="c")}, ["objectKey of figure 1"]),
        ({"labels/a.json": {"shapes": []}}, ["labelCloud's", "SUSTechPOINTS", "Supervisely"]),
        ({"labels/a.json": {"objects": [{"box": 1}]}}, ["no known format"]),
        ({"labels/a.txt": KITTI}, ["calib/a.txt", "kitti_untransformed"]),
        ({"labels/a.txt": KITTI, "calib/a.txt": "P0: 1"}, ["no 'R0_rect'"]),
        ({"labels/a.txt": UNTRANSFORMED.strip() + " 0.9"}, ["line 1", "14 numbers"]),
        ({"labels/a.json": vertices(), "a.json": vertices()}, ["scans of one name"]),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(bench, files, phrases):
    write(files)
    assert bench(*DATA).refused(*phrases)


def test_figures_other_than_cuboids_are_left_out_with_a_notice(bench):
    write({"labels/a.json": supervisely("point_cloud")})
    assert "left out: point_cloud" in bench(*DATA).err
    assert yaws() == {"a": [YAW]}


def test_a_changed_calibration_refreshes_the_cache():
    write(LAYOUTS["kitti"][1])
    [[before]] = open_splits("folder", ".")
    Path("calib/a.txt").write_text(CALIBRATION.replace("0.5", "0.625"))
    [[after]] = open_splits("folder", ".")
    assert after.truth.boxes[0, 2] - before.truth.boxes[0, 2] == pytest.approx(0.125)


def test_a_folder_with_our_labels_is_read_whatever_a_tool_left_there():
    write({"label/a.json": sustechpoints(), "labels/a.txt": "Notes."}, "lidar")
    write({"labels.csv": "a,desk,2,1.5,0.4,1.6,0.4,0.8,0.25"})
    assert yaws() == {"a": [0.25]}


def test_a_buffer_or_a_scans_companion_is_no_scan(monkeypatch):
    for suffix in ".bin", ".gltf":
        monkeypatch.setitem(READERS, suffix, None)
    gltf = {"buffers": [{"uri": "the%20mesh.bin"}]}
    write({"b.gltf": gltf, "c.gltf": "{", "the mesh.bin": "", "a.bin": "", "d.bin": ""})
    assert [p.name for p in find_files(Path()).scans] == ["a.npy", "b.gltf", "c.gltf", "d.bin"]
