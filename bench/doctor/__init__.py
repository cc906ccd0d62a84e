"""Checks that this machine computes right: each operator, and each built-in method."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bench.config import BUNDLED
from bench.datasets.demo import Demo
from bench.datasets.synthetic import Synthetic
from bench.devices import machine
from bench.doctor.untrained import REALISTIC, untrained
from bench.engine.evaluation import detect_scene
from bench.geometry import trust
from bench.geometry.checks import KERNEL_CHECKS, TORCH_CHECKS, Check, Mismatch, verdict
from bench.geometry.iou import box_iou
from bench.geometry.precision import has_fast_bfloat16
from bench.geometry.scene import Detections, Scene
from bench.methods.detector import Detector, total_loss
from bench.metrics.agreement import agree
from bench.progress import track
from bench.trained import load_detector

_CPU = torch.device("cpu")
_PRESET = "paper"
_POINTS = 8000
# With random weights, many choices are near ties. Errors of one part in a million can change a
# tenth of the gradient and a fifth of the boxes.
_SAME_LOSS, _SAME_GRADIENT, _SAME_BOXES = 0.02, 0.3, 0.5
_SAME_MIXED_LOSS = 0.25


def diagnose(device: str = "auto") -> dict[str, Any]:
    """Returns the report of `bench doctor --json`. On a GPU, it checks the kernels afresh."""
    chosen = machine.choose_device(device)
    checks, verdicts = TORCH_CHECKS | dict(_method_checks()), []
    if chosen.type == "cuda":
        chosen = torch.device("cuda", torch.cuda.current_device())
        verdicts += trust.examine(chosen)
    else:
        checks = KERNEL_CHECKS | checks
    verdicts += [
        verdict(name, checks[name], chosen) for name in track(checks, "Checks", len(checks))
    ]
    # A kernel can also fail only at one of the methods' layers.
    late = trust.faults(chosen) if chosen.type == "cuda" else {}
    verdicts = [replace(each, fault=each.fault or late.get(each.name)) for each in verdicts]
    rows = [
        {"name": each.name, "ok": not each.fault, "seconds": each.seconds, "fault": each.fault}
        for each in verdicts
    ]
    if device == "auto" and chosen == _CPU and torch.cuda.is_available():
        rows.insert(0, {"name": "GPU", "ok": False, "seconds": 0.0, "fault": machine.gpu_fault()})
    return {
        "ok": all(row["ok"] for row in rows),
        "device": chosen.type,
        "environment": _environment(chosen),
        "checks": rows,
    }


def _environment(device: torch.device) -> dict[str, Any]:
    capability = torch.cuda.get_device_capability(device) if device.type == "cuda" else ()
    return machine.environment(device) | {
        "capability": ".".join(map(str, capability)) or None,
        "cuda": torch.version.cuda,
        "rocm": torch.version.hip,
        "triton": trust.triton_version(),
        "c_compiler": Path(compiler).name if (compiler := trust.c_compiler()) else None,
    }


def _method_checks() -> Iterator[tuple[str, Check]]:
    for method in REALISTIC:
        build = partial(untrained, method, _PRESET)
        for number, stage in enumerate(build(_CPU).stages()):
            yield f"{method}: a step of {stage.name}", partial(_check_step, build, number)
        yield f"{method}: detection", partial(_check_detection, build)
    yield "the bundled model: detection", _check_bundled_model


@cache
def _scene() -> Scene:
    """Returns the points of a demo room that lie nearest to one of its objects."""
    room = Demo(Path(), Demo.defaults).read("val_0000")
    distances = np.abs(room.points - room.labelled.boxes[0, :3])[:, :2].max(1)
    return room.subset(np.sort(distances.argsort(kind="stable")[:_POINTS]))


def _check_step(
    build: Callable[[torch.device], Detector], stage: int, device: torch.device
) -> None:
    """Compares a training step on `device` with one on the CPU, which may be the same device."""
    # In a thread of its own, the reference is free of any mode that the caller has put torch in.
    with ThreadPoolExecutor(1) as thread:
        expected = thread.submit(_step, build(_CPU), stage, mixed=False).result()
    found = _step(build(device), stage, mixed=False)
    tolerances = {"loss": _SAME_LOSS, "gradient": _SAME_GRADIENT}
    for (what, tolerance), ours, plain in zip(tolerances.items(), found, expected, strict=True):
        if not (error := (ours - plain).norm() / plain.norm()) <= tolerance:
            raise Mismatch(f"its {what} differs from the CPU's by {error:.1%}")
    if has_fast_bfloat16(device):
        loss, _ = _step(build(device), stage, mixed=True)
        if not (error := abs(loss / expected[0] - 1)) <= _SAME_MIXED_LOSS:
            raise Mismatch(f"its loss in bfloat16 differs from the CPU's by {error:.1%}")


def _step(detector: Detector, number: int, mixed: bool) -> tuple[Tensor, Tensor]:
    """Returns one step's loss and gradient. The weights must change, and stay finite."""
    stage = detector.stages()[number]
    detector.requires_grad_(False)
    parameters = list(stage.module.requires_grad_().train().parameters())
    optimizer, before = stage.optimizer(), _joined(parameters)
    torch.manual_seed(0)
    with DrawsOnHost(), torch.autocast(detector.device.type, torch.bfloat16, mixed):
        loss = total_loss(stage.loss([_scene()]))
    loss.backward()
    gradient = _joined([each.grad for each in parameters if each.grad is not None])
    optimizer.step()
    after, precision = _joined(parameters), "bfloat16" if mixed else "float32"
    if not after.isfinite().all() or torch.equal(after, before):
        raise Mismatch(f"a step in {precision} leaves its weights the same, or not finite")
    return loss.detach().cpu(), gradient


def _joined(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([each.detach().flatten() for each in tensors]).cpu()


def _check_detection(build: Callable[[torch.device], Detector], device: torch.device) -> None:
    _same_detections(build, _scene(), device)


def _check_bundled_model(device: torch.device) -> None:
    room = Synthetic(Path(), Synthetic.defaults).read("val_0000")
    found = _same_detections(lambda each: load_detector(BUNDLED, device=each.type), room, device)
    truth = room.labelled
    hits = (box_iou(truth.boxes, found.boxes) > 0.5) & (truth.labels[:, None] == found.labels)
    if hits.any(1).mean() < 0.5:
        raise Mismatch(f"it finds only {hits.any(1).sum()} of a room's {len(truth)} objects")


def _same_detections(
    build: Callable[[torch.device], Detector], scene: Scene, device: torch.device
) -> Detections:
    detectors = build(_CPU), build(device)
    with DrawsOnHost():
        expected, found = (detect_scene(each, scene, 0).detections for each in detectors)
    if not (len(found) and agree(expected, found, _SAME_BOXES)):
        raise Mismatch(f"its {len(found)} detections are not the CPU's {len(expected)}")
    return found


class DrawsOnHost(TorchFunctionMode):
    """Draws the built-in methods' random numbers on the CPU, since a GPU's would differ."""

    def __torch_function__(
        self, function: Any, _: Any, arguments: Sequence[Any] = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        if function in (torch.rand, torch.randperm) and "device" in keywords:
            return function(*arguments, **keywords | {"device": _CPU}).to(keywords["device"])
        if function is torch.rand_like:
            return torch.rand(arguments[0].shape).to(arguments[0].device)
        if function is torch.nn.functional.dropout:
            values, *rest = arguments
            return values * function(torch.ones(values.shape), *rest, **keywords).to(values)
        return function(*arguments, **keywords)
