"""Test-time settings, `--vary`, and the names of their rows."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from bench.config import configure, variations
from bench.detecting import detect_scans
from bench.devices import launch
from bench.errors import UserError
from bench.reports.row_names import row_names
from bench.results.content import Results
from bench.trained import load_detector
from tests.bench.cubes import cubes
from tests.bench.runs import PLUGINS, RELEASED, folder

WALKER = f"{PLUGINS.with_name('ablation_plugins.py')}:Walker"
OLD = RELEASED.parents[1] / "0.2.0"


@pytest.fixture
def given(bench):
    """The options of every command on the plugin's runs."""
    return "--method", WALKER, "--data", *cubes(), "--device", "cpu"


def rows(bench, *arguments):
    done = bench("compare", *arguments, "--out", "table.csv")
    assert done.status == 0, done.err
    with Path("table.csv").open() as file:
        return {row["method"]: int(row["seeds"]) for row in csv.DictReader(file)}


def test_rescored_seeds_are_one_row_beside_the_run_and_bring_their_thresholds(bench, given):
    for seed in 0, 1:
        bench("run", *given, "--epochs", 2, "--name", "it", "--seed", seed)
    run, half = folder("it", "Cubes"), {"model.gain": 0.5}
    stored = {file: file.read_bytes() for file in run.iterdir()}
    assert load_detector(run, WALKER, settings=half).task.thresholds["cube"] == 0.4
    for seed in 0, 1:
        done = bench("eval", folder("it", "Cubes", seed), *given, "--set=model.gain=.5", "--json")
        assert (done.json["edited"], "model.gain" in done.err) == (half, False)
    bench("eval", run, *given)
    assert load_detector(run, WALKER, settings=half).task.thresholds["cube"] == 0.2
    assert load_detector(run, WALKER).task.thresholds["cube"] == 0.4
    assert {file: file.read_bytes() for file in stored} == stored
    assert rows(bench, "runs") == rows(bench, "runs", run / "evals") == {"it": 2, "it gain=0.5": 2}
    assert "comparison with it gain=0.5" in bench("compare", "runs", "--baseline=it gain=0.5").out


def test_a_plugin_that_declares_nothing_is_refused_what_needs_a_training(bench, given):
    bench("run", *given, "--name", "it")
    run = folder("it", "Cubes")
    command = "eval", run, *given, "--set"
    for change, reason in {
        "model.widths=[3]": "changes the model's layers",
        "model.loss_weight=2": "acts only in training",
        "model.learning.epochs=9": "acts only in training",
        "augment.enabled=false": "acts only in training",
        "model.anchor=2": "changes what the weights mean",
        "model.cell=2": "changes the training loss",
    }.items():
        assert bench(*command, change).refused(f"{change.partition('=')[0]} {reason}")
    assert not (run / "evals").exists()
    assert "may act only in training" in bench(*command, "model.unread=1").err


@pytest.mark.parametrize(
    ("run", "free", "refused", "reason"),
    [
        ("tr3d-quick", "head.nms_iou", "backbone.voxel_size=0.3", "weights mean"),
        ("tr3d-quick", "head.min_score", "points=5000", "does nothing"),
        ("votenet-quick", "proposals.nms_iou", "proposals.class_weight=3", "only in training"),
        ("tangent_frcnn-quick", "rpn.nms_iou", "classifier.hidden_width=9", "layers"),
        ("dbscan_epn-quick", "instances.merge_radius", "instances.offset_from=cluster", "mean"),
    ],
)
def test_each_method_takes_its_test_time_settings_alone(run, free, refused, reason):
    detector = load_detector(OLD / run, device="cpu", settings={f"model.{free}": "0.45"})
    group, name = free.split(".")
    assert getattr(getattr(detector.config, group), name) == 0.45
    key, value = f"model.{refused}".split("=")
    with pytest.raises(UserError, match=f"{key} .*{reason}"):
        load_detector(OLD / run, device="cpu", settings={key: value})


def test_a_released_run_of_a_changed_preset_records_its_changes(bench):
    run = shutil.copytree(OLD / "tangent_frcnn-quick", "old")
    done = bench("eval", run, "--set", "model.rpn.proposals=1", "--json")
    assert done.json["edited"] == {"model.rpn.proposals": 1}
    assert sorted(rows(bench, run))[1].endswith(" proposals=1")


def test_detect_takes_test_time_settings(bench):
    command = "detect", "--sample", "--min-score", 0, "--out", "boxes.json", "--set"
    assert "chooses them anew" in bench(*command, "model.head.min_score=1").err
    [scene] = json.loads(Path("boxes.json").read_text())["scenes"].values()
    assert scene["boxes"] == []
    assert bench(*command, "dataset.rooms=1").refused("dataset.rooms")
    with pytest.raises(UserError, match="load_detector"):
        detect_scans("boxes.json", load_detector("pretrained"), settings={"model.views": 2})


def test_values_may_hold_commas_and_brackets():
    assert variations(["a=[[1, 2],[3]], [4]", "b='x,y',none"]) == {
        "a": [[["1", "2"], ["3"]], ["4"]],
        "b": ["x,y", "none"],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--vary", "model.gain=1,x"), "model.gain cannot be 'x'"),
        (("--vary", "model.gain"), "KEY=A,B"),
        (("--vary", "model.widths=[1,2"), "KEY=A,B"),
        (("--vary", "model.gain=1", "--vary", "model.gain=2"), "twice"),
        (("--vary", "train.epochs=1,2", "--epochs", 1), "both varied"),
        (("--vary", "model.gain=1,2", "--name", "it"), "--name"),
        (("--vary", "train.validations=1,0", "--keep-best"), "train.validations"),
    ],
)
def test_a_mistake_in_any_variant_stops_the_grid_before_it_trains(options, message, bench, given):
    assert bench("run", *given, *options).refused(message)
    assert not Path("runs").exists()


def test_a_grid_trains_each_variant_once_and_names_it(bench, given, monkeypatch):
    monkeypatch.setattr(launch, "status_of", lambda arguments: bench(*arguments).status)
    varied = "--vary", "model.widths=[1,2],[2]", "--vary", "model.gain=0.5,.50"
    command = "run", *given, *varied, "--seed", "0,1", "--epochs", 1
    assert bench(*command).status == 0
    assert rows(bench, "runs") == {"Walker-small widths=[1,2]": 2, "Walker-small widths=[2]": 2}
    written = {file: file.stat().st_mtime_ns for file in Path("runs").rglob("*.safetensors")}
    assert bench(*command).status == 0
    assert {file: file.stat().st_mtime_ns for file in written} == written


def row(overrides, edited=None, name=None):
    default = configure("tangent_frcnn", "demo", "quick", overrides).default_name
    old = json.loads((OLD / "tangent_frcnn-quick/results.json").read_text())
    own = {"name": name or default, "overrides": overrides | (edited or {}), "edited": edited or {}}
    return Results(
        **{key: old[key] for key in ("method", "preset", "seed", "protocol", "box")} | own
    )


def test_rows_are_named_by_what_differs_and_never_alike():
    rpn, second = {"model.rpn.nms_iou": 0.3}, {"model.classifier.nms_iou": 0.3}
    plain = {"augment.enabled": False}
    runs = row({}), row(rpn), row({}, rpn), row(second | plain), row(plain, name="mine")
    assert [name.removeprefix("tangent_frcnn-") for name in row_names(runs).values()] == [
        "quick",
        "quick rpn.nms_iou=0.3",
        "quick rpn.nms_iou=0.3 at test time",
        "quick classifier.nms_iou=0.3 augment.enabled=false",
        "mine",
    ]
    taken = row(rpn), row({}, name="tangent_frcnn-quick nms_iou=0.3")
    assert list(row_names(taken).values()) == [each.name for each in taken]


def test_the_flops_of_attention_on_learnt_queries_are_counted(bench, given):
    bench("run", *given, "--method", WALKER.replace("Walker", "Querying"), "--name", "it")
    projections, products = 4 * (2 * 4 * 8 * 8), 2 * (2 * 4 * 4 * 8)
    results = json.loads((folder("it", "Cubes") / "results.json").read_text())
    assert results["flops"] == projections + products


def test_a_released_runs_rows_claim_none_of_todays_values(bench):
    run = shutil.copytree(OLD / "tr3d-paper", "old")
    bench("eval", run, "--set", "model.head.nms_iou=0.3")
    first, second = sorted(rows(bench, run))
    assert (second.removeprefix(first), "slips" in first) == (" nms_iou=0.3", False)


def test_a_rescoring_with_edited_code_is_not_credited_to_its_setting(bench, given):
    plugin = Path(shutil.copy(WALKER.rpartition(":")[0], "mine.py"))
    options = *given, "--method", "mine.py:Walker"
    bench("run", *options, "--name", "it")
    plugin.write_text(plugin.read_text().replace("0.8 *", "0.7 *"))
    bench("eval", folder("it", "Cubes"), *options, "--set", "model.gain=0.5")
    assert rows(bench, "runs") == {"it": 1}
    assert "code has changed" in bench("compare", "runs").err


def test_a_shared_models_evaluations_are_found(bench, given):
    bench("run", *given, "--name", "it")
    Path("shared").mkdir()
    for name in "config.yaml", "task.json", "model.safetensors":
        shutil.copy(folder("it", "Cubes") / name, "shared")
    bench("eval", "shared", *given, "--set", "model.gain=0.5")
    assert [name.endswith("gain=0.5") for name in rows(bench, "shared")] == [True]


def test_a_run_from_chosen_weights_says_so_and_a_plugins_rate_may_change(bench, given):
    bench("run", *given, "--keep-best", "--name", "it")
    run = folder("it", "Cubes")
    bench("run", *given, "--init", run / "best", "--name", "tuned")
    slower = "--epochs", 9, "--set", "model.learning.learning_rate=0.1", "--name", "more"
    assert bench("run", *given, "--continue", run, *slower).status == 0
    assert "tuned (from weights chosen on val)" in rows(bench, "runs")
    assert "more (continued)" in rows(bench, "runs")
