"""Runs `bench` without the calls that Windows lacks. Its files and signals are still Linux's."""

import os
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

# These have builds or branches of their own for Windows, so they see the real system.
for library in "filelock", "joblib", "numba", "pytorch_lightning", "trimesh":
    import_module(library)

sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
for name in "fork", "getuid", "killpg", "sched_getaffinity", "setsid":
    delattr(os, name)
process = SimpleNamespace(memory_info=lambda: SimpleNamespace(peak_wset=2e9))
sys.modules["psutil"] = SimpleNamespace(Process=lambda: process)
start = subprocess.Popen.__init__


def start_plainly(self, *arguments, **options):
    assert not {"pass_fds", "preexec_fn"} & options.keys()
    start(self, *arguments, **options)


subprocess.Popen.__init__ = start_plainly
for name in "devices.launch", "devices.machine", "engine.loader":
    import_module(f"bench.{name}").sys = SimpleNamespace(**vars(sys) | {"platform": "win32"})

if __name__ == "__main__":
    import_module("bench.cli").main()
