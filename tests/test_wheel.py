import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FLOORS = "datasets", "examples", "geometry", "methods", "metrics", "reports"


@pytest.mark.slow
def test_a_wheel_from_the_sdist_holds_every_module_under_bench_and_runs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "runs", "data", "build")
    shutil.copytree(ROOT, source, symlinks=True, ignore=litter)
    subprocess.run([sys.executable, "-m", "build", source], check=True, capture_output=True)
    [wheel] = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        modules = {name for name in archive.namelist() if name.endswith(".py")}
        archive.extractall(site)
    floors = (path.relative_to(ROOT) for floor in FLOORS for path in (ROOT / floor).rglob("*.py"))
    top = (
        path.relative_to(ROOT / "bench")
        for own in ("", "cli/", "studies/")
        for path in ROOT.glob(f"bench/{own}*.py")
    )
    assert modules == {f"bench/{path}" for path in (*floors, *top)}

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, text=True
        )

    assert str(site) in python("-c", "import bench.geometry; print(bench.geometry.__file__)")
    run = "run --method tangent_frcnn --data demo --preset quick --epochs 1 --set dataset.rooms=2"
    assert "Results are in" in python("-m", "bench", *run.split())
    assert "chair" in python("-m", "bench", "detect", "--sample", "--out", "sample.json")
    assert "pip install" in python("-m", "bench", "plugin", "new", "mine")
