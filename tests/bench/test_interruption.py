"""Runs that are stopped, killed or out of space."""

import os
import resource
import signal
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import torch

from bench import running
from tests.bench.runs import (
    BENCH,
    FEW,
    PLAIN,
    TWO_STAGE,
    ended,
    folder,
    results,
    same,
    start,
    weights,
)


@pytest.mark.parametrize("step", [3, 7, 10], ids=["first stage", "between stages", "second stage"])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(step, bench, monkeypatch):
    bench(*TWO_STAGE, "--name", "whole")
    monkeypatch.setattr(running, "run", partial(running.run, checkpoint_seconds=0))
    monkeypatch.setenv("FAIL_AT_STEP", str(step))
    with pytest.raises(OSError, match="went away"):
        bench(*TWO_STAGE, "--name", "broken")
    monkeypatch.delenv("FAIL_AT_STEP")
    assert bench("eval", folder("broken")).err.count("has not finished") == 1
    resumed = bench(*TWO_STAGE, "--name", "broken")
    assert ("Resuming" in resumed.err) == (step != 7)
    assert same(weights("whole"), weights("broken"))


class Killed(BaseException):
    pass


def test_a_run_killed_within_any_of_its_writes_resumes(bench, monkeypatch):
    """The cache, the settings, checkpoints, the log, the model, the scores and the page."""
    command = *TWO_STAGE, "--set", "dataset.rooms=1", "--name"
    bench(*command, "whole")
    rename, killed = Path.replace, set()

    def dying(writes, partial, target):
        if next(writes):
            return rename(partial, target)
        partial.with_name(f".left{partial.name}").write_bytes(partial.read_bytes()[:10])
        killed.add(target.name if "runs" in target.parts else "cache")
        raise Killed

    for moment in count():
        monkeypatch.setenv("BENCH_CACHE", f"cache{moment}")
        with monkeypatch.context() as patch, suppress(Killed):
            writes = count(-moment)
            patch.setattr(Path, "replace", lambda *paths, own=writes: dying(own, *paths))
            bench(*command, moment)
            break
        assert bench(*command, moment).status == 0
        assert same(weights("whole"), weights(str(moment)))
        assert results(str(moment))["box"] == results("whole")["box"]
        assert files_of(str(moment)) == files_of("whole")
    assert killed == files_of("whole") - {".lock"} | {"cache"}


def files_of(name):
    return {path.name for path in folder(name).iterdir()}


@contextmanager
def room_for_only(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def half_trained(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("FAIL_AT_STEP", "7")
        with pytest.raises(OSError, match="went away"):
            bench(*TWO_STAGE, "--name", "it")
    return folder("it") / "checkpoint.pt"


def test_a_full_disk_is_named_and_the_checkpoint_before_survives(bench, monkeypatch):
    checkpoint = half_trained(bench, monkeypatch)
    before, files = checkpoint.read_bytes(), files_of("it")
    with room_for_only(len(before) // 2):
        done = bench(*TWO_STAGE, "--name", "it")
    assert done.refused(f"Cannot write {checkpoint}")
    assert (checkpoint.read_bytes(), files_of("it")) == (before, files)
    assert "stage first" not in bench(*TWO_STAGE, "--name", "it").err
    assert results("it")["stages"]["second"]["steps"] == 6


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_a_checkpoint_runs_no_code_and_a_changed_weight_in_it_is_noticed(bench, monkeypatch):
    checkpoint = half_trained(bench, monkeypatch)
    weight = torch.load(checkpoint)["weights"]["first.0.weight"].numpy().tobytes()
    checkpoint.write_bytes(checkpoint.read_bytes().replace(weight, weight[::-1]))
    assert bench(*TWO_STAGE, "--name", "it").refused(checkpoint, "damaged")
    torch.save({"weights": Touches()}, checkpoint)
    assert bench(*TWO_STAGE, "--name", "it").refused(checkpoint, "damaged")
    assert not Path("touched").exists()


def test_a_non_finite_gradient_names_its_scenes_and_reaches_no_checkpoint(bench, monkeypatch):
    monkeypatch.setattr(running, "run", partial(running.run, checkpoint_seconds=0))
    monkeypatch.setenv("FAULT", "gradient")
    assert bench(*PLAIN, *FEW).refused("The gradient of stage only is nan", "train_0002")
    assert not list(Path().rglob("checkpoint.pt"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stop", "more"),
    [
        (signal.SIGINT, ()),
        (signal.SIGTERM, ("--workers", 1)),
        (signal.SIGTERM, ("--seed", "0,1")),
        (signal.SIGKILL, ()),
    ],
    ids=["Ctrl-C", "SIGTERM", "SIGTERM to a grid", "SIGKILL"],
)
def test_a_stopped_process_fails_and_the_same_command_finishes(stop, more, bench):
    arguments = *TWO_STAGE, "--epochs", 150, "--name"
    process = start(*BENCH, *arguments, "stopped", *more)
    next(line for line in process.stderr if line.startswith("second step"))
    # As a terminal or a scheduler does: to loader workers and a grid's runs too.
    os.killpg(process.pid, stop)
    assert ended(process).status != 0
    resumed = bench(*arguments, "stopped").err
    assert "stage first" not in resumed
    assert ("Resuming" in resumed) == (stop != signal.SIGKILL)
    bench(*arguments, "whole")
    assert same(weights("whole"), weights("stopped"))


@pytest.mark.slow
def test_a_run_killed_while_it_scores_is_not_trained_again(bench):
    command = *PLAIN, *FEW, "--name", "it"
    assert ended(start(*BENCH, *command, FAULT="scoring")).status == -signal.SIGKILL
    assert "Training" not in bench(*command).err
    assert results("it")["stages"]["only"]["steps"] == 2


@pytest.mark.slow
def test_two_processes_fill_one_cache(bench):
    command = *BENCH, "data", "demo", "--set", "dataset.rooms=8", "--json"
    first, second = map(ended, [start(*command, BENCH_CACHE="cache") for _ in range(2)])
    assert first.json == second.json == bench(*command[3:]).json
    files = [path for path in Path("cache").rglob("*") if path.is_file() and path.name != ".lock"]
    assert len(files) == 24
