"""Tunes the process's memory allocator. Only the command line and training do so."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Stops glibc from returning each step's tensors to the system and faulting them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in (_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**30):
            ctypes.CDLL(None).mallopt(option, size)
