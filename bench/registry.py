"""Finds methods and datasets by entry point, and imports one only when it is asked for."""

import hashlib
import importlib.util
import inspect
import sys
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal

from bench.errors import UserError, unknown

Kind = Literal["method", "dataset"]
KINDS: tuple[Kind, ...] = ("method", "dataset")


@dataclass(frozen=True)
class Plugin:
    name: str
    cls: Any


def installed(kind: Kind) -> list[EntryPoint]:
    return sorted(entry_points(group=f"bench.{kind}s"), key=lambda entry: entry.name)


def provider(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module


def load(kind: Kind, name: str, allow_file: bool = False) -> Plugin:
    """The plugin registered as `name` or, with `allow_file`, the class at `file.py:Class`.

    Names that were read from a file must not allow files: that would run a stranger's code.
    """
    file, _, attribute = name.rpartition(":")
    if allow_file and name.endswith(".py"):
        raise UserError(f"Name the class too, as in {name}:MyClass.")
    try:
        if allow_file and file.endswith(".py"):
            plugin = Plugin(attribute, _class_in_file(Path(file), attribute))
        else:
            plugin = Plugin(name, _entry(kind, name, allow_file).load())
    except UserError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UserError(f"The {kind} {name!r} failed to import ({cause}).") from error
    base = _base(kind)
    if not (isinstance(plugin.cls, type) and issubclass(plugin.cls, base)):
        raise UserError(f"{name!r} is not a subclass of {base.__module__}.{base.__name__}.")
    if inspect.isabstract(plugin.cls):
        missing = ", ".join(sorted(vars(plugin.cls)["__abstractmethods__"]))
        raise UserError(f"The {kind} {name!r} must define: {missing}.")
    return plugin


def _entry(kind: Kind, name: str, allow_file: bool) -> EntryPoint:
    entries = installed(kind)
    matches = {entry.value: entry for entry in entries if entry.name == name}
    if not matches:
        option = "--method" if kind == "method" else "--data"
        hint = "" if allow_file else f" If it lives in a file, give {option} path/to/file.py:Class."
        raise UserError(unknown(kind, name, (entry.name for entry in entries)) + hint)
    if len(matches) > 1:
        owners = " and ".join(sorted(map(provider, matches.values())))
        raise UserError(f"Both {owners} provide the {kind} {name!r}. Uninstall one of them.")
    return matches.popitem()[1]


def _class_in_file(path: Path, attribute: str) -> Any:
    if not path.is_file():
        raise UserError(f"There is no plugin file {path}.")
    name = f"bench_plugin_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, attribute):
        raise UserError(f"{path} defines no {attribute!r}.")
    return getattr(module, attribute)


def _base(kind: Kind) -> type:
    if kind == "method":
        from bench.methods.detector import Detector

        return Detector
    from bench.datasets.dataset import Dataset

    return Dataset
