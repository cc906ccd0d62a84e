import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bench.engine.batches import Batches
from bench.errors import UserError
from tests.bench.cubes import cubes, side_of

PLUGINS = Path(__file__).with_name("plugins.py")
FEW = "--data", "demo", "--set", "dataset.rooms=3"


def test_another_or_an_edited_dataset_file_is_never_served_from_the_cache(bench):
    assert side_of(bench("data", *cubes(side=1), "--json")) == 1
    assert side_of(bench("data", *cubes("other.py", side=3), "--json")) == 3
    assert side_of(bench("data", *cubes(side=2.5), "--json")) == 2.5
    assert "Classes: a, b, c, cube" in bench("list", "cubes.py:Cubes").out


@pytest.mark.slow
def test_a_dataset_in_a_file_is_parsed_in_several_processes(bench):
    assert bench("data", *cubes(count=40), "--json").json["val"]["classes"]["cube"]["objects"] == 40


def test_map_coordinates_are_taken_off_and_put_back(bench):
    bench("run", "--method", f"{PLUGINS}:Constant", "--data", *cubes(offset=5_400_000.0))
    run = Path("runs/Cubes/Constant-default/seed0")
    assert json.loads((run / "results.json").read_text())["box"]["mAP25"] == 1
    for name in "gt.json", "pred.json":
        assert json.loads((run / name).read_text())["scenes"]["0"]["boxes"][0][:2] == [5.4e6] * 2
    with np.load(run / "scenes.npz") as stored:
        expected = np.eye(3) / 100 + [5.4e6, 5.4e6, 0.5]
        np.testing.assert_allclose(stored["0/points"] + stored["0/origin"], expected, 0, 1e-6)


def test_a_finished_run_is_not_passed_off_as_that_of_other_code(bench):
    shutil.copy(PLUGINS, "mine.py")
    shutil.copy(PLUGINS, "variant.py")
    assert bench("run", "--method", "mine.py:Constant", *FEW).status == 0
    assert "finished" in bench("run", "--method", "mine.py:Constant", *FEW).err
    assert bench("run", "--method", "variant.py:Constant", *FEW).refused("other code")
    Path("mine.py").write_text(PLUGINS.read_text().replace("0.5", "0.75"))
    assert bench("run", "--method", "mine.py:Constant", *FEW).refused("other code")


def test_mending_a_method_keeps_its_training_unless_its_layers_change(bench):
    def run(old, new):
        Path("mine.py").write_text(PLUGINS.read_text().replace(old, new))
        return bench("run", "--method", "mine.py:TwoStage", *FEW, "--set", "train.validations=0")

    assert run("self(each).mean().item()", "float('nan')").refused("invalid detections", "diverged")
    assert run("8", "16").refused("checkpoint.pt does not fit")
    mended = run("", "")
    assert (mended.status, "Training" in mended.err) == (0, False)
    assert "has changed" in mended.err


@pytest.mark.slow
def test_an_error_in_a_loaders_worker_is_one_message(bench, monkeypatch):
    def fail(*_):
        raise UserError("The cache is gone.")

    monkeypatch.setattr(Batches, "scenes", fail)
    done = bench("run", "--method", f"{PLUGINS}:TwoStage", *FEW, "--workers", 1)
    assert done.refused("Error: The cache is gone.")
    assert "Traceback" not in done.err
