import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CONVOLUTION = {"_forward", "_feature_gradient", "_weight_gradient"}
OTHERS = [pytest.param(gpu, marks=pytest.mark.slow) for gpu in (75, 80, 89, 90, 120, "gfx942")]


def compiled(cache, *arguments):
    pytest.importorskip("triton", reason="Triton is not available on this platform")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(cache)}
    command = sys.executable, "-m", "tests.geometry.compile_kernels", *map(str, arguments)
    root = Path(__file__).parents[2]
    done = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("gpu", [86, *OTHERS])
def test_every_triton_kernel_compiles_and_fits_the_shared_memory(gpu, tmp_path):
    launches = compiled(tmp_path, gpu)
    assert {each["kernel"] for each in launches} == {
        *("_mark", "_pairs", "_sweep", "_search", "_project"),
        *("_farthest", "_balls", "_nearest", "_survey"),
        *CONVOLUTION,
    }
    kilobytes = 64 if gpu in (75, "gfx942") else 99
    assert max(each["shared"] for each in launches) <= kilobytes * 1024


@pytest.mark.slow
def test_no_presets_convolution_spills_registers_on_an_rtx_30(tmp_path):
    launches = compiled(tmp_path, 86, "layers")
    assert {each["kernel"] for each in launches} == CONVOLUTION
    assert [each for each in launches if each["spilled"]] == []
