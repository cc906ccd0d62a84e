"""Commands for small runs, and ways to start them and read what they leave."""

import json
import os
import subprocess
import sys
from pathlib import Path

import safetensors.torch
import torch

from tests.conftest import Finished

BENCH = sys.executable, "-m", "bench"
RELEASED = Path(__file__).parents[1] / "released/0.1.0/tangent_frcnn"
PLUGINS = Path(__file__).with_name("plugins.py")
FEW = "--data", "demo", "--set", "dataset.rooms=3"
TWO_STAGE = "run", "--method", f"{PLUGINS}:TwoStage", *FEW, "--device", "cpu"
PLAIN = "run", "--method", f"{PLUGINS}:Plain", "--device", "cpu", "train.validations=0"
TANGENT = "run", "--method", "tangent_frcnn"


def folder(name, data="demo", seed=0):
    return Path("runs", data, name, f"seed{seed}")


def results(name, data="demo"):
    return json.loads((folder(name, data) / "results.json").read_text())


def weights(name, seed=0):
    return safetensors.torch.load_file(folder(name, seed=seed) / "model.safetensors")


def same(a, b):
    return all(torch.equal(a[key], b[key]) for key in a)


def start(*command, **variables):
    variables = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", **variables}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        list(map(str, command)), errors="replace", env=variables, start_new_session=True, **pipes
    )


def ended(process):
    """The pipes close only once the processes that it started have gone too."""
    output = process.communicate(timeout=600)
    assert "Traceback" not in output[1], output[1]
    return Finished(process.returncode, *output)
