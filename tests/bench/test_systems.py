"""Other operating systems, and other releases of the libraries."""

import platform
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from pytorch_lightning.trainer.connectors.signal_connector import _SignalConnector

from bench.devices import allocator
from bench.trained import load_detector
from tests.bench.runs import FEW, PLAIN, ended, results, start


def on_windows(*arguments):
    script = Path(__file__).with_name("as_windows.py")
    return ended(start(sys.executable, "-P", script, *arguments, PYTHONIOENCODING="cp1252"))


@pytest.mark.slow
def test_one_device_trains_and_detects_without_the_calls_that_windows_lacks(bench):
    done = on_windows(*PLAIN, *FEW, "--name", "it")
    assert done.status == 0, done.err
    assert results("it")["timing"]["peak_memory_gb"] == 2
    assert "chair" in on_windows("detect", "--sample", "--out", "sample.json").out


def test_several_devices_are_refused_on_windows(bench, monkeypatch):
    monkeypatch.setattr("bench.devices.launch.sys", type("sys", (), {"platform": "win32"}))
    assert bench(*PLAIN, *FEW, "--devices", 2).refused("Windows", "--devices")


def test_a_lightning_without_the_private_name_is_refused(bench, monkeypatch):
    monkeypatch.delattr(_SignalConnector, "register_signal_handlers")
    assert bench(*PLAIN, *FEW).refused("register_signal_handlers", "pytorch-lightning<")


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")
def test_only_the_command_line_tunes_the_allocator_for_detection(bench, monkeypatch):
    monkeypatch.setattr(allocator, "ctypes", ctypes := Mock())
    load_detector("pretrained")
    assert not ctypes.CDLL().mallopt.called
    bench("list")
    assert ctypes.CDLL().mallopt.called
