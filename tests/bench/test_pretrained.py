import json
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from bench.config import configure
from bench.data import open_splits
from bench.datasets.synthetic import Synthetic
from bench.store.run_folder import RunFolder
from bench.trained import load_detector
from perf.pretrained import scores

BUNDLED = RunFolder.finished("pretrained")
DATA = Synthetic(Path(), Synthetic.defaults)


def test_it_is_small_has_seen_only_generated_rooms_and_has_quick_s_layers():
    assert sum(path.stat().st_size for path in BUNDLED.path.iterdir()) < 10_000_000
    data = BUNDLED.read_training_data()
    assert list(data.seen()) == ["synthetic"]
    config = configure("tr3d", "synthetic", "quick")
    quick = config.method.cls(config.settings.model, data.task)
    assert not any(quick.load_state_dict(BUNDLED.read_weights()))


def test_detect_needs_no_model_and_gives_turned_boxes_in_a_turned_room(bench):
    room = DATA.read("test_0001").turned(0.6)
    np.save("room.npy", np.column_stack([room.points, room.colors]))
    assert bench("detect", "room.npy").status == 0
    found = json.loads(Path("boxes.json").read_text())["scenes"]["room"]
    assert len(found["boxes"]) > len(room.truth) / 2
    np.testing.assert_allclose(np.array(found["boxes"])[:, 6], 0.6, atol=0.05)
    bench("detect", "room.npy", "--no-square", "--min-score", 0)
    assert {
        box[6] for box in json.loads(Path("boxes.json").read_text())["scenes"]["room"]["boxes"]
    } == {0}


def test_the_sample_opens_its_page(bench, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    assert "chair" in bench("detect", "--sample").out
    assert opened == [Path("sample.html").resolve().as_uri()]
    assert bench("detect").refused("--sample")
    assert bench("detect", "--sample", "room.npy").refused("either")


def test_init_starts_from_it_with_other_classes(bench):
    few = "--data", "demo", "--epochs", 1, "dataset.rooms=2", "model.schedule.learning_rate=0"
    done = bench("run", "--init", "pretrained", "--name", "it", *few)
    assert "2 of" in done.err
    weights = safetensors.torch.load_file("runs/demo/it/seed0/model.safetensors")
    assert torch.equal(weights["head.boxes.weight"], BUNDLED.read_weights()["head.boxes.weight"])
    assert len(weights["head.classes.bias"]) == 6
    Path("elsewhere").mkdir()
    with chdir("elsewhere"):
        again = bench("run", "--init", "pretrained", "--name", "it", "--out", "../runs", *few)
    assert "finished" in again.err


def test_it_is_the_default_whatever_lies_in_the_working_folder_or_the_config_file(bench):
    Path("pretrained").mkdir()
    Path("pretrained/config.yaml").write_text("train.init: pretrained\nmodel.color_dropout: 0.5")
    assert RunFolder.finished("pretrained").is_bundled
    presets = (
        configure(None, "demo", each, file="pretrained/config.yaml").preset
        for each in (None, "tuned")
    )
    assert list(presets) == ["quick", "tuned"]


def test_fine_tuning_is_gentle_unless_told_otherwise():
    def rate(settings):
        return configure("tr3d", "demo", "quick", settings).settings.model.schedule.learning_rate

    init = {"train.init": "pretrained"}
    assert (rate({}), rate(init)) == (3e-3, 2e-4)
    assert rate(init | {"model.schedule.learning_rate": 0.5}) == 0.5


def test_eval_writes_outside_the_package(bench):
    before = sorted(BUNDLED.path.iterdir())
    assert (
        bench("eval", "pretrained", "--set", "dataset.rooms=8", "--json").json["box"]["mAP25"] > 0.6
    )
    assert Path("runs/pretrained/evals/synthetic-val/results.json").is_file()
    assert sorted(BUNDLED.path.iterdir()) == before


def test_it_works_on_real_scans_at_any_heading_and_without_colour(real_data):
    scans = [
        scan for split in open_splits("scannet", real_data / "scannet_votenet") for scan in split
    ]
    detector, rng = load_detector("pretrained", device="cpu"), np.random.default_rng(0)
    plain = scores(detector, scans)
    assert (plain["mAP25"] >= 0.55, plain["mAP50"] >= 0.35) == (True, True)
    turned = [scan.turned(rng.uniform(0, 7)) for scan in scans]
    assert scores(detector, turned)["mAP25"] >= plain["mAP25"] - 0.03
    grey = [replace(scan, colors=None) for scan in scans]
    assert scores(detector, grey)["mAP25"] >= plain["mAP25"] - 0.05
