"""Scenes, charts and training scenes as PNG and PDF."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from bench.geometry.scene import Scene
from bench.reports.scene_view import View
from bench.reports.splatting import Viewpoint, near_walls, splatted
from bench.viewing import show, view_run, view_runs, view_training
from tests.bench.runs import BENCH, FEW, PLUGINS, RELEASED, TWO_STAGE

DOLLARS = "_$x^$"
A, B = f"runs/demo/{DOLLARS}/seed0", "runs/demo/b/seed0"
NOTING = """
import numpy as np
from dataclasses import replace

class Noting(TwoStage):
    def stages(self):
        thin = lambda scenes, rng: [each.subset(rng.choice(5000, 2000)) for each in scenes]
        return [replace(each, prepare=thin) for each in super().stages()]

    def loss(self, scenes):
        np.save(str(self.steps), scenes[0].points)
        return super().loss(scenes)
"""


@pytest.fixture
def runs(bench):
    for method, name in ("Bounds", DOLLARS), ("Constant", "b"):
        data = "--data", "demo", "--set", "dataset.rooms=4"
        assert bench("run", "--method", f"{PLUGINS}:{method}", *data, "--name", name).status == 0


@pytest.fixture
def saved(monkeypatch):
    """Lists the matplotlib figures that get saved."""
    figures, save = [], Figure.savefig

    def noted(figure, *arguments, **options):
        figures.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", noted)
    return figures


def box_count(axes):
    return sum(len(lines.get_segments()) for lines in axes.collections) // 12


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_the_truth_stands_beside_each_runs_boxes(runs, saved, bench):
    view = "view", A, B, "--scene", "val_0000", "--min-score", 0, "--out"
    assert bench(*view, "a.pdf").out == "The figure is a.pdf\n"
    [figure], [scene] = saved, view_run(A, "val_0000")
    truth = scene.layers[0].boxes.names
    assert [axes.get_title() for axes in figure.axes] == ["ground truth", DOLLARS, "b"]
    assert list(map(box_count, figure.axes)) == [len(truth), 2, 1]
    assert len({(axes.get_xlim(), axes.get_ylim()) for axes in figure.axes}) == 1
    assert set(legend(figure)) == {*truth, "bookshelf", "cabinet", "chair"}
    pdf = Path("a.pdf").read_bytes()
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf, len(pdf) < 1.5e6) == (True, False, True)

    bench("view", A, "--scene", "val_0000", "--min-score", 0.5, "--out", "a.png")
    assert box_count(saved[1].axes[1]) == 1
    assert Image.open("a.png").width > 1500
    assert bench(*view, "a.html").out == "The page is a.html\n"


def test_a_scene_comes_from_whichever_run_stored_it(runs, bench):
    bench(
        "score", "--pred", f"{A}/pred.json", "--gt", f"{A}/gt.json", "--out", "runs", "--name", "c"
    )
    scored, [stored, *_] = "runs/demo/c/seed0", view_run(B)
    [view] = view_runs([scored, B], [stored.name])
    np.testing.assert_array_equal(view.scene.points, stored.scene.points)
    assert [layer.name for layer in view.layers] == ["ground truth", "c", "b"]
    shutil.copytree(B, "copy")
    assert list(view_runs([B, "copy"])[0].panels)[1:] == [f"b, {B}", "b, copy"]
    assert bench("view", scored, "--out", "a.png").refused("--scene")
    assert bench("view", B, RELEASED, "--out", "a.png").refused("different scenes or labels")
    assert bench("view", B, "a.ply", "--out", "a.png").refused("runs or scans")


def test_each_scan_gets_a_panel_with_its_boxes(saved, bench):
    for name in "ab":
        np.save(name, np.random.default_rng(0).uniform(0, 2, (500, 3)))
    rows = "scan,label,cx,cy,cz,dx,dy,dz", f"a,{DOLLARS},1,1,1,1,1,1", *["b,椅,1,1,1,1,1,1"] * 2
    Path("boxes.csv").write_text("\n".join(rows), encoding="utf-8")
    done = bench("view", "a.npy", "b.npy", "--boxes", "boxes.csv", "--out", "a.png")
    assert done.err.count("font lacks some letters") == 1
    assert {axes.get_title(): box_count(axes) for axes in saved[0].axes} == {"a.npy": 1, "b.npy": 2}
    assert legend(saved[0]) == [DOLLARS, "椅"]
    assert bench("view", "a.npy", *["--boxes", "boxes.csv"] * 2).refused("once for each scan")


@pytest.mark.parametrize("points", [0, 1])
def test_a_scene_without_extent_is_drawn(points, saved, bench):
    show([View("bare", Scene("bare", np.zeros((points, 3))), [])], "a.png")
    assert [axes.get_title() for axes in saved[0].axes] == ["bare"]


def test_a_pdf_of_charts_has_the_sheet_and_then_each_chart(runs, saved, bench):
    assert bench("compare", "runs", "--out", "a.pdf").status == 0
    sheet, *pages = saved
    titles = [axes.get_title() for axes in sheet.axes]
    assert [page.axes[0].get_title() for page in pages] == titles
    assert {"Accuracy and latency", "AP@0.5 by class"} <= set(titles)
    assert set(legend(sheet)) == {DOLLARS, "b"}


def test_training_scenes_are_those_that_the_method_gets(bench):
    Path("mine.py").write_text(PLUGINS.read_text() + NOTING)
    assert bench(*TWO_STAGE, "--method", "mine.py:Noting", "--set", "augment.scale=0.5").status == 0
    settings = {"dataset.rooms": 3, "augment.scale": 0.5}
    [view] = view_training("demo", None, "mine.py:Noting", settings=settings, scenes=1)
    np.testing.assert_array_equal(view.scene.points, np.load("0.npy"))


def test_bench_data_draws_six_scenes_and_names_mistakes(saved, bench):
    data = "data", *FEW[1:]
    assert bench(*data, "--set", "augment.shift=0", "--out", "a.png", "--json").json["train"]
    assert [box_count(axes) > 0 for axes in saved[0].axes] == [True] * 6
    assert bench(*data, "--method", "tr3d").refused("--out")
    assert bench(*data, "--out", "a.gif").refused(".png or .pdf")
    assert bench(*data, "--out", "b.png", "--set", "model.a=1").refused("model.a", "--method")
    assert bench(*data, "--out", "b.png", "--method", f"{PLUGINS}:Bounds").refused("learns nothing")
    assert not Path("b.png").exists()


def test_the_nearer_of_two_points_covers_the_other():
    points = Viewpoint(0, 90).project(np.array([[0.2, 0.7, 1], [0.2, 0.7, 0]]))
    image = splatted(points, np.eye(3)[:2], np.zeros(2), np.ones(2), 100)
    assert image[70, 20].tolist() == [1, 0, 0]
    assert image[20, 70].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("azimuth", "cut"), [(0, 0), (180, 4)])
def test_only_the_wall_before_the_camera_is_cut(azimuth, cut):
    points = np.random.default_rng(0).uniform([0, 0, 0.2], [4, 4, 2], (3000, 3))
    points[:1000, 1], points[1000:2000, 1], points[2000:, 2] = 0, 4, 0
    hidden = near_walls(points, 0, Viewpoint(azimuth))
    assert set(points[hidden, 1]) == {cut}
    assert hidden.sum() > 950


@pytest.mark.slow
def test_a_class_name_is_printed_under_an_ascii_locale(bench):
    for name in "ab":
        np.save(name, np.random.default_rng(0).uniform(0, 2, (500, 3)))
    rows = "scan,label,cx,cy,cz,dx,dy,dz", "a,Tür,1,1,1,1,1,1", "b,Tür,1,1,1,1,1,1"
    Path("labels.csv").write_text("\n".join(rows), encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = *BENCH, "data", "folder", "--root", "."
    done = subprocess.run(command, env=ascii_only, capture_output=True, text=True)
    assert (done.returncode, r"T\xfcr" in done.stdout) == (0, True), done.stderr
