import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.datasets.demo import Demo
from bench.geometry.table_conv import table_conv
from bench.store.run_folder import RunFolder
from bench.trained import load_detector
from tests.bench.runs import (
    FEW,
    PLUGINS,
    RELEASED,
    TANGENT,
    TWO_STAGE,
    folder,
    results,
    same,
    weights,
)
from tests.datasets.trees import s3dis_room, s3dis_room_from

DEMO = Demo(Path(), Demo.defaults)


def snapshot():
    files = (path for path in Path("runs").rglob("[!.]*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def test_quick_learns_and_every_way_of_scoring_agrees(bench):
    short = "--epochs", 50, "--set", "augment.enabled=false", "--set", "train.validations=2"
    done = bench(*TANGENT, "--preset", "quick", *FEW, *short, "--name", "it")
    assert done.status == 0, done.err
    run, stored = folder("it"), results("it")
    assert f"{stored['box']['mAP25']:.3f}" in done.out.partition("mean")[2]
    assert (stored["format"], stored["method"], stored["preset"]) == (1, "tangent_frcnn", "quick")
    assert stored["overrides"]["augment.enabled"] is False
    assert [stage["steps"] for stage in stored["stages"].values()] == [150, 150]
    with (run / "log.csv").open() as file:
        logged = [
            (row["stage"], row["step"])
            for row in csv.DictReader(file)
            if row["name"] == "val_mAP25"
        ]
    assert logged == [("classifier", "75"), ("classifier", "150")]

    files = "--pred", run / "pred.json", "--gt", run / "gt.json"
    assert bench("score", *files, "--json").json == stored["box"]
    again = bench("eval", run, "--json").json
    assert again["box"]["mAP25"] == pytest.approx(stored["box"]["mAP25"], abs=1e-3)
    seen = bench("eval", run, "--split", "train", "--json").json
    assert seen["box"]["mAP25"] > 0.7
    assert seen["mask"]["mAP25"] > 0.5
    assert (seen["scenes_trained_on"], again["scenes_trained_on"]) == (3, 0)
    assert json.loads((run / "evals/demo-train/results.json").read_text()) == seen
    assert results("it") == stored

    # Another dataset: classes are matched by name.
    room = DEMO.read("train_0000")
    s3dis_room_from(Path("data/s3dis"), 5, "office_1", room, Demo.classes)
    other = bench("eval", run, "--data", "s3dis", "--json").json["box"]["AP25"]
    assert other["chair"] > 0.2
    assert other["door"] is None
    with torch.no_grad():
        assert len(load_detector(run).detect([room.without_truth()])[0]) > 0


def test_s3dis_trains_with_the_paper_preset_and_scores_the_real_room(bench, real_data):
    root = Path("data/s3dis/Stanford3dDataset_v1.2_Aligned_Version")
    shutil.copytree(real_data / "s3dis_raw", root, copy_function=shutil.copyfile)
    root.chmod(0o755)
    s3dis_room_from(root, 1, "office_1", DEMO.read("train_0000"), Demo.classes)
    done = bench(*TANGENT, "--data", "s3dis", "--epochs", 2, "--name", "it")
    assert "mean, five classes" in done.out
    stored = results("it", "s3dis")
    assert (stored["preset"], stored["protocol"]["official"]) == ("paper", False)
    five = [stored["box"]["AP25"][name] for name in ("table", "chair", "sofa", "bookcase", "board")]
    assert stored["box"]["subsets"]["five classes"]["mAP25"] == pytest.approx(sum(five) / 5)


@pytest.mark.parametrize("preset", ["paper", "quick"])
def test_scenes_without_objects_or_points_train_and_score(preset, bench):
    for area in 1, 5:
        s3dis_room(Path("data/s3dis"), area, "bare_1", {"wall_1": b"0 0 0 1 1 1\n1 1 1 1 1 1\n"})
        s3dis_room(Path("data/s3dis"), area, "void_1", {"wall_1": b""})
    done = bench(*TANGENT, "--data", "s3dis", "--preset", preset, "--epochs", 2, "--name", "it")
    assert done.status == 0, done.err
    assert results("it", "s3dis")["box"]["mAP25"] is None


@pytest.mark.parametrize("preset", ["paper", "quick"])
def test_training_runs_under_mixed_precision(preset, bench, monkeypatch):
    monkeypatch.setattr("bench.engine.training.has_fast_bfloat16", lambda _: True)
    # On CUDA the convolution returns half precision, which the layers after it must take.
    monkeypatch.setattr(
        "bench.methods.blocks.layers.table_conv",
        lambda *inputs: table_conv(*inputs).to(
            torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        ),
    )
    command = *TANGENT, *FEW, "--preset", preset, "--epochs", 1, "--device", "cpu"
    bench(*command, "--name", "mixed")
    bench(*command, "--name", "full", "--set", "train.precision=full")
    assert all(each.isfinite().all() for each in weights("mixed").values())
    assert not same(weights("mixed"), weights("full"))


def test_without_s3dis_it_says_how_to_get_it_and_starts_nothing(bench):
    done = bench(*TANGENT, "--data", "s3dis")
    assert done.refused("Stanford3dDataset_v1.2_Aligned_Version", "data/s3dis", "--root")
    assert not list(Path().iterdir())


def test_a_split_without_scenes_is_refused(bench):
    s3dis_room(Path("data/s3dis"), 5, "office_1", {"chair_1": b"0 0 0 1 1 1\n"})
    assert bench(*TANGENT, "--data", "s3dis").refused("no scenes of s3dis's train split")


def test_a_stage_leaves_the_others_as_they_were(bench, monkeypatch):
    monkeypatch.setenv("FAIL_AT_STEP", "7")
    with pytest.raises(OSError, match="went away"):
        bench(*TWO_STAGE, "--name", "it")
    monkeypatch.delenv("FAIL_AT_STEP")
    between = torch.load(folder("it") / "checkpoint.pt", weights_only=True)["weights"]
    bench(*TWO_STAGE, "--name", "it")
    changed = {key for key, value in weights("it").items() if not torch.equal(value, between[key])}
    assert changed == {"second.weight", "second.bias"}


def test_validation_never_changes_the_weights_but_the_seed_does(bench):
    bench(*TWO_STAGE, "--name", "often", "--set", "train.validations=6")
    bench(*TWO_STAGE, "--name", "never", "--set", "train.validations=0")
    bench(*TWO_STAGE, "--name", "never", "--set", "train.validations=0", "--seed", 1)
    assert same(weights("often"), weights("never"))
    assert not same(weights("never"), weights("never", seed=1))


def test_a_runs_config_repeats_it(bench):
    bench(*TWO_STAGE, "--name", "it", "--set", "model.schedule.learning_rate=1e-5", "--epochs", 2)
    bench(
        *TWO_STAGE[:3],
        "--config",
        folder("it") / "config.yaml",
        "--name",
        "copy",
        "--device",
        "cpu",
    )
    assert same(weights("it"), weights("copy"))
    assert results("it")["overrides"] == results("copy")["overrides"]


def test_the_same_command_finds_the_run_finished_and_any_other_is_refused(bench):
    first = bench(*TWO_STAGE, "--name", "it")
    before = snapshot()
    again = bench(*TWO_STAGE, "--name", "it", "--workers", 1)
    assert "finished" in again.err
    assert again.out == first.out
    assert bench(*TWO_STAGE, "--name", "it", "--epochs", 1).refused("train.epochs=None, not 1")
    assert bench(*TANGENT, *FEW, "--name", "it").refused("method TwoStage, not tangent_frcnn")
    with RunFolder(folder("it")).locked():
        assert bench(*TWO_STAGE, "--name", "it").refused("Another process")
    assert snapshot() == before


def test_a_run_follows_moved_data_but_refuses_other_data(bench):
    command = "run", "--method", f"{PLUGINS}:Constant", "--data", "s3dis", "--root"
    for area in 1, 5:
        s3dis_room(Path("here"), area, "office_1", {"chair_1": b"0 0 0 1 1 1\n1 1 1 1 1 1\n"})
    assert bench(*command, "here").status == 0
    assert results("Constant-default", "s3dis")["box"]["AR25"]["chair"] == 0
    Path("here").rename("there")
    assert "finished" in bench(*command, "there").err
    s3dis_room(Path("there"), 2, "office_1", {"chair_1": b"0 0 0 1 1 1\n"})
    assert bench(*command, "there").refused("other scenes or labels")


def test_an_evaluation_of_other_scenes_is_not_overwritten(bench):
    for area, name in (1, "a_1"), (5, "b_1"), (5, "c_1"):
        s3dis_room(Path("data/s3dis"), area, name, {"chair_1": b"0 0 0 1 1 1\n"})
    method = "--method", f"{PLUGINS}:Constant"
    bench("run", *method, "--data", "s3dis", "--name", "it")
    Path("data/s3dis/splits").mkdir()
    for scene, kept in ("Area_5_b_1", 1), ("Area_5_b_1", 1), ("Area_5_c_1", 2):
        Path("data/s3dis/splits/val.txt").write_text(scene)
        assert bench("eval", folder("it", "s3dis"), *method).status == 0
        assert len(list(folder("it", "s3dis").glob("evals/*/results.json"))) == kept


def test_a_stored_run_never_imports_a_file(bench):
    method = f"{PLUGINS}:Constant"
    bench("run", "--method", method, *FEW, "--name", "it")
    again = bench("eval", folder("it"), "--method", method, "--json")
    assert "chatter" in again.err
    assert again.json["box"] == results("it")["box"]
    pred = "pred.json"
    assert (folder("it") / pred).read_text() == (folder("it") / "evals/demo-val" / pred).read_text()

    config = folder("it") / "config.yaml"
    config.write_text(config.read_text().replace("Constant", method))
    assert bench("eval", folder("it")).refused("Unknown method", "give --method")


@pytest.mark.parametrize("key", ["method", "data"])
def test_no_command_imports_a_file_that_a_run_names(key, bench):
    shutil.copytree(RELEASED, "run")
    Path("theirs.py").write_text("open('touched', 'w')")
    np.save("scan.npy", DEMO.read("val_0000").points)
    name = {"method": "tangent_frcnn", "data": "demo_frames"}[key]
    for file in map(Path, ("run/config.yaml", "run/results.json", "run/task.json")):
        file.write_text(file.read_text().replace(name, "theirs.py:It"))
    statuses = [
        bench(*command.split()).status
        for command in (
            "eval run",
            "run --config run/config.yaml",
            "compare run",
            "view run --out view.html",
            "view run --scene val_0000 --out view.html",
            "detect scan.npy --model run",
        )
    ]
    assert statuses[:4] == [2, 2, 0, 0]
    assert not Path("touched").exists()


@pytest.mark.parametrize("file", ["model.safetensors", "task.json", "config.yaml", "results.json"])
def test_a_damaged_run_is_named(file, bench):
    bench(*TWO_STAGE, "--name", "it")
    (folder("it") / file).write_bytes(b"{[\x00")
    assert bench("eval", folder("it"), *TWO_STAGE[1:3]).refused(file)


def test_a_non_finite_loss_names_its_scenes(bench):
    assert bench(*TWO_STAGE, "--set", "model.loss_scale=1e300").refused("inf", "train_000")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "--data", "demo"), "Give --method"),
        (("run", "--method", "tangent_rcnn", *FEW), "Did you mean 'tangent_frcnn'?"),
        ((*TANGENT, "--data", "S3DIS"), "Did you mean 's3dis'?"),
        ((*TANGENT, *FEW, "--preset", "quik"), "Did you mean 'quick'?"),
        ((*TANGENT, *FEW, "--set", "model.rpn.nms_io=1"), "Did you mean 'model.rpn.nms_iou'?"),
        ((*TANGENT, *FEW, "--epochs", 0), "at least 1"),
        ((*TANGENT, *FEW, "--seed", -1), "seed cannot be '-1'"),
        ((*TANGENT, *FEW, "--device", "tpu"), "Unknown device"),
        ((*TANGENT, *FEW, "--name", "../up"), "cannot name a folder"),
        ((*TANGENT, *FEW, "--config", "lost.yaml"), "lost.yaml"),
        ((*TANGENT, *FEW, "--root", "."), "Leave out --root"),
        ((*TANGENT, *FEW, "--out", PLUGINS), "Cannot write"),
        ((*TANGENT, "--data", "scannet", "--root", "lost"), "lost is not a folder"),
        (("run", "--method", "lost.py:A", *FEW), "no plugin file lost.py"),
        (("run", "--method", PLUGINS, *FEW), "Name the class"),
        (("run", "--method", f"{PLUGINS}:Lost", *FEW), "defines no 'Lost'"),
        (("run", "--method", f"{PLUGINS}:Stage", *FEW), "not a subclass"),
        (("run", "--method", f"{PLUGINS}:Unfinished", *FEW), "must define: detect"),
        (("data", "s3dis", "--root", "~nobody-here/a"), "is not a folder"),
        (("data", "demo", *FEW[2:], "--boxes", "."), "not a plain file"),
        (("eval", "."), "not a run's folder"),
        (("data", "demo", "--split", "valid"), "Did you mean 'val'?"),
        (("data", "demo", "--set", "augment.scale=0"), "Only settings named dataset.NAME"),
        (("list", "scanet"), "Did you mean 'scannet'?"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(arguments, message, bench):
    assert bench(*arguments).refused(message)
    assert not list(Path().iterdir())


def test_a_methods_bad_output_is_refused(bench):
    assert bench("run", "--method", f"{PLUGINS}:WrongLabel", *FEW).refused(
        "not an index of a class"
    )


@pytest.mark.slow
def test_loader_workers_do_not_change_the_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for workers in "0", "2":
        options = "--preset", "quick", "--epochs", "2", "--device", "cpu", "--workers", workers
        subprocess.run(
            [sys.executable, "-m", "bench", *TANGENT, *FEW, *options, "--name", workers], check=True
        )
    assert same(weights("0"), weights("2"))


def test_a_stage_can_end_with_the_mean_of_its_last_weights(bench):
    assert bench("run", "--method", f"{PLUGINS}:Averaged", *FEW, "--name", "it").status == 0
    assert weights("it")["bias"].item() == pytest.approx(-(7 + 8 + 9 + 10) / 4, abs=1e-4)
