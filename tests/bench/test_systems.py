"""Other operating systems, and other releases of the libraries."""

import sys
from pathlib import Path

import pytest
from pytorch_lightning.trainer.connectors.signal_connector import _SignalConnector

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
