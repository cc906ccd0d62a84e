"""Runs shared by two CPU processes."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from bench import registry, running
from bench.config import RunOptions, configure
from bench.datasets.demo import Demo
from bench.devices import ranks, slurm
from bench.engine import training
from bench.engine.stage_module import StageModule
from bench.settings import flattened
from tests.bench.runs import (
    BENCH,
    FEW,
    PLAIN,
    PLUGINS,
    TWO_STAGE,
    ended,
    folder,
    results,
    same,
    start,
    weights,
)
from tests.datasets.trees import s3dis_room, s3dis_room_from

TWO = "--devices", "2"
slow = pytest.mark.slow


def flat(scores):
    return {name: value for name, value in flattened(scores) if isinstance(value, float)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@slow
@pytest.mark.parametrize("launcher", ["--devices", "torchrun", "srun"])
def test_two_processes_train_the_weights_of_one_and_share_every_scene(launcher, bench):
    command = *PLAIN, "--data", "demo", "dataset.rooms=7", "--name"
    bench(*command, "one")
    meeting = {"CALLS": "calls", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    if launcher == "srun":
        step = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
        step["SLURM_STEP_NODELIST"] = "127.0.0.[1-2]"
        # As from an interactive shell.
        step["SLURM_PTY_PORT"] = "1"
        del meeting["MASTER_ADDR"]
        tasks = [step | {"SLURM_PROCID": rank, "SLURM_LOCALID": "0"} for rank in "01"]
        processes = [
            start(*BENCH, *command, "two", "--out", out, **meeting, **task)
            for task, out in zip(tasks, ("runs", "unused"), strict=True)
        ]
    elif launcher == "torchrun":
        torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
        port = f"--master-port={meeting['MASTER_PORT']}"
        processes = [start(BENCH[0], *torchrun, port, *BENCH[1:], *command, "two", **meeting)]
    else:
        processes = [start(*BENCH, *command, "two", *TWO, CALLS="calls")]
    first, *others = map(ended, processes)
    assert (first.status, first.out.count("Results are in")) == (0, 1), first.err
    assert first.err.count("Training: stage only, 6 steps on 2 × cpu") == 1
    assert all((each.status, each.out) == (0, "") for each in others)
    torch.testing.assert_close(weights("two"), weights("one"), rtol=0, atol=1e-6)
    assert results("two")["environment"]["devices"] == 2
    assert not Path("unused").exists()

    calls = [line.split() for line in Path("calls").read_text().splitlines()]
    assert Counter(id for kind, _, id in calls if kind == "train") == {
        f"train_{k:04}": 2 for k in range(7)
    }
    scored = [(process, id) for kind, process, id in calls if kind == "detect"][:7]
    assert len({id for _, id in scored}) == 7
    assert sorted(Counter(process for process, _ in scored).values()) == [3, 4]


@slow
def test_no_scene_is_counted_twice_to_even_out_the_processes(bench):
    for area, name in (1, "z_1"), (5, "a_1"), (5, "b_1"), (5, "c_1"):
        s3dis_room(Path("data/s3dis"), area, name, {"chair_1": b"0 0 0 1 1 1\n1 1 1 1 1 1\n"})
    done = ended(start(*BENCH, *PLAIN, "--data", "s3dis", "--name", "it", *TWO))
    assert done.status == 0, done.err
    assert results("it", "s3dis")["box"]["mAP25"] == pytest.approx(1 / 3)


@slow
@pytest.mark.parametrize("method", [entry.name for entry in registry.installed("method")])
def test_every_method_trains_beside_an_empty_scene_and_scores_as_in_one_process(method, bench):
    room = Demo(Path(), Demo.defaults).read("train_0000").thinned(8000)
    for area in 1, 5:
        s3dis_room_from(Path("data/s3dis"), area, "office_1", room, Demo.classes)
        s3dis_room(Path("data/s3dis"), area, "void_1", {"wall_1": b""})
    s3dis_room_from(Path("data/s3dis"), 5, "office_2", room.thinned(6000), Demo.classes)
    options = "--preset", "quick", "--epochs", 30, "augment.enabled=false", "train.validations=1"
    command = "run", "--method", method, "--data", "s3dis", "--device", "cpu", "--name", "it"
    low_bar = ["model.proposals.min_objectness=0"] * (method == "votenet")
    done = ended(start(*BENCH, *command, *options, *low_bar, *TWO))
    assert done.status == 0, done.err
    stored, run = results("it", "s3dis"), folder("it", "s3dis")
    assert all(stage["steps"] >= 30 for stage in stored["stages"].values())
    alone = bench("eval", run, "--device", "cpu", "--json").json
    for kind in "box", "mask":
        torch.testing.assert_close(*(flat(each[kind]) for each in (alone, stored)))
    two, one = (
        json.loads((each / "pred.json").read_text())["scenes"]
        for each in (run, run / "evals/s3dis-val")
    )
    assert list(two) == list(one)
    assert two["Area_5_office_1"]["scores"]
    for id in one:
        assert two[id]["scores"] == pytest.approx(one[id]["scores"], abs=1e-4)


@slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("loss", "is inf at step 0, on train_"),
        *((each, "Another process") for each in ("death", "backward", "import")),
    ],
)
def test_a_fault_in_the_second_process_ends_both_with_one_message(fault, message, bench):
    assert ended(start(*BENCH, *PLAIN, *FEW, *TWO, FAULT=fault)).refused(message)


@slow
def test_a_stopped_pair_resumes_to_the_weights_of_an_unbroken_pair(bench):
    command = *BENCH, *TWO_STAGE, "--epochs", 30, *TWO, "--name"
    process = start(*command, "stopped")
    next(line for line in process.stderr if line.startswith("second step"))
    process.send_signal(signal.SIGTERM)
    assert ended(process).status != 0
    assert "Resuming" in ended(start(*command, "stopped")).err
    ended(start(*command, "whole"))
    assert same(weights("whole"), weights("stopped"))


@slow
def test_when_the_leader_is_killed_the_other_goes_too_and_one_device_resumes(bench):
    command = *TWO_STAGE, "--epochs", 30, "--name", "it"
    process = start(*BENCH, *command, *TWO)
    next(line for line in process.stderr if line.startswith("second step"))
    process.kill()
    assert ended(process).status == -signal.SIGKILL
    assert "stage first" not in bench(*command).err
    assert results("it")["stages"]["second"]["steps"] == 60


FIRST_OF_FOUR = "SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4"
FROM_A_SHELL = f"{FIRST_OF_FOUR} SLURM_PTY_PORT=1"
STARTS = {
    "job script": ("SLURM_NTASKS=4 SLURM_PROCID=0 ENVIRONMENT=BATCH", False, 1),
    "salloc": ("SLURM_NTASKS=4", True, 1),
    "salloc's step": (f"{FROM_A_SHELL} SLURM_STEP_ID=4294967290", False, 1),
    "srun --pty bash": (FROM_A_SHELL, True, 1),
    "srun --pty bench": (f"{FROM_A_SHELL} SLURM_TASK_PID={os.getpid()}", True, 4),
    "one task": (f"{FIRST_OF_FOUR} SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=1", False, 1),
    "srun": (f"{FIRST_OF_FOUR} ENVIRONMENT=BATCH", False, 4),
    "srun from a shell": (FROM_A_SHELL, False, 4),
    "its last task": (f"{FROM_A_SHELL} SLURM_PROCID=3", False, 4),
    "srun in a job from a shell": (f"{FROM_A_SHELL} ENVIRONMENT=BATCH", False, 4),
    "torchrun under srun": (f"{FIRST_OF_FOUR} RANK=5 WORLD_SIZE=8", False, 8),
}


@pytest.mark.parametrize(("variables", "terminal", "size"), STARTS.values(), ids=list(STARTS))
def test_only_processes_that_were_started_together_wait_for_each_other(
    variables, terminal, size, monkeypatch
):
    monkeypatch.setattr(slurm, "_has_terminal", lambda: terminal)
    for each in variables.split():
        monkeypatch.setenv(*each.split("="))
    assert ranks.launched().size == size


def test_a_shell_is_known_by_its_terminal_whatever_its_streams():
    probe = "from bench.devices import slurm; raise SystemExit(10 + slurm.is_task())"
    command = ["env", *FROM_A_SHELL.split(), sys.executable, "-c", probe]
    on_terminal = (
        "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
    )
    redirected = "sh", "-c", '"$@" </dev/null >/dev/null 2>&1', "sh", *command
    detached = {"stdin": subprocess.DEVNULL, "start_new_session": True}
    assert subprocess.call([sys.executable, "-c", on_terminal, *redirected], **detached) == 10
    assert subprocess.call(redirected, **detached) == 11


@pytest.mark.parametrize(("task", "size"), [("slurm_script", 1), ("wrapper.sh", 4)])
def test_a_job_script_is_alone_though_it_inherits_a_step(task, size, tmp_path, monkeypatch):
    (tmp_path / task).write_text("print(flush=True); input()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / task], **pipes) as process:
        process.stdout.readline()
        for each in f"{FIRST_OF_FOUR} ENVIRONMENT=BATCH SLURM_TASK_PID={process.pid}".split():
            monkeypatch.setenv(*each.split("="))
        place = ranks.launched()
        process.communicate(b"\n")
    assert place.size == size


def test_a_group_that_cannot_connect_names_the_variable_for_its_interface(bench, monkeypatch):
    def refuse(**_):
        raise RuntimeError("Gloo connectFullMesh failed with 127.0.1.1: Connection refused")

    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "new_group", refuse)
    assert bench(*TWO_STAGE).refused("Connection refused", "GLOO_SOCKET_IFNAME")


def test_the_batches_of_a_shared_run_reach_a_worker_that_is_not_forked(tmp_path, monkeypatch):
    jobs = []
    monkeypatch.setattr(training, "train", jobs.append)
    config = configure(f"{PLUGINS}:Plain", "demo", None, {"dataset.rooms": 3})
    running.train_stages(config, ["only"], RunOptions(out=tmp_path, device="cpu"))
    [job] = jobs
    group = torch.distributed.ProcessGroup(1, 2)
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(group)
    second = replace(job, ranks=ranks.Ranks(1, 2, 1, group))
    batches = StageModule(second, job.detector.stages()[0], job.start).batches
    copy = pickle.loads(pickle.dumps(batches))
    assert [scene.id for scene in copy[0]] == batches.ids(0)[1::2] != []


def test_what_the_started_processes_cannot_do_is_refused(bench, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert bench(*TWO_STAGE, "--seed", "0,1").refused("one method, preset and seed")
    assert bench(*TWO_STAGE, "--devices", 3).refused("2 processes were started")
    assert bench(*TWO_STAGE).refused("cannot meet", "MASTER_ADDR")
