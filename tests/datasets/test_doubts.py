"""Data is questioned before any training."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.demo import Demo
from bench.errors import UserError
from bench.files import cache_folder
from tests.bench.runs import BENCH, FEW, PLAIN, start
from tests.bench.scans import scan_folder
from tests.damage import versions
from tests.datasets.trees import s3dis_room

POINTS = np.column_stack([np.eye(3), np.full((3, 3), 128)])


def with_boxes(change):
    def changed(scene):
        boxes = scene.truth.boxes.copy()
        change(boxes)
        return replace(scene, truth=replace(scene.truth, boxes=boxes))

    return changed


def flatten(boxes):
    boxes[0, 4] = 0


def sink(boxes):
    boxes[:, 2] -= boxes[:, 5] / 2


def shrink(boxes):
    boxes[:, 2] += boxes[:, 5] / 2
    boxes[:, 3:6] = 0.12


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (flatten, "have a side of 0"),
        (sink, "half under the floor"),
        (shrink, "smaller than the model's cells"),
    ],
)
def test_labels_that_cannot_score_are_named_first(change, phrase, bench):
    run = "run", "--method", "tr3d", "--preset", "quick", "--epochs", 1, "train.validations=0"
    said = bench(*run, *scan_folder("odd", change=with_boxes(change))).err
    assert phrase in said.partition("Training:")[0]
    assert phrase not in bench(*run, *scan_folder("sound"), "--name", "sound").err


def test_bench_data_has_the_doubts_among_its_notes(bench):
    _, *data = scan_folder("odd", change=with_boxes(sink))
    assert "half under the floor" in bench("data", *data, "--json").json["train"]["notes"][-1]


@pytest.mark.parametrize("data", ["scannet_votenet", "sunrgbd_votenet", "s3dis_raw"])
def test_real_labels_raise_no_doubt(data, bench, real_data):
    done = bench("data", data.partition("_")[0], "--root", real_data / data)
    assert (done.status, "boxes, such as" in done.err) == (0, False)


def test_a_scan_on_both_sides_is_named_even_under_another_name(bench):
    data = scan_folder("a")
    Path("a/s1.npy").write_bytes(Path("a/s0.npy").read_bytes())
    assert "such as s0, are in training too" in bench(*PLAIN, *data).err.partition("Training:")[0]


@pytest.mark.parametrize(
    ("listed", "areas"),
    [
        (["Area_1_office_1", "Area_1_office_2"], {2, 3, 4, 5, 6}),
        (["Area_1_office_1"], {1, 2, 3, 4, 6}),
        (["Area_5_office_1"], {1, 2, 3, 4, 6}),
    ],
)
def test_area_5_trains_only_when_another_whole_area_takes_its_place(listed, areas, bench, notices):
    for area in range(1, 7):
        for office in "office_1", "office_2":
            s3dis_room(Path("root"), area, office, {"chair_1": POINTS})
    Path("root/splits").mkdir()
    Path("root/splits/val.txt").write_text("\n".join(listed))
    [train] = open_splits("s3dis", "root", "train")
    assert {int(entry.id[5]) for entry in train.entries} == areas
    assert any("in no split" in each for each in notices()) == (5 not in areas)


def test_a_listed_scans_room_does_not_train(bench):
    scan_folder("a")
    names = {"s0": "scene0001_00", "s1": "scene0001_01", "s2": "scene0002_00"}
    for old, new in names.items():
        Path(f"a/{old}.npy").rename(f"a/{new}.npy")
        for file in Path("a/labels.csv"), Path("a/splits/val.txt"):
            file.write_text(file.read_text().replace(old, new))
    train, val = ([entry.id for entry in each.entries] for each in open_splits("folder", "a"))
    assert (train, val) == (["scene0002_00"], ["scene0001_00"])
    Path("a/splits/train.txt").write_text("scene0001_01")
    said = bench(*PLAIN, "--data", "folder", "--root", "a").err
    assert "or their rooms are" in said.partition("Training:")[0]
    assert "or on their rooms" in bench("compare", "runs").out


def test_a_class_without_a_training_box_is_named_unless_the_first_weights_know_it(bench):
    data = scan_folder("a")
    Path("a/labels.csv").write_text(Path("a/labels.csv").read_text() + "s0,crate,1,1,1,1,1,1,0\n")
    notice = "no training box, and will score 0: "
    assert "," in bench(*PLAIN, *data).err.partition(notice)[2].splitlines()[0]
    assert f"{notice}crate." in bench("run", "--init", "pretrained", *data, "--epochs", 1).err


def test_a_subset_that_names_no_class_is_refused_before_training(bench, monkeypatch):
    monkeypatch.setattr(Demo, "subsets", {"seats": ["chair", "sofas"]})
    assert bench(*PLAIN, *FEW).refused("'seats'", "Did you mean 'sofa'")
    assert not Path("runs").exists()


def test_a_damaged_cache_entry_is_parsed_again_or_named(bench, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", "cache")
    scan_folder("a", change=lambda scene: scene.thinned(2000))
    expected = open_splits("folder", "a", "val")[0][0]
    [path] = Path("cache").glob("*/*.npz")
    for _ in versions(path, 30):
        with suppress(UserError):
            scene = open_splits("folder", "a", "val")[0][0]
            assert np.array_equal(scene.points, expected.points)
            assert np.array_equal(scene.truth.boxes, expected.truth.boxes)
    path.write_bytes(path.read_bytes()[:-100])
    assert np.array_equal(open_splits("folder", "a", "val")[0][0].points, expected.points)


def test_without_a_writable_home_the_cache_is_a_temporary_one(bench, monkeypatch):
    Path("file").touch()
    monkeypatch.delenv("BENCH_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "file/cache")
    assert bench(*PLAIN, *FEW).status == 0
    assert list(cache_folder().glob("demo-*/*.npz"))


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stop_while_the_cache_fills_leaves_no_process_and_no_partial_file(stop, bench, tmp_path):
    cache = tmp_path / "cache"
    process = start(*BENCH, "data", "demo", BENCH_CACHE=str(cache))
    while len(list(cache.glob("*/[!.]*.npz"))) < 4:
        assert process.poll() is None
        time.sleep(0.05)
    [own] = cache.glob("demo-*")
    (own / ".half.partial.npz").write_bytes(b"as a kill leaves it")
    os.kill(process.pid, stop)
    # The pipes close only once every worker has gone.
    _, said = process.communicate(timeout=60)
    assert "Traceback" not in said
    if stop == signal.SIGKILL:
        start(
            *BENCH, "data", "demo", "--set", "dataset.rooms=1", BENCH_CACHE=str(cache)
        ).communicate()
    assert not list(own.glob(".*.partial.*"))
