"""No command replaces a file, unless the same kind of output made it and nobody has edited it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench.detecting import detect_scans
from bench.errors import UserError
from tests.bench.runs import FEW, PLUGINS, RELEASED
from tests.bench.scans import room, scan_folder

DETECT = "detect", "room.npy", "--model", "run", "--min-score", 0, "--out"
COMMANDS = {
    "compare": ("compare", "run", "--out"),
    "detect": DETECT,
    "view": ("view", "run", "--out"),
    "data": ("data", "demo", "--set", "dataset.rooms=1", "--boxes"),
}
OUTPUTS = [
    *(("compare", suffix) for suffix in ("html", "md", "tex", "csv")),
    *(("detect", suffix) for suffix in ("html", "json", "csv")),
    *(("view", suffix) for suffix in ("html", "pdf")),
    *(("data", suffix) for suffix in ("json", "csv")),
]


@pytest.fixture(autouse=True)
def inputs(bench):
    shutil.copytree(RELEASED, "run")
    np.save("room.npy", room(0).thinned(8000).points)


@pytest.mark.parametrize(("command", "suffix"), OUTPUTS)
def test_only_its_own_unedited_output_is_replaced(command, suffix, bench):
    path, command = Path(f"it.{suffix}"), COMMANDS[command]
    assert bench(*command, path).status == 0
    Path("moved").mkdir()
    ours = path.rename("moved" / path).read_bytes()
    assert bench(*command, "moved" / path).status == 0
    for theirs in b"My thesis.\n", ours.replace(b"0", b"1", 1), ours + b"a note\n":
        path.write_bytes(theirs)
        assert bench(*command, path).refused(path, "Choose another name")
        assert path.read_bytes() == theirs
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("first", "second", "suffix"),
    [
        ("detect", "compare", "html"),
        ("view", "detect", "html"),
        ("data", "detect", "json"),
        ("detect", "data", "csv"),
    ],
)
def test_another_kind_of_output_is_kept(first, second, suffix, bench):
    assert bench(*COMMANDS[first], f"it.{suffix}").status == 0
    assert bench(*COMMANDS[second], f"it.{suffix}").refused("exists")


def test_a_page_or_json_is_known_without_the_cache_and_is_still_json(bench, monkeypatch):
    for cache in "one", "another":
        monkeypatch.setenv("BENCH_CACHE", cache)
        assert bench("compare", "run").status == bench(*DETECT, "boxes.json").status == 0
    assert list(json.loads(Path("boxes.json").read_text())["scenes"]) == ["room"]


def test_default_names_links_and_python_follow_the_rule(bench):
    for name in "report.html", "boxes.json":
        Path(name).write_text("mine")
    Path("link.json").symlink_to("run/pred.json")
    assert bench("compare", "run").refused("report.html")
    assert bench(*DETECT[:-1]).refused("boxes.json")
    assert bench(*DETECT, "link.json").refused("link.json")
    with pytest.raises(UserError, match="exists"):
        detect_scans(["room.npy"], "run").write("run/gt.json")


def test_an_export_spares_the_datasets_own_files_even_if_it_made_them(bench):
    _, *data = scan_folder("mine")
    assert bench("data", *data, "--boxes", "gt.json").status == 0
    for target in "mine/labels.csv", "mine/s0.npy":
        assert bench("data", *data, "--split", "val", "--boxes", target).refused(target)
    Path("mine/labels.csv").unlink()
    labels = Path("gt.json").rename("mine/gt.json").read_bytes()
    assert bench("data", *data, "--split", "val", "--boxes", "mine/gt.json").refused("is an input")
    assert Path("mine/gt.json").read_bytes() == labels


def test_a_run_does_not_start_among_other_files(bench):
    (folder := Path("runs/demo/it/seed0")).mkdir(parents=True)
    (folder / "config.yaml").write_text("mine")
    done = bench("run", "--method", f"{PLUGINS}:Constant", *FEW, "--name", "it")
    assert done.refused("files that are no run's")
    (folder / "config.yaml").rename(folder / "train.log")
    assert bench("run", "--method", f"{PLUGINS}:Constant", *FEW, "--name", "it").status == 0
    assert (folder / "train.log").read_text() == "mine"


def test_a_study_is_repeated_unless_its_text_has_been_edited(bench):
    study = "study", "box-ceiling", *FEW
    assert bench(*study).status == bench(*study).status == 0
    [text] = Path("runs").rglob("study.md")
    with Image.open(text.with_name("figure.png")) as figure:
        figure.verify()
    text.write_text(text.read_text() + "My conclusions.")
    assert bench(*study).refused("study.md exists")


def test_kept_scores_do_not_replace_the_predictions_that_lie_there(bench):
    (folder := Path("runs/demo_frames/it/seed0")).mkdir(parents=True)
    pred = shutil.copy("run/pred.json", folder)
    done = bench("score", "--pred", pred, "--gt", "run/gt.json", "--out", "runs", "--name", "it")
    assert done.refused("other files")


@pytest.mark.slow
def test_a_grid_writes_its_page_beside_one_that_is_not_its_own(bench):
    (page := Path("runs/demo/report.html")).parent.mkdir(parents=True)
    page.write_text("mine")
    done = bench("run", "--method", f"{PLUGINS}:Constant", *FEW, "--seed", "0,1")
    assert ("runs/demo/report-2.html" in done.out, page.read_text()) == (True, "mine")
