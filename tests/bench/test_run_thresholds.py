import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bench.geometry.coordinates import Coordinates
from bench.results.result import Result
from bench.trained import load_detector
from bench.viewing import view_run, view_scan
from tests.bench.scans import HEADER, room
from tests.rooms import cuboid

METHOD = "--method", f"{Path(__file__).with_name('plugins.py')}:Timid"
RUN = Path("runs/folder/it/seed0")
FOLDER = "--data", "folder", "--root", "site"
ROOM = np.vstack([cuboid((0, 0, 0), (4, 4, 2.5), 300), cuboid((1, 1, 0), (2, 2, 1), 300)])
OBJECTS = "crate,1.5,1.5,0.5,1,1,1,0", "extinguisher,0.1,3,1,0.2,0.2,0.5,0"


@pytest.fixture
def site(bench):
    Path("site/splits").mkdir(parents=True)
    for k, name in enumerate("ab"):
        np.save(f"site/{name}.npy", ROOM[k:])
    rows = [f"{name},{each}" for name in "ab" for each in OBJECTS]
    Path("site/labels.csv").write_text("\n".join([HEADER, *rows]))
    Path("site/splits/val.txt").write_text("b")


@pytest.fixture
def run(site, bench):
    assert bench("run", *METHOD, *FOLDER, "--name", "it").status == 0


def listed(bench, model, *options):
    assert bench("detect", "site/a.npy", "--model", model, *METHOD, *options).status == 0
    return json.loads(Path("boxes.json").read_text())["scenes"]["a"]["scores"]


def shown(view):
    return sorted(score for each in view.layers for score in each.boxes.scores[each.shown()])


def test_a_class_that_scores_low_is_listed_and_a_false_box_that_scores_higher_is_not(run, bench):
    assert Result.read(RUN).thresholds == pytest.approx({"crate": 0.7, "extinguisher": 0.15})
    assert listed(bench, RUN) == [0.9, 0.2]
    assert shown(view_scan("site/a.npy", "boxes.json")) == [0.2, 0.9]
    assert listed(bench, RUN, "--min-score", 0.35) == [0.9, 0.5]
    assert listed(bench, RUN, "--min-score", 0) == [0.9, 0.6, 0.5, 0.2, 0.1]
    assert shown(view_scan("site/a.npy", "boxes.json")) == [0.2, 0.9]
    [view] = view_run(RUN)
    assert [each.shown().sum() for each in view.layers] == [2, 1, 1]


def test_a_shared_model_has_its_thresholds(run, bench):
    Path("shared").mkdir()
    for name in "config.yaml", "task.json", "model.safetensors":
        shutil.copy(RUN / name, "shared")
    assert listed(bench, "shared") == [0.9, 0.2]


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parents[1].glob("released/*/*/matches.npz"))[::3]
)
def test_a_released_run_gets_them_from_its_matches(stored):
    detector = load_detector(stored.parent, device="cpu")
    assert list(detector.task.thresholds) == list(detector.task.classes)


@pytest.mark.parametrize(("rule", "floor"), [("found", 0), ("lowest", -3)])
def test_a_model_gets_the_floor_in_detection_that_it_got_in_training(rule, floor, site, bench):
    for k, name in enumerate("ab"):
        np.save(f"site/{name}.npy", np.vstack([ROOM[k:], cuboid((5, 0, -3), (7, 3, -3), 300)]))
    done = bench("run", *METHOD, *FOLDER, "--name", "it", *[f"dataset.floor={rule}"][: floor != 0])
    assert ("under the floor were dropped" in done.err) == (rule == "found")
    listed(bench, RUN)
    for file in RUN / "pred.json", Path("boxes.json"):
        [scene] = json.loads(file.read_text())["scenes"].values()
        assert scene["uncertainty"]["floor"][0] == pytest.approx(floor, abs=0.02)


@pytest.mark.parametrize("setting", ["units=mm", "up=y"])
def test_a_folder_in_other_units_or_on_its_side_stops_until_that_is_given(setting, bench):
    Path("site").mkdir()
    frame, rows = Coordinates(**dict([setting.split("=")])), []
    for k, scene in enumerate(map(room, range(3))):
        np.save(f"site/s{k}.npy", frame.own_points(scene.points))
        boxes = frame.own_boxes(scene.truth.boxes)
        rows += [",".join(map(str, [f"s{k}", "thing", *box])) for box in boxes]
    Path("site/labels.csv").write_text("\n".join([HEADER, *rows]))
    assert bench("data", "folder", "--root", "site").refused(f"--set dataset.{setting}")
    assert bench("data", "folder", "--root", "site", "--set", f"dataset.{setting}").status == 0
