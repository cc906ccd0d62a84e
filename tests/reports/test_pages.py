"""The pages in a browser. Tests that take `browse` run in Chromium and in Firefox."""

import json
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from bench.geometry.scene import Scene
from bench.reports.scene_view import Layer, View, class_layers, write_views
from bench.results.samples import Sample, write_samples
from tests.bench.runs import RELEASED
from tests.browsers import ChromiumPage, eventually
from tests.reports.test_outcomes import cubes

pytestmark = pytest.mark.slow

ROOM = Scene("room0", np.random.default_rng(0).uniform([-1, -2, -0.5], [10, 2, 1], (200, 3)))
TRUTH = cubes([0, 3, 6], ["chair", "table", "sofa"])
FOUND = cubes(
    [0.5, 0, 3, 9, 3], ["chair", "chair", "table", "chair", "bed"], [0.9, 0.7, 0.5, 0.3, 0.1]
)
LONG, FORMULA = "tr3d-quick nms_iou=0.3 voxel_size=0.02", "=1+1 <b>&"
CAMERA = "it._fullLayout.scene._scene.getCamera().eye"


@pytest.fixture
def chromium(open_page):
    def open_file(path, phone=False):
        (page := ChromiumPage(open_page(path, phone))).settle()
        return page

    return open_file


@pytest.fixture
def scenes(tmp_path):
    thresholds = {"chair": 0.8, "table": 0.2, "bed": 0.05}
    layers = class_layers(FOUND, list(thresholds), thresholds)
    judged = View("judged", ROOM, [Layer("ground truth", TRUTH, None), *layers])
    write_views(tmp_path / "scenes.html", "Scenes", [judged, View("plain", ROOM, layers)])
    return tmp_path / "scenes.html"


@pytest.fixture
def report(bench):
    """Compares a perfect method with one that takes the last class for the first."""

    def write(count=3):
        classes = [f"class {k}" for k in range(count)]
        boxes = cubes(range(0, 3 * count, 3), classes).boxes.tolist()
        mistaken = [*classes[:-1], classes[0]]
        for name, labels in ("gt", classes), (LONG, classes), (FORMULA, mistaken):
            scene = {"boxes": boxes, "labels": labels, "scores": [0.9] * count}
            file = Path("gt.json" if name == "gt" else "pred.json")
            file.write_text(
                json.dumps({"classes": classes, "scenes": {"room0": scene, "room1": scene}})
            )
            if name != "gt":
                done = bench(
                    "score", "--gt", "gt.json", "--pred", file, "--out", "runs", "--name", name
                )
                assert done.status == 0, done.err
        for path in Path("runs").rglob("scenes.npz"):
            write_samples(path, [Sample("best", ROOM, {})])
        assert bench("compare", "runs").status == 0
        return "report.html"

    return write


def verdicts(page):
    """Returns the list's verdicts and classes, having checked that the view draws the same."""
    page.settle()
    listed = [(row[0], row[1]) for row in page.rows("#boxes")]
    [drawn] = page.of("#view", "it.data.slice(1).map((trace) => [trace.name, trace.text])")
    for verdict in "right", "false", "missed":
        boxes = set(dict(drawn).get(verdict, ()))
        assert len(boxes) == sum(each.startswith(verdict) for each, _ in listed)
    return listed


def test_verdicts_follow_the_score_and_the_iou(scenes, chromium):
    page = chromium(scenes)
    assert page.rows("#boxes") == [
        ["missed", "sofa", "", "", "1.00 × 1.00 × 1.00"],
        ["right", "chair", "0.90", "0.333", "1.00 × 1.00 × 1.00"],
        ["right", "table", "0.50", "1.000", "1.00 × 1.00 × 1.00"],
    ]
    page.set("#iou", 1)
    misplaced, sofa = ("false: poor localisation", "chair"), ("missed", "sofa")
    assert verdicts(page) == [misplaced, ("missed", "chair"), sofa, ("right", "table")]
    page.set("#score", 0.7, "input")
    assert verdicts(page) == [misplaced, ("missed", "table"), sofa, ("right", "chair")]
    page.set("#iou", 0)
    page.set("#score", 0, "input")
    assert verdicts(page) == [
        ("false: duplicate", "chair"),
        ("false: background", "chair"),
        ("false: wrong class", "bed"),
        sofa,
        ("right", "chair"),
        ("right", "table"),
    ]
    page.click("#by-class")
    assert verdicts(page) == [sofa, ("right", "chair"), ("right", "table")]


def test_a_scene_without_ground_truth_lists_class_score_and_size(scenes, chromium):
    page = chromium(scenes)
    page.set("select#scene", 1)
    assert page.texts("#boxes th") == ["class", "score", "size"]
    assert [row[:2] for row in page.rows("#boxes")] == [["chair", "0.90"], ["table", "0.50"]]
    assert not page.page.is_visible("#iou")
    page.click("#boxes tbody tr:last-child")
    page.settle()
    assert page.of("#view", "[it.data.at(-1).name, it.data.at(-1).text[0]]") == [
        ["chosen", "table"]
    ]


def test_a_hidden_class_stays_in_the_legend_whatever_the_score_and_the_scene(scenes, browse):
    page, hidden = browse(scenes), "#layers [aria-pressed=false] span + span"
    page.click("#layers button:nth-child(2)")
    for score in 1, 0.25:
        page.set("#score", score, "input")
        assert page.texts("#score-shown") == [f"{score:.2f}"]
        assert page.texts(hidden) == ["table"]
        assert "table" not in dict(verdicts(page)).values()
    page.set("select#scene", 1)
    assert page.texts(hidden) == ["table"]
    page.click("#layers [aria-pressed=false]")
    assert [row[0] for row in page.rows("#boxes")] == ["chair", "chair", "table", "chair"]


def test_a_chart_is_saved_with_its_title_class_iou_and_shown_methods(report, browse):
    page, figure = browse(report()), "[data-chart=curves]"
    page.click(f"{figure} .legend button:first-child")
    page.set(f"{figure} [name=IoU]", 1)
    page.set(f"{figure} [name=Class]", 2)
    assert page.of(f"{figure} .plot", "it.data.length") == [1]
    name, svg = page.save(f"{figure} [data-format=svg]")
    words = " ".join(ElementTree.fromstring(svg).itertext())
    assert name.endswith("IoU-0-5-Class-class-1.svg")
    for phrase in "Precision and recall", "IoU: 0.5", "Class: class 1", FORMULA:
        assert phrase in words
    assert LONG not in words
    for button in f"{figure} [data-format=png]", "#save-view":
        picture = Image.open(BytesIO(page.save(button)[1]))
        assert (picture.format, picture.width) == ("PNG", 2000)
        # Beside the title's grey, there are coloured lines.
        assert np.ptp(np.array(picture.convert("RGB")), axis=2).max() > 100


def test_a_phone_scrolls_over_charts_and_keeps_a_turn_of_the_room(report, browse):
    page = browse(report(), phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert max(page.of("[data-column=verdict]", "it.getBoundingClientRect().right")) <= 390
    axes = "[it.layout.xaxis.range, it.layout.yaxis.range]"
    chart = "[data-chart=curves] .plot"
    ranges, camera = page.of(chart, axes), page.of("#view", CAMERA)
    for plot in chart, "#view":
        before = page.swipe(plot, up=-120)
        assert eventually(lambda before=before: page.evaluate("scrollY") < before - 40)
    assert (page.of(chart, axes), page.of("#view", CAMERA)) == (ranges, camera)

    page.rest()
    page.click("#turning")
    page.swipe("#view", right=100)
    assert eventually(lambda: page.of("#view", CAMERA) != camera)
    eventually(
        lambda: abs(page.of("#view", "it.layout.scene.camera.eye.x")[0] - camera[0]["x"]) > 0.2
    )
    page.set("#height", 0.5, "input")
    page.settle()
    assert abs(page.of("#view", CAMERA)[0]["x"] - camera[0]["x"]) > 0.2
    page.click("[data-title^=Reset]")
    page.set("#height", 0.7, "input")
    page.settle()
    assert page.of("#view", CAMERA)[0] == pytest.approx(camera[0], abs=0.01)


def test_a_zoom_stays_in_its_chart_and_outlives_a_hidden_method(report, chromium):
    page, figure = chromium(report()), "[data-chart=curves]"
    area = page.page.locator(f"{figure} .nsewdrag")
    corners = {"source_position": {"x": 50, "y": 50}, "target_position": {"x": 200, "y": 150}}
    area.drag_to(area, force=True, **corners)
    eventually(lambda: page.of(f"{figure} .plot", "it.layout.yaxis.range[0]") != [0])
    zoomed = page.of(f"{figure} .plot", "it.layout.yaxis.range")
    page.click(f"{figure} .legend button:first-child")
    assert page.of(f"{figure} .plot", "it.layout.yaxis.range") == zoomed
    assert page.of("[data-chart=sizes] .plot", "it.layout.yaxis.range") == [[0, 1.02]]


def test_runs_of_an_earlier_release_give_both_pages(bench, chromium):
    run = RELEASED.parents[1] / "0.2.0/tr3d-quick"
    for command in "compare", "view":
        assert bench(command, run, "--out", f"{command}.html").status == 0
        assert "missed" in [row[0] for row in chromium(f"{command}.html").rows("#boxes")]


def test_200_classes_have_a_whole_table_and_a_readable_confusion_matrix(report, chromium):
    page = chromium(report(200))
    page.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("[data-chart=classes] .copy")
    eventually(lambda: page.texts("[data-chart=classes] .copy") == ["Copied"])
    header, *rows = page.evaluate("navigator.clipboard.readText()").splitlines()
    assert header == f"AP@0.25\t{LONG}\t'{FORMULA}"
    assert (len(rows), rows[-1]) == (200, "class 199\t1.000\t0.000")

    figure = "[data-chart=confusion]"
    page.set(f"{figure} [name=Method]", 1)
    [matrix] = page.of(f"{figure} .plot", "it.data[0]")
    assert (len(matrix["y"]), matrix["y"][0]) == (20, "class 199")
    assert matrix["z"][0][matrix["x"].index("class 0")] == 1
    sizes = page.of(f"{figure} .heatmap-label text", "parseFloat(it.style.fontSize)")
    assert set(sizes) == {12}
