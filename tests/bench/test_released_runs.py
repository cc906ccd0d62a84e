"""Runs that earlier releases stored. Never remake these files: add a folder for each release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bench.config import configure
from bench.geometry.iou import box_iou

RELEASED = sorted(Path(__file__).parents[1].glob("released/*/*/"))
EACH = pytest.mark.parametrize(
    "stored", RELEASED, ids=lambda path: f"{path.parent.name} {path.name}"
)


def detections(folder):
    [scene] = json.loads((folder / "pred.json").read_text())["scenes"].values()
    return np.array(scene["boxes"]), np.array(scene["scores"])


@EACH
def test_it_loads_detects_as_it_did_and_compares(bench, stored):
    run = Path(shutil.copytree(stored, "run"))
    again = bench("eval", run, "--json").json
    assert again["overrides"] == json.loads((run / "results.json").read_text())["overrides"]
    (boxes, scores), (new_boxes, new_scores) = map(detections, (run, run / "evals/demo_frames-val"))
    assert box_iou(boxes, new_boxes)[scores.argmax()].max() > 0.9
    assert new_scores.max() == pytest.approx(scores.max(), abs=0.02)
    assert again["name"] in bench("compare", run, "--out", "page.html").out


@EACH
def test_its_config_repeats_its_settings_but_it_is_no_seed_of_a_changed_preset(bench, stored):
    shutil.copytree(stored, "old")
    name = json.loads(Path("old/results.json").read_text())["name"]
    done = bench("run", "--config", "old/config.yaml", "--seed", 1, "--epochs", 1, "--name", name)
    assert done.status == 0, done.err
    new = json.loads(Path(f"runs/demo_frames/{name}/seed1/results.json").read_text())
    assert new["parameters"] == json.loads(Path("old/results.json").read_text())["parameters"]
    assert bench("compare", "old", "runs").refused("differ in their preset version")


@EACH
def test_an_unfinished_one_goes_on_with_the_command_that_the_refusal_gives(bench, stored):
    run = Path(shutil.copytree(stored, f"runs/demo_frames/{stored.name}/seed0"))
    (run / "results.json").unlink()
    today = "--method", stored.name, "--data", "demo_frames", "--preset", "quick", "dataset.rooms=1"
    options = bench("run", *today, "--name", stored.name).err.rpartition("give ")[2].strip(".\n")
    done = bench("run", *options.split())
    assert (done.status, "Training" in done.err) == (0, False)
    assert (run / "model.safetensors").read_bytes() == (stored / "model.safetensors").read_bytes()


def test_a_file_with_some_settings_takes_the_rest_from_the_preset(tmp_path):
    (file := tmp_path / "some.yaml").write_text("model.color_dropout: 0.5\n")
    assert configure("tangent_frcnn", "demo", "quick", file=file).overrides == {
        "model.color_dropout": 0.5
    }
