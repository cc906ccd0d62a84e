"""With the real client in offline mode, by reading back what it wrote."""

import json
import socket
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from bench import registry, running
from bench.geometry.boxes import corners
from bench.reports.wandb_export import GENERATED
from bench.results.result import Result
from tests.datasets.trees import s3dis_room

pytestmark = pytest.mark.slow

PLUGINS = Path(__file__).parents[1] / "bench/plugins.py"
FEW = "--data", "demo", "--set", "dataset.rooms=3"
TWO_STAGE = "run", "--method", f"{PLUGINS}:TwoStage", *FEW, "--device", "cpu"
TRACKED = *TWO_STAGE, "--wandb", "trial", "--name"


def records(folder):
    wandb.teardown()
    found = []
    for file in sorted(
        Path(folder).glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime_ns
    ):
        data, at, message = file.read_bytes(), 7, b""
        while at + 7 <= len(data):
            if (left := -at % 32_768) and left < 7:
                at += left
            _, length, kind = struct.unpack_from("<IHB", data, at)
            message, at = message + data[at + 7 : at + 7 + length], at + 7 + length
            if kind in (1, 4):
                found.append(Record.FromString(message))
                message = b""
    return found


def of_kind(found, kind):
    return [getattr(each, kind) for each in found if each.HasField(kind)]


def values(items):
    return {each.key or ".".join(each.nested_key): json.loads(each.value_json) for each in items}


def test_runs_stay_apart_and_steps_rise_across_stages_and_resumes(bench, monkeypatch):
    assert bench(*TRACKED, "whole").status == 0
    monkeypatch.setattr(running, "run", partial(running.run, checkpoint_seconds=0))
    monkeypatch.setenv("FAIL_AT_STEP", "10")
    with pytest.raises(OSError, match="went away"):
        bench(*TRACKED, "broken")
    monkeypatch.delenv("FAIL_AT_STEP")
    assert bench(*TRACKED, "broken").status == 0
    assert bench(*TRACKED, "broken").status == 0

    ids = set()
    for name in "whole", "broken":
        result = Result.read(Path("runs/demo", name, "seed0"))
        found = records(result.folder)
        [(id, group, project)] = {
            (run.run_id, run.run_group, run.project) for run in of_kind(found, "run")
        }
        assert (group, project) == ("TwoStage", "trial")
        ids.add(id)
        history = [values(each.item) for each in of_kind(found, "history")]
        steps = [row["trainer/global_step"] for row in history]
        assert steps == sorted(set(steps))
        assert steps[-1] == 12
        sent = [
            (key, value)
            for row in history
            for key, value in row.items()
            if key.startswith(("first/", "second/"))
        ]
        assert sorted(sent) == sorted(
            (f"{stage}/{key}", value) for stage, *_, key, value in result.training_log()
        )
        summary = values(item for each in of_kind(found, "summary") for item in each.update)
        assert summary["box/mAR25"] == result.results["box"]["mAR25"]
        assert values(of_kind(found, "run")[0].config.update)["model.schedule.batch_size"] == 2
    assert len(ids) == 2


def test_a_failure_costs_no_result_and_the_same_command_sends_it_later(bench, monkeypatch):
    def fail(**_):
        raise wandb.errors.CommError("no route")

    with monkeypatch.context() as patch:
        patch.setattr(wandb, "init", fail)
        done = bench(*TRACKED, "it")
        assert (done.status, done.err.count("W&B failed")) == (0, 1)
        assert bench("compare", "runs", "--wandb", "trial").status == 2
    assert Path("report.html").exists()
    assert bench(*TRACKED, "it").status == 0
    assert len(of_kind(records("runs/demo/it/seed0"), "history")) > 0


def test_a_disabled_client_does_not_count_as_having_the_run(bench, monkeypatch):
    wandb.teardown()
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert bench(*TRACKED, "it").status == 0
    wandb.teardown()
    monkeypatch.setenv("WANDB_MODE", "offline")
    bench(*TRACKED, "it")
    assert len(of_kind(records("runs/demo/it/seed0"), "history")) > 0


def test_without_the_option_nothing_is_written_and_a_wrong_name_stops_the_start(bench):
    bench(*TWO_STAGE, "--name", "quiet")
    assert not list(Path().rglob("wandb*"))
    assert bench(*TWO_STAGE, "--wandb", "team/project").refused("WANDB_ENTITY")


def test_a_run_of_the_callers_is_left_alone(bench):
    wandb.teardown()
    with wandb.init(project="theirs") as theirs:
        assert bench(*TRACKED, "it").status == 0
        assert bench("compare", "runs", "--wandb", "trial").status == 0
        assert wandb.run is theirs
        theirs.log({"own": 1})
        assert [key for key in dict(theirs.summary) if not key.startswith("_")] == ["own"]
    assert of_kind(records("runs/demo/it/seed0"), "history")


def test_nothing_is_recorded_of_the_machine_or_the_command(bench, monkeypatch):
    for step in "init", "remote add origin https://example.invalid/private-remote":
        subprocess.run(["git", *step.split()], check=True, capture_output=True)
    wandb.teardown()
    monkeypatch.setattr(socket, "gethostname", lambda: "private-host")
    monkeypatch.setattr(sys, "argv", ["bench", "private-argument"])
    assert bench(*TRACKED, "it").status == 0
    assert bench("compare", "runs", "--wandb", "trial").status == 0
    for folder in Path("runs/demo/it/seed0"), Path():
        found = records(folder)
        kinds = {each.WhichOneof("record_type") for each in found}
        assert "history" in kinds
        assert not kinds & {"environment", "output", "output_raw", "stats"}
        [files] = folder.glob("wandb/offline-run-*/files")
        assert {each.name for each in files.iterdir()} <= {"media"}
        # An artifact's record tells the client where its files lie.
        sent = [str(each) for each in found if not each.HasField("artifact")]
        sent += [each.read_text("utf-8") for each in files.rglob("*.*")]
        for secret in "private-host", "private-remote", "private-argument", str(Path.cwd()):
            assert not [text[:300] for text in sent if secret in text]


@pytest.mark.parametrize("asked", [False, True])
def test_scenes_that_are_not_generated_go_only_when_asked_for(asked, bench):
    for area in 1, 5:
        s3dis_room(Path("data/s3dis"), area, "a_1", {"chair_1": b"0 0 0 1 1 1\n1 1 1 1 1 1\n"})
    bench("run", "--method", f"{PLUGINS}:Plain", "--data", "s3dis", "--device", "cpu")
    bench(*TWO_STAGE)
    assert bench("compare", "runs", "--wandb-points").refused("--wandb PROJECT")
    wandb.teardown()
    done = bench("compare", "runs", "--wandb", "trial", *["--wandb-points"] * asked)
    assert (done.status, "--wandb-points" in done.err) == (0, not asked)

    def shown(page):
        data = Path(page).read_text("utf-8").partition('type="application/json">')[2]
        return {each["name"][:4] for each in json.JSONDecoder().raw_decode(data)[0]["scenes"]}

    found, expected = records("."), {"val_", "Area"} if asked else {"val_"}
    [logged] = (values(each.item) for each in of_kind(found, "history"))
    assert {text[:4] for key, text in logged.items() if key.endswith(".caption")} == expected
    [files] = Path("wandb").glob("offline-run-*/files")
    entries = (entry for each in of_kind(found, "artifact") for entry in each.manifest.contents)
    [stored] = (entry.local_path for entry in entries if entry.path == "report.html")
    assert shown(files / logged["page.path"]) == shown(stored) == expected
    assert shown("report.html") == {"val_", "Area"}


def test_the_generated_datasets_are_the_built_in_ones_without_files():
    built_in = (each for each in registry.installed("dataset") if each.dist.name == "scanbench")
    assert {each.name for each in built_in if each.load().generated} == GENERATED


def test_a_comparison_has_tables_curves_scenes_the_page_and_an_artifact(bench):
    bench(
        "run",
        "--method",
        f"{PLUGINS}:Bounds",
        "--data",
        "demo_frames",
        "--set",
        "dataset.rooms=3",
        "--name",
        "it",
    )
    wandb.teardown()
    done = bench("compare", "runs", "--wandb", "trial")
    assert done.status == 0, done.err
    found = records(".")
    [logged] = (values(each.item) for each in of_kind(found, "history"))
    [files] = Path("wandb").glob("offline-run-*/files")
    assert "What each kind of error costs" in (files / logged["page.path"]).read_text()
    table = json.loads((files / logged["protocol 1/leaderboard.path"]).read_text())
    result = Result.read(Path("runs/demo_frames/it/seed0"))
    assert (
        dict(zip(table["columns"], table["data"][0], strict=True))["mean"]
        == result.results["box"]["mAP25"]
    )
    assert "protocol 1/precision at 0.25_table.path" in logged
    [artifact] = (each for each in of_kind(found, "artifact") if each.type == "results")
    assert {each.path for each in artifact.manifest.contents} == {
        "report.html",
        "protocol1/method1/seed0.json",
    }

    cloud, scene = (
        json.loads((files / logged["protocol 1/scene 1.path"]).read_text()),
        result.samples[0].scene,
    )
    truth, predicted = (
        json.loads((result.folder / name).read_text())["scenes"][scene.id]
        for name in ("gt.json", "pred.json")
    )
    ours = corners(np.array(truth["boxes"] + predicted["boxes"][1:]))
    np.testing.assert_allclose([box["corners"] for box in cloud["boxes"]], ours, atol=1e-9)
    np.testing.assert_allclose(cloud["points"], np.c_[scene.points, scene.colors * 255], atol=1e-3)
