"""Which CUDA kernels are right on a GPU, and how an operator runs if its kernel is not.

The first use of a GPU runs every operator's check. The verdicts are kept on disk for that model
of GPU and that software, so later processes only read them.
"""

import logging
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from typing import Any

import filelock
import torch

from bench import __version__
from bench.digests import digest
from bench.errors import UserError, first_line
from bench.files import cache_folder, read_json, write_json
from bench.geometry import cuda
from bench.geometry.checks import KERNEL_CHECKS, Mismatch, Verdict, check_variant, verdict
from bench.geometry.dispatch import Operator
from bench.geometry.transfers import moved_to

log = logging.getLogger(__name__)

_CRASHED = "its check crashed"
_TRANSIENT = re.compile("out of memory|ALLOC_FAILED|No space left")
"""Faults that say nothing about a kernel, and so are not kept."""


@dataclass
class _GpuState:
    faults: dict[str, str] = field(default_factory=dict)
    """For each operator whose kernel is not used, the reason."""
    on_trial: str | None = None
    """The operator that is being checked, whose errors are its check's to report."""
    variants: set[tuple[Any, ...]] = field(default_factory=set)
    """The layers whose own compilation of a kernel has been checked."""


_gpus: dict[torch.device, _GpuState] = {}


def run(operator: Operator, arguments: Sequence[Any]) -> Any:
    """The operator's result for CUDA tensors, from its kernel if that is trusted."""
    device = arguments[0].device
    with _current(device):
        gpu = _gpus.get(device) or _first_use(device)
        if operator.name in gpu.faults:
            return _without_kernel(operator, arguments)
        try:
            if operator.fallback and gpu.on_trial is None:
                _check_if_new(gpu, operator, arguments)
            return cuda.launch(operator, arguments)
        except torch.OutOfMemoryError:
            raise
        # A kernel is compiled anew for each layer's shape, and Triton has no one type of error.
        except Exception as error:
            if gpu.on_trial == operator.name:
                raise
            cause = str(error) if isinstance(error, Mismatch) else first_line(error)
        # If the input is at fault, this raises too, and the kernel keeps its standing.
        result = _without_kernel(operator, arguments)
        gpu.faults[operator.name] = cause
        _notify(device, {operator.name: cause})
        return result


def examine(device: torch.device) -> list[Verdict]:
    """Checks each kernel anew and keeps the verdict, unless its check has crashed before."""
    with _current(device), _record(device) as path:
        crashed = {name: fault for name, fault in _read(path).items() if fault == _CRASHED}
        again = f"{_CRASHED}. To try it again, delete {path}"
        return [Verdict(name, again, 0) for name in crashed] + _examine(device, path, {**crashed})


def faults(device: torch.device) -> dict[str, str]:
    """For each operator whose kernel this process does not use on `device`, the reason."""
    return dict(_gpus[device].faults)


def triton_version() -> str | None:
    """Triton's version, or None if it cannot be imported."""
    try:
        import triton
    except ImportError, OSError:
        return None
    return triton.__version__


def c_compiler() -> str | None:
    """The C compiler that Triton builds its launchers with, or None if there is none."""
    return os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")


def _check_if_new(gpu: _GpuState, operator: Operator, arguments: Sequence[Any]) -> None:
    """The convolution is compiled for each layer's widths, which the first use cannot foresee."""
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    variant = operator.cuda, *((each.dtype, each.shape[1:]) for each in tensors)
    if variant not in gpu.variants and all(each.numel() for each in tensors):
        check_variant(operator, arguments)
        gpu.variants.add(variant)


def _without_kernel(operator: Operator, arguments: Sequence[Any]) -> Any:
    if operator.fallback:
        return operator.fallback(*arguments)
    return moved_to(arguments[0].device, operator.host(*moved_to("cpu", tuple(arguments))))


def _current(device: torch.device) -> Any:
    """Triton launches on the current GPU, wherever the tensors are."""
    is_current = device.index == torch.cuda.current_device()
    return nullcontext() if is_current else torch.cuda.device(device)


def _first_use(device: torch.device) -> _GpuState:
    with _record(device) as path:
        if len(known := _read(path)) < len(KERNEL_CHECKS):
            log.info(f"Checking the kernels on {torch.cuda.get_device_name(device)}, this once.")
        _examine(device, path, known)
    if _gpus[device].faults:
        _notify(device, _gpus[device].faults)
    return _gpus[device]


def _examine(device: torch.device, path: Path, known: dict[str, str | None]) -> list[Verdict]:
    """Runs the checks that have no verdict in `known`, which holds None for one that passed."""
    gpu = _gpus[device] = _GpuState({name: fault for name, fault in known.items() if fault})
    verdicts = []
    try:
        for name in [name for name in KERNEL_CHECKS if name not in known]:
            # A compiler that aborts leaves this behind, so that the next process gets further.
            _write(path, known | {name: _CRASHED})
            gpu.on_trial = name
            # Triton prints the whole of a kernel that it cannot assemble.
            with redirect_stdout(StringIO()):
                verdicts.append(verdict(name, KERNEL_CHECKS[name], device))
            known[name] = fault = verdicts[-1].fault
            if fault and not _responds(device):
                known[name] = _CRASHED
                raise UserError(
                    f"The kernel of {name} crashed this process's GPU ({fault}). Repeat the "
                    "command: it then runs without that kernel."
                )
            gpu.faults |= {name: fault} if fault else {}
    finally:
        if gpu.on_trial:
            _write(path, known)
        gpu.on_trial = None
        if len(known) < len(KERNEL_CHECKS):
            del _gpus[device]
    return verdicts


def _responds(device: torch.device) -> bool:
    """Whether the GPU still works. After an illegal address, say, every later call fails too."""
    try:
        return bool(torch.ones(1, device=device).item())
    except RuntimeError as error:
        return bool(_TRANSIENT.search(str(error)))


def _notify(device: torch.device, causes: dict[str, str]) -> None:
    by_cause = defaultdict(list)
    for name, cause in causes.items():
        by_cause[cause].append(name)
    listed = "; ".join(f"{', '.join(names)} ({cause})" for cause, names in by_cause.items())
    log.warning(
        f"These operators cannot use their kernels on {torch.cuda.get_device_name(device)}, and "
        f"run more slowly without them: {listed}. Results stay right. `bench doctor` checks again."
    )


@contextmanager
def _record(device: torch.device) -> Iterator[Path]:
    """Locks and yields the verdicts' file. Other processes wait, and so do not repeat checks."""
    gpu = torch.cuda.get_device_name(device), torch.cuda.get_device_capability(device)
    software = str(torch.__version__), triton_version(), __version__, c_compiler()
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    path = cache_folder() / "gpus" / f"{digest(gpu, software, sources)}.json"
    with ExitStack() as stack:
        # Where nothing can be kept, each process checks for itself.
        with suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
        yield path


def _read(path: Path) -> dict[str, str | None]:
    """The stored verdicts. One that is missing or damaged is left out, and so is checked again."""
    with suppress(UserError):
        if isinstance(stored := read_json(path), dict):
            return {
                name: fault
                for name, fault in stored.items()
                if name in KERNEL_CHECKS and (fault is None or (isinstance(fault, str) and fault))
            }
    return {}


def _write(path: Path, known: dict[str, str | None]) -> None:
    lasting = {name: fault for name, fault in known.items() if not _TRANSIENT.search(fault or "")}
    with suppress(UserError):
        write_json(path, lasting, indent=1)
