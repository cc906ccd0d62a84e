"""The commands that list, start and check plugins."""

import logging
from typing import Annotated

from typer import Argument

from bench.cli.options import Device


def list_plugins(
    name: Annotated[str | None, Argument(help="A method or dataset to describe.")] = None,
) -> None:
    """List methods and datasets, or show one's presets and settings."""
    from bench.cli import catalogue

    if name:
        catalogue.show_plugin(name)
    else:
        catalogue.show_installed()


def new_plugin(name: Annotated[str, Argument(help="Such as my_detector.")]) -> None:
    """Write an installable package with a working detector and its test."""
    from bench.cli import scaffold

    folder = scaffold.new_plugin(name)
    print(
        f"Wrote {folder}/. Next:\n  pip install -e ./{folder}\n"
        f"  bench run --method {name} --data demo"
    )


def check_plugin(
    name: Annotated[str, Argument(help="A method from `bench list`, or file.py:Class.")],
    device: Device = "cpu",
) -> None:
    """Check that each of a method's presets trains, resumes, saves, loads and detects."""
    from bench import contract, registry

    logging.getLogger("bench").setLevel(logging.ERROR)
    for preset in registry.load("method", name, allow_file=True).cls.presets:
        contract.check_method(name, preset, device)
        print(f"{name} ({preset}) keeps the contract.")
