import json
import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest
import torch

from bench.cli import main
from bench.geometry import cuda, dispatch, trust
from tests import browsers

if not torch.cuda.is_available():
    # Triton reads this when a kernel is defined, so it is set before any is imported.
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["BENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("BENCH_DATA", None)
    os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
    for kind in "CONFIG", "CACHE", "DATA":
        os.environ[f"WANDB_{kind}_DIR"] = str(tmp_path_factory.mktemp("wandb"))


@pytest.fixture(params=["numba", "triton"])
def device(request, monkeypatch):
    """Where to put tensors to reach each backend. Without a GPU, Triton is interpreted."""
    if request.param == "numba":
        return "cpu"
    if not find_spec("triton"):
        pytest.skip("Triton is not available on this platform")
    # A broken kernel must fail its test, where a user's run would go on without it.
    monkeypatch.setattr(trust, "run", cuda.launch)
    if torch.cuda.is_available():
        return "cuda"
    monkeypatch.setattr(dispatch, "on_cuda", torch.is_tensor)
    return "cpu"


@pytest.fixture
def standin():
    """Gives a context within which there seem to be two GPUs. See `tests/standin/gpu.py`."""
    pytest.importorskip("triton", reason="Triton is not available on this platform")
    if torch.cuda.is_available():
        pytest.skip("there is a real GPU")
    from tests.standin.gpu import standin

    return standin


@pytest.fixture
def notices(monkeypatch):
    """Gives a function that lists the warnings which the product has logged."""
    logger, handler = logging.getLogger("bench"), BufferingHandler(1000)
    handler.setLevel(logging.WARNING)
    monkeypatch.setattr(logger, "handlers", [handler])
    logger.setLevel(logging.INFO)
    return lambda: [record.getMessage() for record in handler.buffer]


@pytest.fixture
def gpu(standin):
    with standin() as gpu:
        yield gpu


@pytest.fixture(scope="session")
def golden():
    return Path(__file__).parent / "golden"


@pytest.fixture(scope="session")
def real_data():
    if "BENCH_TEST_DATA" not in os.environ:
        pytest.skip("needs real scans: set BENCH_TEST_DATA")
    return Path(os.environ["BENCH_TEST_DATA"])


@pytest.fixture(scope="session")
def open3d():
    reason = "needs Open3D and its system libraries"
    return pytest.importorskip("open3d", reason=reason, exc_type=ImportError)


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def refused(self, *phrases):
        """Whether this was a user's mistake: one message that holds `phrases`, and status 2."""
        errors = sum(line.startswith("Error: ") for line in self.err.splitlines())
        assert (self.status, self.out, errors) == (2, "", 1), self.err
        for phrase in phrases:
            assert str(phrase) in self.err
        return True


@pytest.fixture
def bench(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Finished(exit.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def open_page():
    """Opens a file in headless Chromium, and fails on any console error or network request."""
    with browsers.chromium() as open_file:
        yield open_file


@pytest.fixture(params=["chromium", "firefox"])
def browse(request, tmp_path_factory):
    """Opens a file in each browser, and gives a `browsers.Page` once its scene is drawn."""

    def open_file(path, phone=False):
        if request.param == "chromium":
            page = browsers.ChromiumPage(request.getfixturevalue("open_page")(path, phone))
        else:
            page = stack.enter_context(browsers.firefox(tmp_path_factory.mktemp("firefox"), phone))
            page.driver.navigate(Path(path).resolve().as_uri())
        page.settle()
        return page

    with ExitStack() as stack:
        yield open_file
