"""Continued runs, the best weights, sharing a model, and TensorBoard."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from bench.engine import tensorboard
from bench.results.result import Result, global_steps
from bench.trained import load_detector
from tests.bench.cubes import cubes
from tests.bench.runs import PLUGINS, TWO_STAGE, folder, results

WALKER = f"{PLUGINS.with_name('ablation_plugins.py')}:Walker"
RUN = folder("it", "Cubes")


@pytest.fixture
def given(bench):
    return "--method", WALKER, "--data", *cubes(), "--device", "cpu"


def steps_of(run):
    return round(load_detector(run, WALKER).steps.item())


def test_continued_seeds_train_only_the_further_steps_and_are_one_row(bench, given):
    for seed in 0, 1:
        bench("run", *given, "--seed", seed)
        run = folder("Walker-small", "Cubes", seed)
        assert bench("run", *given, "--continue", run, "--epochs", 7).status == 0
    [longer] = Path("runs/Cubes").glob("Walker-small-*/seed1")
    assert (steps_of(run), steps_of(longer)) == (4, 7)
    again = bench("run", *given, "--continue", run.parent, "--seed", 1, "--epochs", 7)
    assert "This run is finished" in again.err
    bench("compare", "runs", "--out", "table.csv")
    with Path("table.csv").open() as file:
        rows = {row["method"]: row["seeds"] for row in csv.DictReader(file)}
    assert rows == {"Walker-small": "2", "Walker-small epochs=7 (continued)": "2"}


def test_a_continued_run_carries_the_steps_log_and_cost_of_each_stage(bench, monkeypatch):
    bench(*TWO_STAGE, "--epochs", 1, "--name", "it")
    command = *TWO_STAGE[:3], "--continue", folder("it"), "--epochs", 3, "--name", "on"
    with monkeypatch.context() as patch:
        patch.setenv("FAIL_AT_STEP", "6")
        with pytest.raises(OSError, match="went away"):
            bench("run", *command[1:], "--checkpoint-seconds", 0)
    assert bench(*command).status == 0
    short, long = (Result.read(folder(name)).training_log() for name in ("it", "on"))
    assert long[: len(short)] == short
    assert (steps := list(global_steps(long))) == sorted(steps)
    for stage, cost in results("on")["stages"].items():
        assert cost["steps"] == 3 * results("it")["stages"][stage]["steps"]
        assert cost["seconds"] > results("it")["stages"][stage]["seconds"]


def test_only_the_same_training_is_continued_and_only_to_more_steps(bench, given):
    bench("run", *given, "--name", "it", "--keep-best")
    command = "run", *given, "--continue", RUN
    assert bench(*command).refused("has done 4 steps", "--epochs")
    assert bench(*command, "--init", RUN).refused("Keep one")
    for change in "model.cell=2", "seed=1", "model.learning.batch_size=2":
        assert bench(*command, "--epochs", 9, change).refused(change.partition("=")[0], "--init")
    assert bench("run", *given, "--continue", RUN / "best", "--epochs", 9).refused("not its last")
    assert bench("run", "--continue", "nowhere").refused("results.json")
    assert [each.name for each in Path("runs/Cubes").iterdir()] == ["it"]


def test_the_best_weights_are_a_run_that_says_where_they_were_chosen(bench, given):
    bench("run", *given, "--name", "it", "--keep-best")
    assert (steps_of(RUN), steps_of(RUN / "best")) == (4, 2)
    assert [Result.read(each).content.box["mAP25"] for each in (RUN, RUN / "best")] == [0, 1]
    assert "it (weights chosen on val)" in bench("compare", "runs").out
    # Its three files are all that is shared.
    Path("shared").mkdir()
    for name in "model.safetensors", "config.yaml", "task.json":
        shutil.copy(RUN / "best" / name, "shared")
    done = bench("eval", "shared", *given, "--split", "train")
    assert "(weights chosen on val)" in done.out
    assert load_detector("shared", WALKER).task.thresholds["cube"] == 0.4
    assert bench("run", *given, "--init", "shared", "--name", "on").status == 0
    assert steps_of(folder("on", "Cubes")) == 6


def test_the_best_weights_outlive_an_interruption(bench, given):
    command = "run", *given, "--name", "it", "--keep-best"
    bench(*command)
    shutil.rmtree(RUN / "best")
    (RUN / "results.json").unlink()
    assert "Training" not in bench(*command).err
    assert json.loads((RUN / "best/results.json").read_text())["selection"]["step"] == 2


def test_tensorboard_gets_each_row_once(bench, given):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    for _ in range(2):
        assert bench("run", *given, "--name", "it", "--tensorboard").status == 0
        read = events.EventAccumulator(str(RUN / "tensorboard")).Reload()
        scores = [(each.step, each.value) for each in read.Scalars("only/val_mAP25")]
        assert scores == [(1, 0), (2, 1), (3, 0), (4, 0)]
        assert [each.step for each in read.Scalars("box/mAP25")] == [4]


def test_a_missing_tensorboard_is_reported_before_training(bench, given, monkeypatch):
    monkeypatch.setattr(tensorboard, "find_spec", lambda name: None)
    assert bench("run", *given, "--tensorboard").refused("pip install tensorboard")
    assert not Path("runs").exists()
