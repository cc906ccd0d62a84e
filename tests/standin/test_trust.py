"""A GPU whose kernels are missing, broken or wrong still gives right results, and says so once."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.datasets.demo import DemoFrames
from bench.devices.machine import choose_device
from bench.engine.evaluation import detect_scene
from bench.errors import UserError
from bench.geometry import references, table_conv_torch, trust
from bench.geometry.checks import KERNEL_CHECKS, TORCH_CHECKS, verdict
from bench.geometry.iou import nms
from bench.geometry.table_conv import table_conv
from bench.metrics.agreement import agree
from bench.trained import load_detector
from tests.bench.runs import FEW, TANGENT, results
from tests.damage import versions
from tests.geometry.inputs import layer, with_gradients
from tests.standin.faults import OUTPUTS, spoil, use

FRAME = DemoFrames(Path(), DemoFrames.defaults).read("val_0001")
RUNS = Path(__file__).parents[1] / "released/0.2.0"
CUDA = torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def unknown_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def record(tmp_path):
    return lambda: next((tmp_path / "cache/gpus").glob("*.json"))


def hide_triton(monkeypatch):
    for name in list(sys.modules):
        if name.startswith("bench.geometry.cuda."):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "triton", None)


def hide_compiler(monkeypatch, gpu):
    """Triton's own builder runs before each launch, as it does for a kernel's first."""
    from triton.runtime.build import compile_module_from_src

    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    gpu.kernels = dict.fromkeys(gpu.kernels, lambda *_, **__: compile_module_from_src("", "stub"))


def detects_right(run):
    on_gpu, on_cpu = (
        detect_scene(load_detector(run, device=device), FRAME, 0).detections
        for device in ("auto", "cpu")
    )
    return len(on_cpu) > 0 and agree(on_gpu, on_cpu)


@pytest.mark.parametrize("run", ["pretrained", RUNS / "tangent_frcnn-quick"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("triton", "triton"), ("compiler", "C compiler"), ("kernel", "table_conv (wrong values")],
)
def test_detections_are_right_after_one_notice(fault, cause, run, gpu, monkeypatch, notices):
    if fault == "triton":
        hide_triton(monkeypatch)
    elif fault == "compiler":
        hide_compiler(monkeypatch, gpu)
    else:
        spoil(gpu, "_forward")
    assert detects_right(run)
    [notice] = notices()
    assert cause in notice


@pytest.mark.parametrize("kernel", OUTPUTS)
def test_each_wrong_kernel_is_found_and_its_operator_is_then_right(kernel, gpu, notices):
    assert OUTPUTS.keys() == gpu.kernels.keys()
    spoil(gpu, kernel)
    use()
    [notice] = notices()
    assert f"{OUTPUTS[kernel][1]} (" in notice
    checks = KERNEL_CHECKS | TORCH_CHECKS
    assert [verdict(*each, CUDA).fault for each in checks.items()] == [None] * len(checks)


def test_the_main_job_trains_in_bfloat16_without_triton(bench, gpu, monkeypatch):
    hide_triton(monkeypatch)
    done = bench(*TANGENT, *FEW, "--preset", "quick", "--epochs", 1, "--workers", 0, "--name", "it")
    assert (done.status, done.err.count("cannot use their kernels")) == (0, 1), done.err
    assert results("it")["environment"]["device"] == "cuda"


def test_the_verdicts_are_kept_for_one_gpu_and_its_software(standin, notices, monkeypatch):
    def checks(**kind):
        with standin(**kind) as gpu:
            spoil(gpu, "_balls")
            use()
            return gpu.launches["_farthest"] > 0

    assert [checks(), checks(), checks(name="Another")] == [True, False, True]
    assert [("ball_query" in each) for each in notices()] == [True] * 3
    for version in "torch.__version__", "triton.__version__", "bench.geometry.trust.__version__":
        monkeypatch.setattr(version, "99")
        assert [checks(), checks()] == [True, False]
    monkeypatch.setenv("CC", "another")
    assert checks()


def test_a_kernel_that_fails_only_for_a_later_shape_is_given_up_then(gpu, notices):
    use()
    gpu.kernels["_feature_gradient"] = lambda *_, **__: [][0]
    inputs = layer(50, 60, 9, 5, 6, 0.2, "cuda")
    for _ in range(2):
        found, plain = (
            with_gradients(each, *inputs) for each in (table_conv, references.table_conv)
        )
        assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(found, plain, strict=True))
    [notice] = notices()
    assert "table_conv (IndexError" in notice


@pytest.mark.parametrize("kernel", ["_forward", "_feature_gradient", "_weight_gradient"])
def test_a_kernel_that_is_wrong_only_for_a_later_layer_gives_no_wrong_value(kernel, gpu, notices):
    use()
    spoil(gpu, kernel)
    inputs = layer(50, 60, 9, 64, 32, 0.2, "cuda")
    found, plain = (with_gradients(each, *inputs) for each in (table_conv, references.table_conv))
    assert all(torch.allclose(a, b, atol=1e-3) for a, b in zip(found, plain, strict=True))
    [notice] = notices()
    assert "table_conv (wrong values for a layer" in notice


def test_nms_does_not_use_an_iou_kernel_that_failed(gpu):
    spoil(gpu, "_pairs")
    boxes = torch.tensor(references.random_boxes(np.random.default_rng(0), 400))
    assert (
        nms(boxes.cuda(), boxes[:, 0].cuda(), 0.1).tolist() == nms(boxes, boxes[:, 0], 0.1).tolist()
    )
    assert list(trust.faults(CUDA)) == ["box_iou"]


def test_a_kernel_that_kills_the_context_is_the_only_one_blamed(standin):
    def illegal(*_, **__):
        gpu.watch = illegal
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    with standin() as gpu:
        gpu.kernels["_farthest"] = illegal
        with pytest.raises(UserError, match=r"farthest_points crashed.*Repeat the command"):
            use()
    with standin() as gpu:
        gpu.kernels["_farthest"] = illegal
        use()
        assert [each.name for each in trust.examine(CUDA) if each.fault] == ["farthest_points"]


def test_a_busy_gpu_leaves_no_lasting_verdict(standin):
    def busy(*_, **__):
        raise RuntimeError("Triton Error [CUDA]: out of memory")

    for expected in ["ball_query"], []:
        with standin() as gpu:
            gpu.kernels |= {"_balls": busy} if expected else {}
            use()
            assert list(trust.faults(CUDA)) == expected


def test_bad_input_and_lack_of_memory_are_not_held_against_a_kernel(gpu, notices, record):
    def exhausted(*_, **__):
        raise torch.OutOfMemoryError

    right, gpu.kernels["_balls"] = gpu.kernels["_balls"], exhausted
    with pytest.raises(torch.OutOfMemoryError):
        use()
    gpu.kernels["_balls"] = right
    use()
    with pytest.raises(RuntimeError, match="same device"):
        table_conv(torch.ones(1, 1, device="cuda"), torch.zeros(1, 1), torch.ones(1, 1, 1))
    assert (notices(), json.loads(record().read_text())) == ([], dict.fromkeys(KERNEL_CHECKS))


def test_a_kernel_whose_check_ends_the_process_is_left_out_the_next_time(standin, notices, record):
    left = []
    with standin() as gpu:
        gpu.kernels["_nearest"] = lambda *_, **__: (left.append(record().read_text()), sys.exit())
        with pytest.raises(SystemExit):
            use()
    assert "k_nearest" not in record().read_text(), "Ctrl-C is no fault of the kernel's"
    record().write_text(*left)
    with standin() as gpu:
        del gpu.kernels["_nearest"]
        use()
    [notice] = notices()
    assert "k_nearest (its check crashed)" in notice


def test_no_damage_to_the_record_lets_a_wrong_kernel_in(standin, record):
    def is_right():
        with standin() as gpu:
            spoil(gpu, "_mark")
            return verdict("it", KERNEL_CHECKS["points_in_boxes"], CUDA).fault is None

    assert is_right()
    assert all(is_right() for _ in versions(record(), 8))


def test_without_a_cache_each_process_checks_for_itself(gpu, notices, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    spoil(gpu, "_pairs")
    use()
    assert len(notices()) == 1


def test_a_gpu_that_torch_has_no_code_for_gives_way_to_the_cpu(gpu, notices, bench):
    def refuse(*_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    gpu.watch = refuse
    assert choose_device("auto").type == "cpu"
    [notice] = notices()
    assert "no kernel image" in notice
    bench(*TANGENT, *FEW, "--device", "cuda").refused("no kernel image", "--device cpu")


@pytest.mark.parametrize(
    "shape", [(300, 450, 9, 7, 32, 0.3), (0, 4, 9, 8, 8, 1), (6, 0, 9, 8, 8, 0), (6, 6, 9, 0, 8, 0)]
)
def test_gather_and_matmul_is_the_convolution_in_any_number_of_runs(shape, gpu, monkeypatch):
    hide_triton(monkeypatch)
    monkeypatch.setattr(table_conv_torch, "_GATHERED_AT_ONCE", 5000)
    inputs = layer(*shape, "cuda")
    found, plain = (with_gradients(each, *inputs) for each in (table_conv, references.table_conv))
    for pair in zip(found, plain, strict=True):
        np.testing.assert_allclose(*(each.numpy(force=True) for each in pair), atol=2e-4)
