"""Runs that earlier releases stored. Never remake these files: add a folder for each release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bench import registry
from bench.config import configure

RELEASED = Path(__file__).parents[1] / "released"
FINISHED = sorted(path.parent for path in RELEASED.glob("*/*/results.json"))
EACH = pytest.mark.parametrize(
    "stored", FINISHED, ids=lambda path: f"{path.parent.name} {path.name}"
)


def results(run):
    return json.loads(Path(run, "results.json").read_text())


def detections(file):
    """A row of box, score and class for each detection."""
    [scene] = json.loads(file.read_text())["scenes"].values()
    classes = [sum(str(label).encode()) for label in scene["labels"]]
    return np.column_stack([scene["boxes"], scene["scores"], classes])


def assert_same_detections(expected_file, file, tolerance=1e-3):
    """Another processor rounds differently, which can tip a few boxes over a threshold."""
    expected, found = detections(expected_file), detections(file)
    twins = np.abs(expected[:, None] - found).max(2) < tolerance
    assert twins.any(1).mean() >= 0.9
    assert twins.any(0).mean() >= 0.9


@EACH
def test_it_loads_detects_as_it_did_and_compares(bench, stored):
    run = Path(shutil.copytree(stored, "run"))
    again = bench("eval", run, "--device", "cpu", "--json").json
    assert again["overrides"] == results(run)["overrides"]
    assert_same_detections(run / "pred.json", run / "evals/demo_frames-val/pred.json")
    assert again["name"] in bench("compare", run, "--out", "page.html").out


def test_the_runs_of_all_releases_compare_with_each_other(bench):
    runs = [shutil.copytree(each, f"{each.parent.name}/{each.name}") for each in FINISHED]
    table = bench("compare", *runs, "--out", "table.csv")
    assert table.status == 0, table.err
    assert all(results(run)["name"] in Path("table.csv").read_text() for run in runs)


@EACH
def test_its_config_repeats_its_settings_but_it_is_no_seed_of_a_changed_preset(bench, stored):
    old = results(shutil.copytree(stored, "old"))
    name, versions = old["name"], registry.load("method", old["method"]).cls.preset_versions
    done = bench("run", "--config", "old/config.yaml", "--seed", 1, "--epochs", 1, "--name", name)
    assert done.status == 0, done.err
    assert results(f"runs/demo_frames/{name}/seed1")["parameters"] == old["parameters"]
    changed = versions.get(old["preset"], 1) != old.get("preset_version", 1)
    difference = "preset version" if changed else "overrides"
    assert bench("compare", "old", "runs").refused(f"differ in their {difference}")


@EACH
def test_an_unscored_one_goes_on_with_the_command_that_the_refusal_gives(bench, stored):
    run = Path(shutil.copytree(stored, f"runs/demo_frames/{stored.name}/seed0"))
    old = results(run)
    (run / "results.json").unlink()
    today = "--method", old["method"], "--preset", old["preset"], "--data", "demo_frames"
    refusal = bench("run", *today, "dataset.rooms=1", "--name", stored.name).err
    done = bench("run", *refusal.rpartition("give ")[2].strip(".\n").split())
    assert (done.status, "Training" in done.err) == (0, False)
    assert (run / "model.safetensors").read_bytes() == (stored / "model.safetensors").read_bytes()


def test_an_unfinished_one_from_the_bundled_model_ends_as_it_did_in_its_release(bench):
    run = Path(shutil.copytree(RELEASED / "0.2.0/unfinished", "runs/demo_frames/it/seed0"))
    done = bench("run", "--config", run / "config.yaml", "--name", "it", "--device", "cpu")
    assert (done.status, "Resuming at step 960" in done.err) == (0, True), done.err
    assert results(run)["stages"]["network"]["steps"] == 1000
    assert_same_detections(RELEASED / "0.2.0/unfinished_pred.json", run / "pred.json")
    other = shutil.copytree(RELEASED / "0.2.0/tr3d-quick", "other")
    assert "tr3d-quick" in bench("compare", run, other, "--out", "page.html").out


@pytest.mark.parametrize("method", ["tr3d", "votenet"])
def test_a_copy_of_a_released_config_takes_nothing_from_todays_recipe(method, tmp_path):
    own = RELEASED / f"0.2.0/{method}-paper/config.yaml"
    copied = configure(file=shutil.copy(own, tmp_path)).settings
    assert copied == configure(file=own).settings
    assert (copied.augment.normal_shift, copied.augment.turn_empty) == (False, True)


def test_a_file_with_some_settings_takes_the_rest_from_the_preset(tmp_path):
    (file := tmp_path / "some.yaml").write_text("model.color_dropout: 0.5\n")
    assert configure("tangent_frcnn", "demo", "quick", file=file).overrides == {
        "model.color_dropout": 0.5
    }
