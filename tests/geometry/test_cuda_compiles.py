import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_every_triton_kernel_compiles_for_an_h100(tmp_path):
    pytest.importorskip("triton", reason="Triton is not available on this platform")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("compile_kernels.py")
    done = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {
        *("_mark", "_pairs", "_sweep", "_search", "_project"),
        *("_farthest", "_balls", "_nearest", "_survey"),
        *("_forward", "_feature_gradient", "_weight_gradient"),
    }
