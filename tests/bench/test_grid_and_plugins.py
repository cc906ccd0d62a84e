import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.datasets.demo import Demo

ROOT = Path(__file__).parents[2]
PLUGINS = Path(__file__).with_name("plugins.py")
FEW = "--data", "demo", "--set", "dataset.rooms=3"


@pytest.mark.slow
def test_a_grid_goes_past_a_failure_skips_what_is_finished_and_compares(bench):
    methods = f"{PLUGINS}:WrongLabel,{PLUGINS}:Constant"
    done = bench("run", "--method", methods, *FEW, "--seed", "0, 1")
    assert done.status == 1
    assert "these runs failed: runs/demo/WrongLabel-default-" in done.err
    assert re.search(r"Constant-default +2 ", done.out)
    assert Path("runs/demo/report.html").exists()
    before = {path: path.stat().st_mtime_ns for path in Path("runs").rglob("results.json")}
    assert bench("run", "--method", f"{PLUGINS}:Constant", *FEW, "--seed", "0,1").status == 0
    assert {path: path.stat().st_mtime_ns for path in before} == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--method", "dbscan_epn,tangent", *FEW), "Unknown method 'tangent'"),
        (("--method", "dbscan_epn", *FEW, "--seed", "0,x"), "seed cannot be 'x'"),
        (("--method", "dbscan_epn", *FEW, "--preset", "paper,quick", "--name", "a"), "--name"),
        (("--method", "dbscan_epn,tangent_frcnn", *FEW, "model.passes=2"), "model.passes"),
        (("--method", "dbscan_epn", "--data", "s3dis", "--seed", "0,1"), "Found no s3dis data"),
    ],
)
def test_a_mistake_stops_a_grid_before_its_first_run(options, message, bench):
    assert bench("run", *options).refused(message)
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", ["My Net", "../up", "9lives", "demo", "taken"])
def test_a_new_plugin_needs_a_free_and_plain_name(name, bench):
    Path("taken").mkdir()
    assert bench("plugin", "new", name).refused(name)
    assert list(Path().rglob("*")) == [Path("taken")]


@pytest.mark.slow
def test_a_generated_plugin_installs_trains_and_is_compared(bench, tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run(
            [sys.executable, "-m", *arguments], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    bench("plugin", "new", "my_net")
    python("pip", "install", "--no-deps", "--target", "site", "./my_net")
    assert re.search(r"method +my_net +scanbench-my-net", python("bench", "list"))
    assert "1 passed" in python("pytest", "my_net")
    python("bench", "run", "--method", "my_net", *FEW, "--name", "mine")
    assert "mine " in bench("compare", "runs").out


def test_the_examples_are_short_and_learn_together(bench):
    method, dataset = ROOT / "examples/voxel_detector.py", ROOT / "examples/npz_dataset.py"
    assert max(len(path.read_text().splitlines()) for path in (method, dataset)) < 60
    room = Demo(Path(), Demo.defaults).read("train_0000")
    kept = np.isin(room.truth.labels, [3, 5])
    for split in "train", "val":
        Path(split).mkdir()
        labels = (room.truth.labels[kept] == 5).astype(int)
        np.savez(
            f"{split}/a.npz",
            points=room.points,
            colors=room.colors * 255,
            boxes=room.truth.boxes[kept],
            labels=labels,
        )
    options = "--method", f"{method}:VoxelDetector", "--data", f"{dataset}:NpzRooms", "--root", "."
    done = bench("run", *options, "--epochs", 120, "augment.enabled=false")
    assert float(re.search(r"mean +(\S+)", done.out)[1]) > 0.6
    assert "keeps the contract" in bench("plugin", "check", options[1]).out
