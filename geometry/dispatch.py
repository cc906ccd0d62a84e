"""How an operator finds its kernel: Numba for host memory, Triton for CUDA tensors."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import numba
import numpy as np

from bench.geometry.kernel_cache import keep_on_disk

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", np.ndarray, "Tensor")

_PROCESS = os.getpid()


def _compile[F: Callable[..., Any]](function: F, **options: bool) -> F:
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    keep_on_disk(compiled)
    return compiled


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles `function` for the CPU on its first call, and keeps the result on disk if it can."""
    return _compile(function)


def parallel_kernel[F: Callable[..., Any]](function: F) -> F:
    """Like `kernel`, with `prange` loops spread over the cores. Only Python can call it.

    A forked process, such as a loader's worker, gets a serial copy, since OpenMP would end it.
    """
    copy = FunctionType(function.__code__, function.__globals__)
    # Numba names its cache's files by this, and does not tell the two compilations apart.
    copy.__qualname__ = f"{function.__qualname__}_serial"
    parallel, serial = _compile(function, parallel=True), _compile(copy)
    return cast(Any, lambda *each: (parallel if os.getpid() == _PROCESS else serial)(*each))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `kernel`, for a small function that inner loops call."""
    return _compile(function, forceinline=True)


def formula[F: Callable[..., Any]](function: F) -> F:
    """Branch-free arithmetic that both backends share.

    CPU kernels inline it, and `cuda.porting.port` hands the same source to Triton. It may use
    `min`, `max`, `abs`, `sqrt`, `cos`, `sin`, `where` and other formulas.
    """
    return inlined(function)


@inlined
def where(condition: bool, chosen: float, otherwise: float) -> float:
    return chosen if condition else otherwise


@dataclass(frozen=True)
class Operator:
    """Work that has a CUDA kernel. Where its first argument lies picks the backend."""

    name: str
    """The operator's key in `checks.KERNEL_CHECKS`."""
    host: Callable[..., Any]
    cuda: str
    """`module:function` in `bench.geometry.cuda`, which can be imported only where Triton is."""
    fallback: Callable[..., Any] | None = None
    """What runs on a GPU on which the kernel fails. If it is None, the host does the work."""
    run_on_gpu: ClassVar[Callable[[Operator, Sequence[Any]], Any]]
    """Gives the result for CUDA tensors. The package's `__init__` sets it."""

    def __call__(self, *arguments: Any) -> Any:
        return self.run_on_gpu(arguments) if on_cuda(arguments[0]) else self.host(*arguments)


def operator[F: Callable[..., Any]](name: str, cuda: str) -> Callable[[F], F]:
    """Makes a function for the host an `Operator`. It must return its results, not fill them in."""
    return lambda host: cast(Any, Operator(name, host, cuda))


def on_cuda(array: object) -> bool:
    return getattr(array, "is_cuda", False)


def on_host[A: (np.ndarray, Tensor)](array: A, dtype: type) -> np.ndarray:
    """A NumPy array or a CPU tensor in the form that kernels take, copied only if need be."""
    plain = array if isinstance(array, np.ndarray) else array.detach().numpy()
    return np.require(plain, dtype, ["C", "W"])


def like[A: (np.ndarray, Tensor)](model: A, result: np.ndarray) -> A:
    """Returns `result` as a tensor if `model` is one, and else as it is."""
    if isinstance(model, np.ndarray):
        return result
    import torch

    return torch.from_numpy(result)
