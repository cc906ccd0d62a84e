"""Writes a new method's package."""

import re
from importlib.resources import files
from pathlib import Path

from bench import registry
from bench.errors import UserError
from bench.files import user_path, write_text

_PYPROJECT = """\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "scanbench-{dashed}"
version = "0.1.0"
description = "The {name} detector, a plugin for scanbench"
# Install it beside scanbench, which brings torch and NumPy.

[project.entry-points."bench.methods"]
{name} = "{package}.detector:{cls}"

[tool.setuptools]
packages = ["{package}"]
"""
_TEST = """\
import pytest
from bench.contract import check_method

from {package}.detector import {cls}


@pytest.mark.parametrize("preset", {cls}.presets)
def test_it_trains_resumes_and_loads(preset):
    # This raises at the first broken promise.
    check_method("{name}", preset)
"""
_README = """\
# {name}

A detector for scanbench, in `{package}/detector.py`.

```sh
pip install -e .
bench plugin check {name}
bench run --method {name} --data demo
```
"""


def new_plugin(name: str, parent: Path | str = ".") -> Path:
    """Writes the installable package `<parent>/<name>`, with the example detector and a test."""
    if not re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > 60:
        raise UserError(f"{name!r} cannot name a method. Use lower-case words, as in my_detector.")
    if any(entry.name == name for kind in registry.KINDS for entry in registry.installed(kind)):
        raise UserError(f"There is a plugin named {name} already. Choose another name.")
    if (folder := user_path(parent) / name).exists():
        raise UserError(f"{folder} exists. Choose another name, or move it away.")
    # The prefix and the suffix keep both clear of other packages and of the example's own names.
    package, cls = f"scanbench_{name}", name.title().replace("_", "") + "Method"
    example = files("bench.examples").joinpath("voxel_detector.py").read_text("utf-8")
    names = {"name": name, "dashed": name.replace("_", "-"), "package": package, "cls": cls}
    write_text(folder / "pyproject.toml", _PYPROJECT.format(**names))
    write_text(folder / "README.md", _README.format(**names))
    write_text(folder / "tests" / "test_detector.py", _TEST.format(**names))
    write_text(folder / package / "__init__.py", "")
    write_text(folder / package / "detector.py", example.replace("VoxelDetector", cls))
    return folder
