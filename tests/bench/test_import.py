"""`bench import`: what it takes, what it refuses, and what can be done with its runs."""

import hashlib
import json
import os
import sys
from collections import OrderedDict
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch

from bench.datasets.s3dis.dataset import S3DIS
from bench.importing import import_checkpoint
from bench.trained import load_detector
from tests.damage import assert_survives
from tests.datasets.trees import s3dis_room_from
from tests.methods.originals import CASES

AUTHORS, MMDET3D, TR3D = (
    CASES[k] for k in ("votenet_sunrgbd", "votenet_mmdet3d_sunrgbd", "tr3d_s3dis")
)


def weights(file, **options):
    run = import_checkpoint(file, out=Path(file).parent, **options)
    return load_detector(run, device="cpu").state_dict()


def renamed(tensors, **changes):
    for old, new in changes.items():
        tensors = {name.replace(old, new): each for name, each in tensors.items()}
    return tensors


def same(first, second):
    return all(first[name].equal(second[name]) for name in first)


def test_the_run_records_its_file_and_the_same_import_changes_nothing(bench):
    file = AUTHORS.save(Path("pretrained_votenet_on_sunrgbd.tar"))
    run = Path("runs/sunrgbd/pretrained_votenet_on_sunrgbd/seed0")
    assert f"bench eval {run}" in bench("import", file).out
    recorded = json.loads((run / "task.json").read_text())["imported"]
    assert recorded["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    before = {path: path.read_bytes() for path in run.iterdir()}
    assert bench("import", file).status == 0
    assert bench("import", file, "--counterclockwise").refused(run, "--name")
    assert bench("import", MMDET3D.save("other.pth"), "--name", run.parent.name).refused(run)
    assert {path: path.read_bytes() for path in run.iterdir()} == before


def test_training_never_takes_an_imported_runs_folder(bench):
    bench("import", TR3D.save("it.pth"))
    for area in 1, 5:
        s3dis_room_from(Path("s3dis"), area, "office_1", TR3D.scene, TR3D.expected["classes"])
    done = bench("run", "--method", "tr3d", "--data", "s3dis", "--root", "s3dis", "--name", "it")
    assert done.refused("runs/s3dis/it/seed0")


def test_pickled_objects_are_passed_over_and_never_run(tmp_path, monkeypatch):
    class HistoryBuffer:
        __module__, __qualname__ = "mmengine", "HistoryBuffer"

    class Hostile:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    history = HistoryBuffer()
    history.values = np.arange(3.0)
    hub = {"log_scalars": OrderedDict(loss=history), "seen": {history}, "rate": np.float64(1)}
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "mmengine", module := ModuleType("mmengine"))
        module.HistoryBuffer = HistoryBuffer
        meta = {"mmengine_version": "0.10.7", "hook": Hostile()}
        file = MMDET3D.save(tmp_path / "epoch_36.pth", message_hub=hub, meta=meta)
    assert same(weights(file), weights(MMDET3D.save(tmp_path / "plain.pth")))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("case", [AUTHORS, MMDET3D, TR3D], ids=lambda case: case.name)
def test_a_missing_spare_misshapen_or_broken_tensor_is_named(case, bench):
    tensors = case.tensors()
    first, last = next(iter(tensors)), next(k for k in reversed(tensors) if "bias" not in k)
    faulty = [
        ("extra.weight", tensors | {"extra.weight": torch.ones(3)}),
        (first, tensors | {first: tensors[first] * torch.nan}),
    ]
    for name in first, last:
        faulty.append((name, {key: each for key, each in tensors.items() if key != name}))
        faulty.append((name, tensors | {name: torch.ones(7, 7)}))
    for name, each in faulty:
        assert bench("import", case.save("it.pth", each)).refused("it.pth", repr(name))
    assert not Path("runs").exists()


def test_the_classes_in_a_config_dict_are_read(bench, monkeypatch):
    class ConfigDict(dict):
        __module__, __qualname__ = "mmengine", "ConfigDict"

        def __reduce__(self):
            return ConfigDict, (dict(self),)

    monkeypatch.setitem(sys.modules, "mmengine", module := ModuleType("mmengine"))
    module.ConfigDict = ConfigDict
    meta = ConfigDict(dataset_meta=ConfigDict(classes=TR3D.expected["classes"][::-1]))
    assert bench("import", TR3D.save("it.pth", meta=meta)).refused("trained on the classes board")


def test_other_classes_datasets_and_networks_are_refused(bench):
    names = TR3D.expected["classes"]
    assert bench("import", TR3D.save("it.pth", meta={"CLASSES": names[::-1]})).refused("board, ")
    file = TR3D.save("it.pth", meta={"dataset_meta": {"classes": names}})
    assert bench("import", file, "--data", "scannet").refused("classes of scannet")
    assert bench("import", file, "--data", "s3dsi").refused("Did you mean 's3dis'")
    assert bench("import", file, "--clockwise").refused("Leave out --clockwise")
    assert bench("import", file, "--data", "s3dis").status == 0
    torch.save(torch.nn.Linear(1, 1).state_dict(), "other.pth")
    assert bench("import", "other.pth").refused("'weight'", "TR3D", "VoteNet")
    Path("page.pth").write_text("<html>Sign in to download</html>")
    assert bench("import", "page.pth").refused("page.pth", "no checkpoint")


@pytest.mark.parametrize("head", ["head", "bbox_head"])
def test_mmdetection3ds_names_for_tr3ds_head_are_known(head, tmp_path):
    names = {"head.bbox_conv": f"{head}.conv_reg", "head.cls_conv": f"{head}.conv_cls"}
    theirs = {f"module.{k}": each for k, each in renamed(TR3D.tensors(), **names).items()}
    expected = weights(TR3D.save(tmp_path / "authors.pth"))
    assert same(weights(TR3D.save(tmp_path / "copy.pth", theirs)), expected)
    del theirs[f"module.{head}.conv_cls.bias"]
    unbiased = expected | {"head.classes.bias": torch.zeros(5)}
    assert same(weights(TR3D.save(tmp_path / "unbiased.pth", theirs)), unbiased)


def test_mmdetection3ds_heading_is_clockwise_before_its_version_1(tmp_path, notices):
    new = MMDET3D.save(tmp_path / "new.pth", meta={"mmdet3d_version": "1.0.0rc1"})
    plain, clockwise = weights(new), weights(new, name="turned", clockwise=True)
    assert not same(plain, clockwise)
    assert not notices()
    old = {"meta": {"mmdet3d_version": "0.18.1"}}
    assert same(weights(MMDET3D.save(tmp_path / "old.pth", **old)), clockwise)
    assert "--counterclockwise" in notices()[0]
    assert same(weights(MMDET3D.save(tmp_path / "votenet-bf11f014.pth", **old)), plain)

    early, head = renamed(MMDET3D.tensors(), **{"shared_convs.layer": ""}), "bbox_head.conv_pred"
    for kind in "weight", "bias":
        scores, box = (early.pop(f"{head}.conv_{part}.{kind}") for part in ("cls", "reg"))
        early[f"{head}.conv_out.{kind}"] = torch.cat([scores[:2], box, scores[2:]])
    assert same(weights(MMDET3D.save(tmp_path / "early.pth", early)), clockwise)


@pytest.mark.parametrize("case", [AUTHORS, MMDET3D], ids=["the old format", "zip"])
def test_any_damage(case, bench, monkeypatch):
    monkeypatch.setattr("bench.importing._holds_the_same", lambda *_: True)
    assert_survives(bench, case.save(Path("it.pth")), ("import", "it.pth"), 40)


def test_an_imported_run_is_scored_compared_and_detects(bench, monkeypatch):
    run, root = Path("runs/s3dis/theirs/seed0"), ("--root", "s3dis")
    bench("import", TR3D.save("theirs.pth"))
    for area in 1, 5:
        s3dis_room_from(Path("s3dis"), area, "office_1", TR3D.scene, TR3D.expected["classes"])
    assert f"bench eval {run}" in bench("compare", "runs").err

    partial = bench("eval", run, *root).out
    assert ("(trained elsewhere)" in partial, "published" in partial) == (True, False)
    Path("s3dis/Area_5/office_1/Annotations/door_1.txt").write_text("9 9 9 0 0 0\n8 8 8 0 0 0")
    Path("s3dis/Area_5/Area_5_alignmentAngle.txt").touch()
    monkeypatch.setattr(S3DIS, "official_sizes", {"train": 1, "val": 1})
    assert "published for TR3D" in (whole := bench("eval", run, *root).out)
    assert "0.745" in whole
    assert "They are for release = v1.2_aligned, where this has v1.2." in whole
    seen = bench("eval", run, *root, "--split", "train", "--json").json
    assert (seen["scenes_trained_on"], seen["imported"]["source"]) == (1, "TR3D")

    [val, _] = sorted(run.glob("evals/s3dis-val*"))
    for suffix in "md", "csv", "tex", "html":
        assert "(trained elsewhere)" in bench("compare", val, "--out", f"table.{suffix}").out
        assert "theirs (trained elsewhere)" in Path(f"table.{suffix}").read_text()
    assert bench("compare", val, "--baseline", "theirs").status == 0
    assert bench("view", run, "--out", "view.html").refused(val)
    assert bench("view", val, "--out", "view.html").status == 0
    np.save("scan.npy", np.c_[TR3D.scene.points, TR3D.scene.colors])
    assert bench("detect", "scan.npy", "--model", run, "--out", "boxes.json").status == 0


def test_training_starts_from_an_imported_run(bench):
    bench("import", AUTHORS.save("theirs.pth"))
    short = "dataset.rooms=1", "model.voting.points=2048", "model.schedule.learning_rate=0"
    options = "--data", "demo_frames", "--epochs", 1, "--name", "on", *short
    done = bench("run", "--init", "runs/sunrgbd/theirs", *options)
    assert done.status == 0, done.err
    theirs, ours = (
        load_detector(f"runs/{name}/seed0").voting.output.weight
        for name in ("sunrgbd/theirs", "demo_frames/on")
    )
    assert ours.equal(theirs)
