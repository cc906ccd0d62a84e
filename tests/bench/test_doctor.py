import json

import numpy as np
import pytest
import torch

from bench.doctor.untrained import REALISTIC
from bench.geometry import iou, trust
from bench.geometry.checks import KERNEL_CHECKS
from tests.standin.faults import spoil, use


def failures(done):
    report = json.loads(done.out)
    failed = [check["name"] for check in report["checks"] if not check["ok"]]
    assert (done.status, report["ok"]) == ((1, False) if failed else (0, True))
    return failed


@pytest.fixture
def operators_only(monkeypatch):
    monkeypatch.setattr("bench.doctor._method_checks", list)


def test_this_machine_passes(bench):
    report = bench("doctor", "--json").json
    assert (report["ok"], report["environment"]["torch"]) == (True, torch.__version__)
    assert report["device"] == ("cuda" if torch.cuda.is_available() else "cpu")
    names = [check["name"] for check in report["checks"]]
    assert set(names) > {*KERNEL_CHECKS, *(f"{method}: detection" for method in REALISTIC)}
    assert sum("a step of" in name for name in names) == 7


def test_a_wrong_cpu_kernel_fails_it_and_the_table_says_why(bench, monkeypatch, operators_only):
    monkeypatch.setattr(iou, "_survivors", lambda ranked, _: np.arange(len(ranked)))
    done = bench("doctor", "--device", "cpu")
    assert (done.status, done.out.count("FAILED")) == (1, 1)
    assert "nms: wrong boxes" in done.out


def test_a_gpu_passes_although_it_draws_other_numbers(bench, gpu):
    done = bench("doctor", "--json")
    assert (failures(done), done.json["device"]) == ([], "cuda")


def test_a_fault_in_torchs_own_kernels_shows_in_the_methods(bench, gpu, monkeypatch):
    monkeypatch.setattr("bench.doctor.REALISTIC", ["tangent_frcnn"])
    gpu.watch = lambda name, _, result: name == "addmm" and result.mul_(1.5).add_(0.3)
    assert failures(bench("doctor", "--json")) == [
        *(
            f"tangent_frcnn: {check}"
            for check in ("a step of rpn", "a step of classifier", "detection")
        ),
        "the bundled model: detection",
    ]


def test_it_renews_the_verdicts(bench, standin, operators_only, monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path))
    for wrong in ["farthest_points"], []:
        with standin() as gpu:
            if wrong:
                spoil(gpu, "_farthest")
            assert failures(bench("doctor", "--json")) == wrong
        with standin():
            use()
            assert list(trust.faults(torch.device("cuda:0"))) == wrong


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_a_mistake(bench):
    assert bench("doctor", "--device", "cuda").refused("finds no CUDA device")
