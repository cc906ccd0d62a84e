import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bench.datasets.demo import Demo
from bench.geometry.boxes import corners
from bench.geometry.scene import Scene
from bench.reports.scene_view import View, packed
from bench.reports.window import geometries
from bench.viewing import view_run, view_scan
from tests.datasets.trees import scannet_scan

PLUGINS = Path(__file__).with_name("plugins.py")
BOUNDS = "--method", f"{PLUGINS}:Bounds"
RUN = "runs/demo/it/seed0"
DETECT = "detect", "--model", RUN, *BOUNDS
ROOM = Demo(Path(), Demo.defaults).read("val_0000")
POINTS = ROOM.points.astype(float)
CENTRE = POINTS[POINTS[:, 2] > ROOM.floor + 0.1].mean(0)
SURVEY = np.array([512_345.678, 5_412_345.678, 432.1])


@pytest.fixture(autouse=True)
def run(bench):
    bench("run", *BOUNDS, "--data", "demo", "--set", "dataset.rooms=4", "--name", "it")
    np.save("room.npy", POINTS)


def written(name="boxes.json"):
    return json.loads(Path(name).read_text())


def test_confident_boxes_come_back_best_first(bench):
    assert "1 cabinet" in bench(*DETECT, "room.npy").out
    assert written()["scenes"]["room"]["labels"] == ["cabinet"]
    bench(*DETECT, "room.npy", "--min-score", 0)
    scene = written()["scenes"]["room"]
    assert (scene["scores"], scene["uncertainty"]) == ([0.9, 0.1], {"box": [8, 7]})
    np.testing.assert_allclose(scene["boxes"][0], [*CENTRE, 2, 1, 0.5, 0.5], atol=1e-4)


def test_survey_coordinates_keep_their_millimetres(bench):
    np.savetxt("site.txt", POINTS + SURVEY, "%.4f")
    bench(*DETECT, "site.txt", "--out", "boxes.csv")
    with Path("boxes.csv").open() as file:
        [row] = csv.DictReader(file)
    np.testing.assert_allclose(
        [float(row[key]) for key in ("cx", "cy", "cz")], CENTRE + SURVEY, 0, 2e-4
    )
    assert (row["scan"], row["label"], row["box_uncertainty"]) == ("site", "cabinet", "8.0")


@pytest.mark.parametrize("out", ["boxes.json", "boxes.csv"])
def test_boxes_are_in_the_scans_own_units_and_frame(out, bench):
    np.save("turned.npy", POINTS[:, [0, 2, 1]] * [1000, 1000, -1000])
    bench(*DETECT, "turned.npy", "--units", "mm", "--up", "y", "--out", out)
    if out == "boxes.json":
        x, y, z = CENTRE * 1000
        assert (written()["units"], written()["up"]) == ("mm", "y")
        np.testing.assert_allclose(
            written()["scenes"]["turned"]["boxes"], [[x, z, -y, 2000, 500, 1000, 0.5]], atol=0.1
        )

    truth = {"scenes": {"turned": {"boxes": [[*CENTRE, 2, 1, 0.5, 0.5]], "labels": ["Cabinet"]}}}
    Path("gt.json").write_text(json.dumps(truth))
    score = "score", "--pred", out, "--gt", "gt.json", "--json"
    assert bench(*score).refused("may differ in units")
    Path("gt.json").write_text(json.dumps(truth | {"units": "m", "up": "z"}))
    assert bench(*score).json["mAP50"] == 1
    [layer] = view_scan("turned.npy", out).layers
    np.testing.assert_allclose(layer.boxes.boxes, truth["scenes"]["turned"]["boxes"], atol=1e-4)


def test_scans_with_one_stem_are_keyed_by_path(bench):
    Path("other").mkdir()
    for name in "other/room.npy", "hall.npy":
        shutil.copy("room.npy", name)
    bench(*DETECT, "room.npy", "other/room.npy", "hall.npy")
    assert list(written()["scenes"]) == ["room.npy", "other/room.npy", "hall"]
    assert len(view_scan("other/room.npy", "boxes.json").layers) == 1


def test_a_scan_or_labels_are_never_overwritten(bench):
    np.savetxt("room.csv", POINTS, delimiter=",")
    shutil.copy(f"{RUN}/gt.json", "boxes.json")
    for out in "room.csv", "boxes.json":
        before = Path(out).read_bytes()
        assert bench(*DETECT, "room.csv", "--out", out).refused(
            "not an unedited file of detections"
        )
        assert Path(out).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*DETECT, "lost.ply"), "lost.ply"),
        ((*DETECT, "runs"), "is a folder"),
        ((*DETECT, "room.stl"), "Unknown scan format"),
        ((*DETECT, "room.npy", "--units", "yards"), "Unknown units"),
        ((*DETECT, "room.npy", "--up", "w"), "Unknown up axis"),
        ((*DETECT, "room.npy", "--out", "boxes.xlsx"), ".json, .csv, .html, .glb"),
        ((*DETECT, "room.npy", "b.npy", "--out", "boxes.glb"), "the boxes of one scan"),
        ((*DETECT, "room.npy", "--units", "0"), "must be from"),
        ((*DETECT, "room.npy", "--color", "a.png"), "needs --intrinsics"),
        ((*DETECT, "room.npy", "--inventory", "a.xlsx"), "must end in .csv"),
        ((*DETECT, "room.npy", "--inventory", "a.csv", "--out", "a.csv"), "different files"),
        ((*DETECT, "room.npy", "--labelcloud", "room.npy"), "needs a folder"),
        (("view", "runs", "--out", "a.html"), "not a finished run"),
        (("view", RUN, "--scene", "val_9", "--out", "a.html"), "Unknown scene"),
        (("view", RUN, "--boxes", "a.json"), "are for a scan"),
        (("view", "room.npy", "--boxes", f"{RUN}/gt.json"), "has no boxes for room.npy"),
        (("view", "room.npy", "--out", "room.npy"), "must end in .html"),
        (("eval", RUN, *BOUNDS, "--submission", "out"), "needs ScanNet"),
        (("eval", RUN, *BOUNDS, "--submission", "runs"), "not an empty folder"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(arguments, message, bench):
    before = sorted(Path().iterdir())
    assert bench(*arguments).refused(message)
    assert sorted(Path().iterdir()) == before


def test_a_runs_scenes_come_from_its_folder_or_else_its_dataset():
    [other] = {f"val_000{k}" for k in range(4)} - {view.name for view in view_run(RUN)}
    [view] = view_run(RUN, other)
    assert [layer.name for layer in view.layers] == ["ground truth", "bookshelf", "cabinet"]
    assert len(view.scene.points) > 30_000


def test_without_a_display_the_window_is_refused(bench, open3d, monkeypatch):
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    assert bench("view", "room.npy").refused("--out view.html")


def test_the_window_draws_the_points_and_the_edges_of_confident_boxes(open3d):
    [view] = view_run(RUN, "val_0000")
    cloud, truth, found = geometries(open3d, view, 0.5)
    assert 20_000 < len(cloud.points) < len(view.scene.points)
    assert (len(truth.lines), len(found.lines)) == (12 * len(ROOM.truth), 12)
    ends = np.asarray(found.points)[np.asarray(found.lines)]
    assert (
        sorted(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1).round(6))
        == [0.5] * 4 + [1] * 4 + [2] * 4
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [(*DETECT, "<b>x&y.npy"), ("view", RUN, "--scene", "val_0000")],
    ids=["detect", "view"],
)
def test_the_page_draws_the_boxes_offline(command, bench, open_page):
    shutil.copy("room.npy", "<b>x&y.npy")
    assert bench(*command, "--out", "page.html").status == 0
    page = open_page("page.html")
    assert page.locator("#scene option").first.inner_text() in ("<b>x&y", "val_0000")
    page.locator("#boxes tr", has_text="2.00 × 1.00 × 0.50").click()
    page.wait_for_selector("#view[aria-busy=false]")
    drawn = page.locator("#view").evaluate("view => view.data.at(-1)")
    points = np.unique(
        [p for p in zip(drawn["x"], drawn["y"], drawn["z"], strict=True) if p[0] is not None],
        axis=0,
    )
    expected = np.unique(corners(np.array([[*CENTRE, 2, 1, 0.5, 0.5]]))[0], axis=0)
    np.testing.assert_allclose(points, expected, atol=2e-3)
    assert drawn["text"][0] == "cabinet"


def test_a_submission_has_a_line_for_each_vertex_of_the_unlabelled_scans(bench):
    root = Path("data/scannet")
    for id in "scene0000_00", "scene0011_00":
        scannet_scan(root, id)
    scannet_scan(root, "scene0707_00", groups=None)
    method = "--method", f"{PLUGINS}:Constant"
    bench("run", *method, "--data", "scannet", "--name", "it")
    command = "eval", "runs/scannet/it/seed0", *method, "--split", "test"
    assert bench(*command).refused("unlabelled")
    assert "1 scans" in bench(*command, "--submission", "out").out
    path, label, confidence = Path("out/scene0707_00.txt").read_text().split(" ")
    assert (label, Path("out", path).read_text()) == ("6", "1\n0\n0\n0\n0\n0\n")
    assert 0 < float(confidence) < 1
    assert sorted(each.name for each in Path("out").iterdir()) == [
        "predicted_masks",
        "scene0707_00.txt",
    ]


def test_a_scan_of_one_flat_colour_is_shown_by_height():
    def first(colors):
        return packed(View("a", Scene("a", np.eye(3), colors), []), 10)["colourings"][0]["name"]

    assert (first(np.full((3, 3), 0.5)), first(np.eye(3))) == ("height", "scan")
