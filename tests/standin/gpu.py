"""A stand-in for CUDA, so that a machine without a GPU can run everything that a GPU would.

All arithmetic is the CPU's. A table of storages says which of two GPUs each tensor is meant to
be on, and torch's two kinds of mode keep it up to date, refuse what CUDA refuses, and count.
"""

import os
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock
from weakref import WeakKeyDictionary, WeakSet

import torch
import torch._dynamo  # It would look for a driver if it were first imported within.
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from bench.geometry import transfers, trust
from tests.standin import autocast, costs

HOST = torch.device("cpu")
_homes, _pinned = WeakKeyDictionary(), WeakSet()
_STREAM = SimpleNamespace(is_capturing=lambda: False)


def home(tensor):
    return _homes.get(tensor.untyped_storage(), HOST)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


@contextmanager
def unseen():
    """Within, tensors are the plain CPU tensors that they really are."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


class Gpu:
    def __init__(self):
        self.current, self.process = 0, os.getpid()
        # As on CUDA, one seed gives other numbers than on the host.
        self.generator = torch.Generator()
        self.kernels = {}
        """By name, what computes a Triton kernel's results, given the launch's arguments."""
        self.watch = lambda name, arguments, result: None
        self.reset()

    def reset(self):
        self.launches, self.waits = Counter(), Counter()

    def resolve(self, device):
        device = torch.device(device)
        unnumbered = device.type == "cuda" and device.index is None
        return torch.device("cuda", self.current) if unnumbered else device

    def place(self, tree, device):
        if os.getpid() != self.process:
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
        _homes.update((each.untyped_storage(), device) for each in tensors_in(tree))
        return tree

    def copy(self, tensor, device, dtype=None, non_blocking=False):
        """Only a copy from or to pinned memory can leave the host free."""
        pinned = device == HOST or tensor.untyped_storage() in _pinned
        self.waits["copy"] += bool(tensor.numel()) and not (non_blocking and pinned)
        with unseen():
            result = tensor.to(dtype or tensor.dtype, copy=True)
        return result if device == HOST else self.place(result, device)

    def launch(self, kernel, grid, *arguments, **constants):
        name, given = kernel.__name__, tensors_in(arguments)
        assert {home(each) for each in given} == {self.resolve("cuda")}, f"{name}: another device"
        assert all(each.is_contiguous() for each in given), f"{name}: not contiguous"
        assert all(size < 2**16 for size in grid[1:]), f"{name}: a grid of {grid}"
        self.launches[name] += 1
        if all(grid):
            with unseen():
                self.kernels[name](*arguments, **constants)

    @contextmanager
    def selected(self, device):
        before, self.current = self.current, self.resolve(device).index
        try:
            yield
        finally:
            self.current = before

    @contextmanager
    def drawing(self):
        before = torch.get_rng_state()
        torch.set_rng_state(self.generator.get_state())
        yield
        self.generator.set_state(torch.get_rng_state())
        torch.set_rng_state(before)


class _Operators(TorchDispatchMode):
    """Sees each of torch's kernels, in the backward pass too."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu, self.latest = gpu, HOST

    def __torch_dispatch__(self, operator, _, arguments=(), keywords=None):
        gpu, keywords, name = self.gpu, dict(keywords or {}), operator.overloadpacket.__name__
        with torch._C.DisableTorchFunction():
            given = tensors_in([arguments, keywords])
            device = self._device(name, arguments, given, keywords.get("device"))
            self.latest = device if given else self.latest
            if device == HOST or operator.namespace != "aten":
                return operator(*arguments, **keywords)
            if "device" in keywords:
                keywords["device"] = HOST
            if keywords.get("generator"):
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
            costs.refuse_long_half_sums(name, arguments)
            with ExitStack() as stack:
                if torch.Tag.nondeterministic_seeded in operator.tags:
                    stack.enter_context(gpu.drawing())
                result = operator(*arguments, **keywords)
            gpu.watch(name, arguments, result)
            strays = [each for each in given if home(each) == HOST]
            gpu.waits[name] += costs.waits(name, arguments, strays)
            gpu.launches[name] += costs.launches(operator, arguments, given or tensors_in(result))
            return result if name == "copy_" else gpu.place(result, device)

    def _device(self, name, arguments, given, asked):
        if asked is not None and asked.type == "cuda":
            return self.gpu.resolve(asked)
        if not given:
            # Autograd asks for zeros on the gradient's device, and to C++ that is the host.
            return self.latest if torch._C._current_graph_task_id() >= 0 else HOST
        if not (gpus := {home(each) for each in given} - {HOST}):
            return HOST
        # The host may give a number, indices for a tensor on a GPU, or one side of a copy.
        strict = [] if name == "copy_" else [each for each in given if each.ndim and each.numel()]
        if name in costs.INDEXING and home(arguments[0]) != HOST:
            strict = [each for each in tensors_in(arguments[2:]) if each.ndim]
        elif name.endswith("_") and name != "copy_":
            strict += tensors_in(arguments[0])
        if len(gpus | {home(each) for each in strict}) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")
        return gpus.pop()


class _Calls(TorchFunctionMode):
    """Sees the calls that reach no kernel here: moves between devices, and autocast."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, _, arguments=(), keywords=None):
        gpu, keywords, name = self.gpu, dict(keywords or {}), function.__name__
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *arguments, **keywords)
        if name in ("tensor", "as_tensor", "new_tensor"):
            own = home(arguments[0]) if isinstance(arguments[0], Tensor) else HOST
            device = gpu.resolve(keywords.pop("device", None) or own)
            made = function(*arguments, **keywords)
            return made if home(made) == device else gpu.copy(made, device)
        if name in ("numpy", "__array__", "tolist") and home(arguments[0]) != HOST:
            if not (name == "tolist" or keywords.get("force")):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            arguments = gpu.copy(arguments[0], HOST), *arguments[1:]
        if torch.is_autocast_enabled("cuda"):
            arguments = autocast.cast(name, arguments, lambda each: home(each) != HOST)
        return function(*arguments, **keywords)

    def _move(self, name, tensor, *arguments, copy=False, **keywords):
        device, dtype, lazily = name, None, False
        if name == "to":
            device, dtype, lazily, _ = torch._C._nn._parse_to(*arguments, **keywords)
            device = next(map(home, tensors_in(arguments)), device or home(tensor))
        if (device := self.gpu.resolve(device)) == home(tensor):
            return tensor.to(dtype or tensor.dtype, copy=copy)
        return self.gpu.copy(tensor, device, dtype, lazily)


def _pin(tensor):
    _pinned.add((copy := tensor.clone()).untyped_storage())
    return copy


def _driver(gpu, name, capability):
    def nothing(*_, **__):
        pass

    return {
        "_lazy_init": nothing,
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "current_device": lambda: gpu.current,
        "set_device": lambda device: setattr(gpu, "current", getattr(device, "index", device)),
        "device": gpu.selected,
        "get_device_name": lambda *_: name,
        "get_device_capability": lambda *_: capability,
        "is_bf16_supported": lambda including_emulation=True: (
            including_emulation or capability >= (8, 0)
        ),
        "synchronize": lambda *_: gpu.waits.update(["synchronize"]),
        "manual_seed_all": lambda seed: gpu.generator.manual_seed(seed + 1),
        "get_rng_state": lambda *_: gpu.generator.get_state(),
        "set_rng_state": lambda state, *_: gpu.generator.set_state(state),
        "get_rng_state_all": lambda: [gpu.generator.get_state()],
        "set_rng_state_all": lambda states: gpu.generator.set_state(*states),
        "is_current_stream_capturing": lambda: False,
        "max_memory_allocated": lambda *_: 0,
        "reset_peak_memory_stats": nothing,
    }


@contextmanager
def standin(name="Stand-in", capability=(9, 0)):
    """Each use is like a new process: it knows of its GPUs only what `$BENCH_CACHE` holds."""
    from tests.standin.kernels import KERNELS

    gpu, by_device = Gpu(), torch._C._group_tensors_by_device_and_dtype
    gpu.kernels = dict(KERNELS)

    def grouped(*arguments):
        groups = by_device(*arguments).items()
        return {(home(tensors_in(own)[0]), dtype): own for (_, dtype), own in groups}

    def with_grid(kernel, grid):
        return partial(gpu.launch, kernel, grid)

    tensor = {
        "device": property(home),
        "is_cuda": property(lambda self: home(self) != HOST),
        "pin_memory": _pin,
        "is_pinned": lambda self: self.untyped_storage() in _pinned,
    }
    with ExitStack() as stack:
        for context in (
            mock.patch.multiple(torch.cuda, **_driver(gpu, name, capability)),
            # Optimisers ask whether a graph is being captured.
            mock.patch("torch.accelerator.current_stream", return_value=_STREAM),
            mock.patch.multiple(Tensor, create=True, **tensor),
            mock.patch("torch._C._group_tensors_by_device_and_dtype", grouped),
            mock.patch("triton.runtime.jit.KernelInterface.__getitem__", with_grid),
            mock.patch.object(trust, "_gpus", {}),
            _Calls(gpu),
            _Operators(gpu),
        ):
            stack.enter_context(context)
        transfers.can_pin.cache_clear()
        stack.callback(transfers.can_pin.cache_clear)
        yield gpu
