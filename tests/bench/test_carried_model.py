"""A model's settings, statistics and class names go with it into eval, detect and --init."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.config import BUNDLED, configure
from bench.engine.transfer import carried_over
from bench.files.names import places, unknown_classes
from bench.store.run_folder import RunFolder
from tests.bench.runs import FEW, PLAIN, PLUGINS, RELEASED, folder, results
from tests.bench.scans import room, scan_folder

FINE_TUNE = "run", "--init", "pretrained", "--epochs", 1, "train.validations=0", "--name", "it"


def turned(scene):
    return scene.turned(0.6)


def score(bench, run, data):
    return bench("eval", run, *data, "--json").json["box"]["mAP25"]


def test_a_short_fine_tuning_keeps_the_model_and_its_need_for_square_walls(bench):
    plain = scan_folder("plain", 6, 3, rename=lambda name: name.title().replace(" ", "_"))
    askew = scan_folder("askew", 6, 3, change=turned)
    untouched = score(bench, "pretrained", plain)
    assert untouched > 0.7
    assert score(bench, "pretrained", askew) == pytest.approx(untouched, abs=0.05)
    assert bench(*FINE_TUNE, *plain).status == 0
    assert results("it", "folder")["box"]["mAP25"] == pytest.approx(untouched, abs=0.05)
    assert score(bench, folder("it", "folder"), askew) == pytest.approx(untouched, abs=0.07)
    assert bench("detect", "askew/s0.npy", "--model", folder("it", "folder")).status == 0
    boxes = np.array(json.loads(Path("boxes.json").read_text())["scenes"]["s0"]["boxes"])
    assert len(boxes) > len(room(0).truth) / 2
    np.testing.assert_allclose(boxes[:, 6], 0.6, atol=0.05)


def test_a_model_that_learnt_unturned_boxes_in_turned_rooms_is_not_squared(bench):
    def unaligned(scene):
        boxes = turned(scene).truth.boxes * [1, 1, 1, 1, 1, 1, 0]
        return replace(turned(scene), truth=replace(scene.truth, boxes=boxes))

    for name, data in ("square", scan_folder("a")), ("askew", scan_folder("b", change=unaligned)):
        bench(*PLAIN, *data, "--name", name)
        assert RunFolder(folder(name, "folder")).read_training_data().task.square == (
            name == "square"
        )


def test_init_takes_the_runs_method_preset_and_settings_but_not_its_schedule():
    source = RELEASED.parents[1] / "0.2.0/tr3d-quick"
    config = configure(None, "demo", None, {"train.init": str(source), "model.neck.width": 16})
    model = config.settings.model
    assert (config.method.name, config.preset) == ("tr3d", "quick")
    assert (model.backbone.widths, model.neck.width, model.schedule.learning_rate) == (
        (8, 8, 8),
        16,
        3e-3,
    )
    assert (
        configure(None, "demo", "paper", {"train.init": str(source)}).settings.model.neck.width
        == 128
    )


def test_init_keeps_a_gentle_rate_and_takes_the_new_datasets_recipe(tmp_path):
    def model(source, data):
        (tmp_path / "config.yaml").write_text(source.to_yaml())
        return configure(None, data, None, {"train.init": str(tmp_path)}).settings.model

    fine_tuned = configure(None, "demo", None, {"train.init": "pretrained"})
    assert model(fine_tuned, "demo").schedule.learning_rate == 2e-4
    on_scannet = configure("tr3d", "scannet", "paper", {"model.views": 2})
    expected = configure("tr3d", "sunrgbd", "paper", {"model.views": 2}).settings.model
    assert model(on_scannet, "sunrgbd") == expected
    copy = {"train.init": str(shutil.copytree(BUNDLED, tmp_path / "copy"))}
    assert configure(None, "demo", None, copy).settings.model == fine_tuned.settings.model


@pytest.mark.parametrize(
    ("run", "layers"),
    [
        ("tr3d-quick", ["head.classes.weight"]),
        (
            "votenet-paper",
            ["proposals.classes.bias", "proposals.coder.anchors", "proposals.boxes.bias"],
        ),
        ("tangent_frcnn-quick", ["classifier.output.weight"]),
        ("dbscan_epn-quick", ["epn.outputs.0.weight"]),
    ],
)
@pytest.mark.parametrize(
    "classes", [("Table", "new", "bed"), ("table", "new", "bed", "d", "e", "f")]
)
def test_classes_of_the_same_name_keep_their_weights_and_so_does_all_else(run, layers, classes):
    source = RunFolder(RELEASED.parents[1] / "0.2.0" / run)
    config, task = configure(file=source.config), source.read_training_data().task
    detector = config.method.cls(
        config.settings.model, replace(task, classes=classes, labels=0 * task.labels)
    )
    stored, fresh, taken = (
        source.read_weights(),
        detector.state_dict(),
        carried_over(detector, config, source),
    )
    assert taken.keys() == stored.keys()
    for name in layers:
        assert torch.equal(taken[name][[0, 2]], stored[name][[5, 0]])
        assert torch.equal(taken[name][1], fresh[name][1])
        # Background, or a box's heading.
        if len(stored[name]) > 6:
            assert torch.equal(taken[name][-1], stored[name][-1])
    by_class = tuple(name.rpartition(".")[0] for name in layers)
    assert all(torch.equal(taken[n], stored[n]) for n in stored if not n.startswith(by_class))


def test_rows_whose_classes_are_not_known_start_afresh_and_never_stand_for_another(bench):
    example = f"{Path(__file__).parents[2]}/examples/voxel_detector.py:VoxelDetector"
    run = "run", "--method", example, "--epochs", 1, "train.validations=0"
    bench(*run, *scan_folder("a"), "--name", "first")
    renamed = scan_folder("b", rename=lambda name: name.replace("chair", "stool"))
    done = bench(*run, *renamed, "--init", folder("first", "folder"))
    assert "start afresh: head.weight, head.bias" in done.err


def test_a_class_that_the_model_lacks_is_named_with_its_likely_synonym(bench):
    data = scan_folder("a", rename=lambda name: name.replace("bookshelf", "bookcase"))
    done = bench("eval", "pretrained", *data, "--json")
    assert "bookcase (it has bookshelf)" in done.err
    assert done.json["unknown_classes"] == ["bookcase"]


def test_names_that_fold_alike_never_share_a_class():
    assert places(["Chair", "chair", "night_stand", "x"], ["chair", "Night stand"]) == [
        -1,
        0,
        1,
        -1,
    ]
    assert unknown_classes(["bed"], ["Bed", "crate"]) == {"crate": None}


def test_weights_config_and_task_are_a_model(bench):
    shutil.copytree(BUNDLED, "shared", ignore=shutil.ignore_patterns("results.json"))
    data = scan_folder("a")
    assert score(bench, "shared", data) > 0.5
    assert bench("detect", "a/s0.npy", "--model", "shared").status == 0
    assert bench("run", "--init", "shared", *data, "--epochs", 1).status == 0
    Path("shared/task.json").unlink()
    assert bench("eval", "shared").refused("lacks task.json")


def test_the_bundled_weights_are_refused_for_another_method_by_name(bench):
    done = bench("run", "--method", f"{PLUGINS}:Constant", *FEW, "--init", "pretrained")
    assert done.refused("pretrained is a run of tr3d", "Leave out --init")
