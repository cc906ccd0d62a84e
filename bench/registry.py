"""Finds methods and datasets by entry point, and imports one only when it is asked for."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import Distribution, EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal

from bench.errors import UserError, unknown
from bench.files import user_path
from bench.provenance import Code, code_of

Kind = Literal["method", "dataset"]
KINDS: tuple[Kind, ...] = ("method", "dataset")


@dataclass(frozen=True)
class Plugin:
    name: str
    cls: Any
    file: Path | None = None
    """The file that the class came from, or None if it is installed."""
    package: Distribution | None = field(default=None, compare=False)

    @cached_property
    def code(self) -> Code:
        return code_of(self.cls, self.package)


def installed(kind: Kind) -> list[EntryPoint]:
    return sorted(entry_points(group=f"bench.{kind}s"), key=lambda entry: entry.name)


def provider(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module


def load(kind: Kind, name: str, allow_file: bool = False) -> Plugin:
    """Loads the plugin registered as `name` or, with `allow_file`, the class at `file.py:Class`.

    Names that were read from a file must not allow files: that would run a stranger's code.
    """
    file, _, attribute = name.rpartition(":")
    if allow_file and name.endswith(".py"):
        raise UserError(f"Name the class too, as in {name}:MyClass.")
    with _importing(kind, name):
        if allow_file and file.endswith(".py"):
            plugin = Plugin(attribute, _class_in_file(user_path(file), attribute), user_path(file))
        else:
            entry = _entry(kind, name, allow_file)
            plugin = Plugin(name, entry.load(), package=entry.dist)
    base = _base(kind)
    if not (isinstance(plugin.cls, type) and issubclass(plugin.cls, base)):
        raise UserError(f"{name!r} is not a subclass of {base.__module__}.{base.__name__}.")
    if inspect.isabstract(plugin.cls):
        missing = ", ".join(sorted(vars(plugin.cls)["__abstractmethods__"]))
        raise UserError(f"The {kind} {name!r} must define: {missing}.")
    if plugin.file:
        # Now, while the modules that it imports are still those beside it.
        _ = plugin.code
    return plugin


def kind_of(name: str) -> Kind:
    """Whether an installed name or a `file.py:Class` is a method or a dataset."""
    file, _, attribute = name.rpartition(":")
    kinds = {entry.name: kind for kind in KINDS for entry in installed(kind)}
    if file.endswith(".py"):
        with _importing("plugin", name):
            found = _class_in_file(user_path(file), attribute)
        return "dataset" if _base("dataset") in getattr(found, "__mro__", ()) else "method"
    if name not in kinds:
        raise UserError(unknown("method or dataset", name, kinds))
    return kinds[name]


@contextmanager
def _importing(kind: str, name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UserError(f"The {kind} {name!r} failed to import ({cause}).") from error


def _entry(kind: Kind, name: str, allow_file: bool) -> EntryPoint:
    entries = installed(kind)
    matches = {entry.value: entry for entry in entries if entry.name == name}
    if not matches:
        option = "--method" if kind == "method" else "--data"
        remedy = f" Install the package that has it or, for a file, give {option} file.py:Class."
        hint = "" if allow_file else remedy
        raise UserError(unknown(kind, name, (entry.name for entry in entries)) + hint)
    if len(matches) > 1:
        owners = " and ".join(sorted(map(provider, matches.values())))
        raise UserError(f"Both {owners} provide the {kind} {name!r}. Uninstall one of them.")
    return matches.popitem()[1]


def _class_in_file(path: Path, attribute: str) -> Any:
    from bench.files.modules import import_file

    if not path.is_file():
        raise UserError(f"There is no plugin file {path}.")
    module = import_file(path)
    if not hasattr(module, attribute):
        raise UserError(f"{path} defines no {attribute!r}.")
    return getattr(module, attribute)


def _base(kind: Kind) -> type:
    if kind == "method":
        from bench.methods.detector import Detector

        return Detector
    from bench.datasets.dataset import Dataset

    return Dataset
