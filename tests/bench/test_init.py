import json
from pathlib import Path

import pytest
import safetensors.torch
import torch

PLUGINS = Path(__file__).with_name("plugins.py")
RUN = "run", "--method", f"{PLUGINS}:TwoStage", "--data", "demo", "--device", "cpu"
FEW = "--set", "dataset.rooms=3"
TANGENT = (
    "run",
    "--method",
    "tangent_frcnn",
    "--preset",
    "quick",
    "--epochs",
    1,
    "train.validations=0",
)
FIRST = "runs/demo/first/seed0"


def weights(name, data="demo"):
    return safetensors.torch.load_file(f"runs/{data}/{name}/seed0/model.safetensors")


def results(name):
    return json.loads(Path(f"runs/demo/{name}/seed0/results.json").read_text())


def changed(a, b):
    return {key.partition(".")[0] for key in a if not torch.equal(a[key], b[key])}


def test_stages_keeps_the_others_whole_and_counts_their_time(bench):
    bench(*RUN, *FEW, "--name", "first")
    bench(*RUN, *FEW, "--name", "more", "--init", FIRST, "--stages", "second")
    assert changed(weights("first"), weights("more")) == {"second"}
    assert results("more")["stages"]["first"] == results("first")["stages"]["first"]
    assert results("more")["overrides"]["train.stages"] == ["second"]
    again = bench(
        "run", "--method", RUN[2], "--config", "runs/demo/more/seed0/config.yaml", "--name", "more"
    )
    assert "finished" in again.err


def test_a_stage_trained_afresh_is_that_of_a_whole_run(bench):
    bench(*RUN, *FEW, "--name", "first")
    bench(
        *RUN,
        *FEW,
        "--name",
        "same",
        "--init",
        "runs/demo/first",
        "--stages",
        "second",
        "train.afresh=true",
    )
    assert changed(weights("first"), weights("same")) == set()


def test_init_starts_from_the_weights_and_remembers_the_scenes_that_they_saw(bench):
    bench(*RUN, *FEW, "--name", "first")
    bench(
        *RUN,
        "dataset.rooms=1",
        "model.schedule.learning_rate=0",
        "--name",
        "still",
        "--init",
        FIRST,
    )
    assert torch.equal(weights("first")["second.weight"], weights("still")["second.weight"])
    bench(*RUN, "--data", "demo_frames", *FEW, "--name", "then", "--init", "runs/demo/still")
    on_demo = "--method", RUN[2], "--data", "demo", "--split", "train", "--set", "dataset.rooms=5"
    assert (
        bench("eval", "runs/demo_frames/then/seed0", *on_demo, "--json").json["scenes_trained_on"]
        == 3
    )


def test_how_the_path_is_spelt_is_no_part_of_a_run(bench):
    bench(*RUN, *FEW, "--name", "first")
    bench(*RUN, *FEW, "--init", FIRST)
    Path("runs").rename("moved")
    again = bench(*RUN, *FEW, "--out", "moved", "--init", Path("moved/demo/first/seed0").resolve())
    assert "finished" in again.err


def test_other_weights_at_the_same_path_are_noticed(bench):
    bench(*RUN, *FEW, "--name", "first")
    bench(*RUN, *FEW, "--name", "more", "--init", FIRST)
    Path(FIRST, "model.safetensors").write_bytes(
        Path("runs/demo/more/seed0/model.safetensors").read_bytes()
    )
    assert bench(*RUN, *FEW, "--name", "more", "--init", FIRST).refused("other weights")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("--stages", "second"), "--stages needs --init"),
        (("--init", FIRST, "--stages", "secnd"), "Did you mean 'second'"),
        (("--init", FIRST, "--stages", ""), "Choices: first, second"),
        (("--init", FIRST, "train.afresh=true"), "needs --stages"),
        (("--init", "nowhere"), "not a run's folder"),
        (("--init", FIRST, "--stages", "secnd", "--seed", "0,1"), "Did you mean 'second'"),
        (("--init", FIRST, "--stages", "second", "model.loss_scale=2"), "loss_scale=1.0, not 2.0"),
        (("--init", FIRST, "--method", "tangent_frcnn"), "is a run of TwoStage"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(bench, options, phrase):
    bench(*RUN, *FEW, "--name", "first")
    assert bench(*RUN, *FEW, "--name", "wrong", *options).refused(phrase)
    assert not Path("runs/demo/wrong").exists()


def test_layers_that_do_not_fit_start_afresh_unless_their_stage_is_kept(bench):
    bench(*TANGENT, "--data", "demo", "dataset.rooms=1", "--name", "first")
    frames = (
        *TANGENT,
        "--data",
        "demo_frames",
        "dataset.rooms=1",
        "--init",
        FIRST,
        "--name",
        "turned",
    )
    assert bench(*frames, "--stages", "classifier").refused("stage rpn", "does not fit")
    coarser = "--data", "demo", "--stages", "classifier", "model.rpn.encoder.voxel_size=0.1"
    assert bench(*frames, *coarser).refused("voxel_size=0.07, not 0.1")
    done = bench(*frames, "model.rpn.anchors.shapes=tailored", "model.rpn.schedule.learning_rate=0")
    assert "start afresh: rpn.head.weight, rpn.head.bias" in done.err
    before, after = weights("first"), weights("turned", "demo_frames")
    assert torch.equal(*(each["rpn.encoder.back.0.conv.weight"] for each in (before, after)))
    assert not torch.equal(*(each["rpn.anchors.sizes"] for each in (before, after)))
