"""`bench detect` with the bundled model and no options, on scans as they come."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bench.data import open_splits
from bench.datasets.formats.sources import ScanSource
from bench.detecting import detect_scans
from bench.engine import judge
from bench.engine.framing import framed
from bench.errors import UserError
from bench.geometry.boxes import points_in_boxes
from bench.geometry.coordinates import degrees_between
from bench.trained import load_detector
from bench.viewing import view_scan
from perf import frames
from tests.rooms import CHAIRS, TABLE, about_x, chair, cuboid, dining_room, dining_set, table

ROOM = dining_room()
CONTENTS = {"chair": 4, "table": 1}
CENTRES = np.array([TABLE, *CHAIRS])
FOOT = 0.3048
EYE, CAMERA = np.array([2, 0.15, 1.6]), about_x(115)
TURN = Rotation.random(rng=3).as_matrix()
UPSTAIRS = np.array([0, 0, 2.9])


@pytest.fixture(scope="module")
def detector():
    return load_detector("pretrained", device="cpu")


def saved(points, name="scan.npy"):
    np.save(name, np.asarray(points, np.float32))
    return name


def detected(bench, *arguments):
    """The only scene of the output, with the file's head."""
    done = bench("detect", *arguments)
    assert done.status == 0, done.err
    file = json.loads(Path("boxes.json").read_text())
    [scene] = file.pop("scenes").values()
    return file | scene | {"printed": done.out}


def assert_has_the_set(found, centres=CENTRES, metre=1):
    assert Counter(found["labels"]) == {k: n * len(centres) // 5 for k, n in CONTENTS.items()}
    distances, nearest = KDTree(centres).query(np.array(found["boxes"])[:, :3])
    assert (sorted(nearest), distances.max() < 0.15 * metre) == (list(range(len(centres))), True)


def in_view(points):
    seen = (points - EYE) @ CAMERA.T
    depth = seen[:, 2]
    return seen[(depth > 0.4) & (depth < 4) & (np.abs(seen[:, :2]).max(1) < 0.62 * depth)]


@pytest.mark.parametrize(
    "more",
    [
        np.zeros((0, 3)),
        cuboid((7, -2, -3), (12, 6, -3), 300),
        cuboid((6.2, 0, -0.6), (9, 2.5, -0.6)),
        ROOM[ROOM[:, 2] > 0.1][::40] * [1, 1, -1],
        np.vstack([cuboid((x, 1, 2.25), (x + 0.25, 4, 2.35)) for x in (1.5, 4)]),
    ],
    ids=["nothing", "street", "landing", "reflection", "lamps"],
)
def test_a_level_room_is_not_turned_whatever_lies_under_it_or_hangs_in_it(more, bench):
    found = detected(bench, saved(np.vstack([ROOM, more])))
    assert_has_the_set(found)
    assert (found["units"], found["up"], "rotation" in found) == ("m", "z", False)
    assert found["printed"].split("\n")[2].split() == ["scan", "z", "0°", "m", "1", "2.6", "m"]


@pytest.mark.parametrize(
    ("turn", "options"),
    [
        (about_x(90), ()),
        (about_x(90), ("--up", "-y")),
        (about_x(-90), ("--up", "auto")),
        (about_x(180), ()),
        (about_x(10), ()),
        (TURN, ()),
    ],
    ids=["y down", "y down given", "y up", "upside down", "tilted", "any"],
)
def test_a_turned_room_is_levelled_and_its_boxes_lie_on_the_scan(turn, options, bench):
    found = detected(bench, saved(ROOM @ turn.T), *options)
    assert_has_the_set(found, CENTRES @ turn.T)
    assert degrees_between(np.array(found["rotation"])[:, 2], turn[:, 2]) < 1
    box = found["boxes"][found["labels"].index("table")]
    np.testing.assert_allclose([*sorted(box[3:5]), box[5]], [0.9, 1.6, 0.75], atol=0.2)
    assert "levelled" in found["printed"]


def test_a_depth_cameras_view_is_levelled(bench):
    assert_has_the_set(detected(bench, saved(in_view(ROOM))), (CENTRES - EYE) @ CAMERA.T)


def test_a_depth_image_gives_boxes_in_metres_in_the_cameras_axes(bench):
    seen = in_view(np.vstack([cuboid((0, 0, 0), (6, 5, 2.6), 6000), *[dining_set()] * 2]))
    seen = seen[np.argsort(-seen[:, 2])]
    columns, rows = (seen[:, :2] / seen[:, 2:] * 80 + 49.5).round().astype(int).T
    depth = np.zeros((100, 100), np.uint16)
    depth[rows, columns] = seen[:, 2] * 5000
    Image.fromarray(depth).save("depth.png")
    Image.new("RGB", (200, 200), "grey").save("rgb.png")
    assert bench("detect", "depth.png").refused("--intrinsics")
    camera = "--intrinsics", "80,80,49.5,49.5", "--units", 0.0002, "--color", "rgb.png"
    found = detected(bench, "depth.png", *camera)
    assert found["units"] == "m"
    centre = found["boxes"][found["labels"].index("table")][:3]
    np.testing.assert_allclose(centre, (TABLE - EYE) @ CAMERA.T, atol=0.15)
    assert len(view_scan("depth.png", "boxes.json", 0.0002, None, camera[1]).layers) > 0


@pytest.mark.parametrize("turn", [np.eye(3), TURN], ids=["level", "turned"])
def test_storeys_are_counted_apart(turn, bench):
    scan = saved(np.vstack([ROOM, ROOM + UPSTAIRS]) @ turn.T)
    found = detected(bench, scan, "--inventory", "counts.csv")
    assert_has_the_set(found, np.vstack([CENTRES, CENTRES + UPSTAIRS]) @ turn.T)
    assert found["storeys"] == [1 + (box[:3] @ turn[:, 2] > 2.9) for box in found["boxes"]]
    assert Path("counts.csv").read_text().split() == [
        "scan,storey,chair,table,total",
        "scan,1,4,1,5",
        "scan,2,4,1,5",
        "total,,8,2,10",
    ]
    assert "8 chair, 2 table" in found["printed"]


def test_stairs_do_not_hide_the_rooms_from_the_search(bench):
    steps = [cuboid((8 + k * 0.28, 0, 0), (8.28 + k * 0.28, 3, 0.18 * (k + 1))) for k in range(16)]
    beyond = UPSTAIRS + np.array([14, 0, 0])
    found = detected(bench, saved(np.vstack([ROOM, *steps, ROOM + beyond])))
    assert ("rotation" in found, found["labels"].count("table")) == (False, 2)


def test_storeys_in_feet(bench):
    found = detected(bench, saved(np.vstack([ROOM[::2] + k * UPSTAIRS for k in range(3)]) / FOOT))
    assert_has_the_set(found, np.vstack([CENTRES + k * UPSTAIRS for k in range(3)]) / FOOT, 3.3)


@pytest.mark.parametrize(("units", "metres"), [("ft", FOOT), ("mm", 1e-3), ("in", 0.0254)])
def test_the_unit_is_found(units, metres, bench):
    found = detected(bench, saved(ROOM / metres))
    assert_has_the_set(found, CENTRES / metres, 1 / metres)
    assert found["units"] == units


def test_a_unit_in_the_header_is_used_without_asking_the_model(bench, monkeypatch):
    monkeypatch.setattr(judge, "confidence", pytest.fail)
    np.savetxt("a.csv", ROOM[::2] / FOOT, "%.3f", ",", header="X (feet),Y (feet),Z (feet)")
    found = detected(bench, "a.csv", "--up", "z")
    assert_has_the_set(found, CENTRES / FOOT, 1 / FOOT)


def test_a_survey_in_feet_is_found_in_its_own_coordinates(bench):
    laspy, offset = pytest.importorskip("laspy"), np.array([987_000, 212_000, 40])
    cloud = laspy.create(point_format=6)
    cloud.header.offsets, cloud.header.scales = offset, [0.001] * 3
    cloud.header.add_crs(pytest.importorskip("pyproj").CRS.from_epsg(2263))
    cloud.x, cloud.y, cloud.z = (ROOM @ about_x(12).T / FOOT + offset).T
    cloud.write("survey.las")
    centres = CENTRES @ about_x(12).T / FOOT + offset
    assert_has_the_set(detected(bench, "survey.las"), centres, 1 / FOOT)


def test_a_scan_without_a_scale_stops_and_names_one_that_works(bench):
    done = bench("detect", saved(ROOM * 0.27))
    assert done.refused("scale", "--units 3.6")
    assert_has_the_set(detected(bench, "scan.npy", "--units", 3.6), CENTRES * 0.27, 0.27)


@pytest.mark.parametrize("furniture", [[], [dining_set() + np.array([9, 1, 0])]], ids=len)
def test_a_hall_in_metres_is_not_taken_for_feet(furniture):
    source = ScanSource.of(np.vstack([cuboid((0, 0, 0), (20, 15, 8), 150), *furniture]))
    found = framed(source, source.read(), "cpu").coordinates
    assert (found.units, found.rotation) == ("m", None)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (ROOM[::60], "too sparse"),
        (np.random.default_rng(0).normal(0, 1, (30_000, 3)), "no floor or walls"),
        (np.zeros((50, 3)) + 0.5, "no floor or walls"),
        (cuboid((0, 0, 0), (4, 3, 2.5)) @ TURN.T, "which way is up"),
    ],
    ids=["sparse", "fog", "one point", "empty and turned"],
)
def test_a_scan_that_shows_no_frame_stops_and_names_the_option(points, message, bench):
    assert bench("detect", saved(points)).refused(message, "--up")
    assert bench("detect", "scan.npy", "--up", "z", "--units", "m").status == 0
    assert bench("view", "scan.npy", "--out", "scan.html").status == 0


def test_an_object_appears_once_unless_every_box_is_asked_for(bench):
    places = (1.1, 0.45, 1), (3.5, 0.45, 1), (5.7, 4.55, -1), (1.8, 3, -1), (4.8, 2.4, 1)
    desks = [(table(x, y, 1.5, 0.8), chair(x, y + 0.7 * back, back)) for x, y, back in places]
    scan = saved(np.vstack([cuboid((0, 0, 0), (7, 5, 2.6)), *map(np.vstack, desks)]))
    counts = Counter(detected(bench, scan)["labels"])
    assert (counts["table"] + counts["desk"], counts["chair"], counts.total()) == (5, 5, 10)
    assert len(detected(bench, scan, "--min-score", 0.35)["labels"]) == 10
    every = detected(bench, scan, "--min-score", 0)
    assert min(map(every["labels"].count, ("table", "desk"))) >= 5
    shown = [layer.shown().sum() for layer in view_scan(scan, "boxes.json").layers]
    assert sum(shown) == 10


def test_splats_and_organised_arrays_give_the_same_objects(bench):
    floaters = np.random.default_rng(0).normal([3, 2.5, 1], 1.5, (6000, 3))
    splats = trimesh.Trimesh(np.vstack([ROOM, floaters]), process=False)
    opacity = np.float32([4] * len(ROOM) + [-6] * len(floaters))
    names = "f_dc_0", "f_dc_1", "f_dc_2", "scale_0", "scale_1", "scale_2", "rot_0"
    splats.vertex_attributes = dict.fromkeys(names, 0 * opacity) | {"opacity": opacity}
    splats.export("splats.ply")
    assert_has_the_set(detected(bench, "splats.ply"))
    pixels = np.random.default_rng(0).permutation(ROOM)[:90_000].reshape(300, 300, 3)
    assert_has_the_set(detected(bench, saved(pixels)))


@pytest.mark.parametrize("out", ["boxes.json", "boxes.csv"])
def test_each_file_of_a_batch_has_its_own_frame_and_a_bad_one_costs_only_itself(out, bench):
    trimesh.PointCloud(ROOM[::2] @ about_x(-90).T).export("phone.glb")
    Path("bad.ply").write_text("ply")
    scans = saved(ROOM[::2] @ TURN.T * 1000, "turned.npy"), "bad.ply", "phone.glb"
    done = bench("detect", *scans, "--out", out, "--labelcloud", "project")
    assert (done.status, "1 of 3 scans failed" in done.err, "bad.ply" in done.err) == (2, 1, 1)
    for scan in scans[::2]:
        view = view_scan(scan, out)
        boxes = np.vstack([layer.boxes.boxes for layer in view.layers])
        assert (len(boxes), np.ptp(view.scene.points[:, 2]) < 2.7) == (5, True)
        assert points_in_boxes(view.scene.points, boxes)[1].min() > 200

    summary = bench("data", "folder", "--root", "project", "--split", "train", "--json").json
    assert {k: own["objects"] for k, own in summary["train"]["classes"].items()} == CONTENTS
    assert bench("detect", "phone.glb", "--labelcloud", "project").refused("phone")

    truth = {"boxes": [[*(TURN @ TABLE), 1.6, 0.9, 0.75, 0]], "labels": ["table"]}
    upright = {"boxes": [[*TABLE, 1.6, 0.9, 0.75, 0]], "labels": ["table"]}
    scenes = {"turned": truth | {"rotation": TURN.round(4).tolist()}, "phone": upright}
    Path("gt.json").write_text(json.dumps({"units": "m", "up": "z", "scenes": scenes}))
    assert bench("score", "--pred", out, "--gt", "gt.json", "--json").json["mAP50"] == 1


def test_the_output_serves_as_labels_of_its_turned_scans(bench):
    Path("site").mkdir()
    bench("detect", saved(ROOM[::2] @ TURN.T / FOOT, "site/a.npy"), "--out", "site/gt.json")
    [[scene]] = open_splits("folder", "site", "train")
    assert np.ptp(scene.points[:, 2]) < 2.7
    assert (points_in_boxes(scene.points, scene.truth.boxes)[1] > 200).tolist() == [True] * 5


def test_geometry_lies_on_a_turned_scan(bench):
    assert bench("detect", saved(ROOM @ TURN.T * 100), "--out", "boxes.glb").status == 0
    centres = [each.bounds.mean(0) for each in trimesh.load_scene("boxes.glb").dump()]
    assert (len(centres), KDTree(CENTRES @ TURN.T * 100).query(centres)[0].max() < 15) == (5, True)


def test_a_loaded_detector_takes_arrays_and_paths_again_and_again(detector, tmp_path, notices):
    path = saved(ROOM[::2], str(tmp_path / "room.npy"))
    [first] = detect_scans(path, detector).scans.values()
    assert Counter(first.names) == CONTENTS
    points = np.load(path)
    findings = detect_scans([points, np.zeros((5, 2))], detector)
    np.testing.assert_array_equal(findings.scans["array 0"].boxes, first.boxes)
    np.testing.assert_array_equal(detect_scans(points).scans["array 0"].boxes, first.boxes)
    assert "a row of numbers" in str(findings.failures["array 1"])
    assert notices() == ["These have no result: array 1."]
    for same in torch.tensor(points), points.tolist():
        assert Counter(detect_scans(same, detector).scans["array 0"].names) == CONTENTS
    odd = [points, torch.ones(9, 3, requires_grad=True), [[1, 2, 3], [1]]]
    assert list(detect_scans(odd, detector, up="z").failures) == ["array 1", "array 2"]
    with pytest.raises(UserError, match="a row of numbers"):
        detect_scans(np.zeros((5, 2)), detector)


@pytest.mark.parametrize(
    ("name", "up", "objects"),
    [
        ("redkitchen_000.ply", (0.12, -0.88, -0.46), "table chair cabinet counter"),
        ("dining_map.ply", (-0.09, -0.95, -0.3), "chair"),
        ("dining_depth.pgm", (-0.05, -0.96, -0.26), "chair"),
        ("office1.pcd", (0, -1, 0), "chair"),
        ("capture0001.pcd", (0, -1, 0), ""),
        ("office_chairs.ply", (0, 0, 1), "table chair"),
        ("scaniverse_bathroom.ply", (0, 0, 1), "sink cabinet"),
        ("polycam_flat.glb", (0, 1, 0), "door chair"),
        ("000017.bin", (0, 0, 1), "bed"),
    ],
)
def test_real_files(name, up, objects, real_data, detector):
    findings = detect_scans(
        real_data / "wild" / name, detector, intrinsics=(518, 519, 325.5, 253.5)
    )
    [found], [frame] = findings.scans.values(), findings.frames.values()
    assert degrees_between(frame.up, up / np.linalg.norm(up)) < 5
    assert (frame.coordinates.units, found.storeys) == ("m", None)
    assert (frame.coordinates.rotation is None) == (max(up) == 1)
    assert set(objects.split()) <= set(found.names)


def test_a_depth_image_in_another_unit_is_stopped(real_data, bench):
    depth = np.array(Image.open(real_data / "wild/dining_depth.pgm"), np.uint16)
    Image.fromarray(depth * 5).save("tum.png")
    done = bench("detect", "tum.png", "--intrinsics", "518,519,325.5,253.5")
    assert done.refused("--units 0.0002")


def test_a_robots_sparse_map_is_stopped(real_data, bench):
    assert bench("detect", real_data / "wild/tracer_map.pcd").refused("too sparse")


def test_no_upright_real_scan_is_stopped_or_turned(real_data, detector):
    views = [each for own in open_splits("sunrgbd", real_data / "sunrgbd_votenet") for each in own]
    turned = {}
    for scan in frames.labelled_scans(real_data, detector.task.classes) + views:
        source = ScanSource.of(frames.rows(scan, np.eye(3)))
        found = framed(source, source.read(), "cpu")
        assert found.coordinates.units == "m"
        if found.coordinates.rotation:
            turned[scan.id] = round(degrees_between(found.up, np.array([0, 0, 1])))
    # The floors of these two do slope.
    assert turned == {"scene0004_00": 15, "scene0002_00": 7}


def test_real_views_in_camera_axes_get_their_up(real_data):
    assert sum(each < 5 for each in frames.camera_errors(real_data, seed=1)) >= 18


@pytest.mark.slow
def test_real_scans_lose_little_when_turned_reflected_or_stacked(real_data, detector):
    scans = frames.labelled_scans(real_data, detector.task.classes)
    plain = frames.score(detector, scans, frames.as_it_is)
    for change in frames.turned, frames.reflected, frames.stacked:
        assert frames.score(detector, scans, change, seed=7) >= plain - 0.04, change.__name__
