"""What `pip install` gives in a new environment, with no compiler, GPU or Open3D."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FLOORS = "datasets", "examples", "geometry", "methods", "metrics", "reports"
# Each install tries two of the methods.
METHODS = {"wheel": "tangent_frcnn,votenet", "git": "dbscan_epn,tr3d"}


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(source):
    """`build` makes it from the sdist."""
    output(sys.executable, "-m", "build", source)
    [path] = source.glob("dist/*.whl")
    return path


def git_url(source):
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C", source
    for step in "init", "add .", "commit --no-gpg-sign -m all":
        output(*git, *step.split())
    return f"git+{source.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("kind", METHODS)
def test_a_clean_install_holds_every_module_under_bench_and_runs_the_demo(kind, tmp_path):
    source, programs, work = tmp_path / "source", tmp_path / "venv/bin", tmp_path / "work"
    # Files that git ignores would not be in a user's clone.
    for name in output("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    output(sys.executable, "-m", "venv", programs.parent)
    options = "--no-compile", "--only-binary=:all:", "--constraint", ROOT / "constraints.txt"
    output(programs / "pip", "install", *options, (wheel if kind == "wheel" else git_url)(source))
    shutil.rmtree(source)

    [site] = programs.parent.glob("lib/python*/site-packages")
    assert not [name for name in (*FLOORS, "tests", "perf", "open3d") if (site / name).exists()]
    floors = (path.relative_to(ROOT) for floor in FLOORS for path in (ROOT / floor).rglob("*.py"))
    top = (path.relative_to(ROOT / "bench") for path in (ROOT / "bench").rglob("*.py"))
    modules = {path.relative_to(site / "bench") for path in site.glob("bench/**/*.py")}
    assert modules == {*floors, *top}

    def bench(command):
        bare = os.environ | {"PATH": str(programs), "PYTHONPATH": "", "CUDA_VISIBLE_DEVICES": ""}
        return output(programs / "bench", *command.split(), cwd=work, env=bare)

    work.mkdir()
    bench(f"run --method {METHODS[kind]} --data demo --preset quick --epochs 1 dataset.rooms=2")
    assert len(list(work.glob("runs/demo/*/seed0/report.html"))) == 2
    assert "chair" in bench("detect --sample --out sample.json")
    assert "pip install" in bench("plugin new mine")
    shutil.rmtree(programs.parent)
