"""Numba's disk cache, changed so that it neither fails a call nor gives an outdated kernel."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from bench.errors import require_private

_FAULTS = OSError, EOFError, pickle.UnpicklingError


def keep_on_disk(kernel: Any) -> None:
    """Where there is no folder to write to, each process compiles `kernel` anew."""
    # With NUMBA_DISABLE_JIT it is a plain function.
    if is_jitted(kernel):
        require_private("numba", kernel, "_cache.save_overload")
        # Numba raises RuntimeError when it finds no such folder.
        with suppress(RuntimeError, OSError):
            kernel._cache = _Cache(kernel.py_func)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function = function

    def load_overload(self, signature: object, context: object) -> object:
        try:
            return super().load_overload(self._key(signature), context)
        except _FAULTS:
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        try:
            super().save_overload(self._key(signature), compiled)
        except _FAULTS:
            # The index is written first, and may now name a file that holds an older kernel.
            with suppress(OSError):
                self.flush()

    def _key(self, signature: object) -> object:
        """Numba watches only a kernel's own file, though it compiles in what that file imports."""
        files: set[str] = set()
        pending = [self._function]
        while pending:
            function = pending.pop()
            if (file := function.__code__.co_filename) not in files:
                files.add(file)
                names = function.__globals__.copy()
                pending += [each.py_func for each in names.values() if is_jitted(each)]
        sources = b"".join(Path(file).read_bytes() for file in sorted(files))
        return signature, hashlib.sha256(sources).hexdigest()
