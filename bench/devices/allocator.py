"""A setting of the whole process, which only the command line and training make."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Otherwise glibc returns each step's tensors to the system, and faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in (_MMAP_THRESHOLD, 2**25), (_TRIM_THRESHOLD, 2**30):
            ctypes.CDLL(None).mallopt(option, size)
