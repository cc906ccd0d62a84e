"""The device that a run uses, and the facts about the machine that its results record."""

import logging
import os
import platform
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
import torch

from bench import __version__
from bench.errors import UserError, first_line, unknown

log = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """Returns the named device. "auto" is the GPU if torch can use it, and otherwise the CPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise UserError(unknown("device", name, ("auto", "cpu", "cuda")))
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (fault := gpu_fault()):
        return torch.device("cuda")
    if name == "cuda":
        raise UserError(f"{fault}. Use --device cpu.")
    log.warning(f"{fault}. The CPU does the work instead.")
    return torch.device("cpu")


def gpu_fault() -> str | None:
    """Returns why torch cannot compute on this process's GPU, or None if it can."""
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no CUDA device here"
    local = os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID")
    try:
        # Each process that touches a GPU keeps memory on it, so none may try another's.
        own = int(local) % torch.cuda.device_count() if local else torch.cuda.current_device()
        torch.ones(1, device=torch.device("cuda", own))
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot use this GPU ({first_line(error)})"
    return None


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def processes() -> int:
    """Returns how many of this run's processes share this machine's cores."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def share_cores() -> None:
    threads = max(1, cores() // processes())
    torch.set_num_threads(min(threads, torch.get_num_threads()))
    numba.set_num_threads(min(threads, numba.get_num_threads()))


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def peak_memory_gb(device: torch.device) -> float:
    """Returns the peak memory of the GPU, or of this process on the CPU. It is 0 if unknown."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    with suppress(ImportError):
        import resource

        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    # Windows has no `resource`.
    with suppress(ImportError, AttributeError):
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e9
    return 0.0


def environment(device: torch.device) -> dict[str, Any]:
    return {
        "device": device.type,
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "cpu": _processor(),
        "cores": cores(),
        "platform": platform.platform(),
        "python": platform.python_version(),
        "scanbench": __version__,
        # Unlike the package's version, this names the build, as in 2.16.0+cu132.
        "torch": str(torch.__version__),
        **{name: version(name) for name in ("pytorch-lightning", "numba", "numpy")},
    }


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
