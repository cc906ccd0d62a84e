"""Imports a Python file by its path, such that it can import the files beside it."""

import sys
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import cloudpickle

from bench.digests import digest

_siblings: dict[str, dict[str, bytes | None]] = {}
"""By folder, the modules that were imported from it, with their source at that time."""
_searched: list[str] = []
"""The folders that were added to `sys.path`, the latest first."""


def import_file(path: Path) -> ModuleType:
    """Runs the file anew. Both `import sibling` and `from . import sibling` work in it."""
    name, folder = f"bench_plugin_{digest(path.resolve())}", str(path.resolve().parent)
    _forget_outdated(folder)
    spec = spec_from_file_location(name, path.resolve(), submodule_search_locations=[folder])
    assert spec is not None
    assert spec.loader is not None
    before = {each for each in sys.modules if not each.startswith(name)}
    sys.modules[name] = module = module_from_spec(spec)
    sys.path.insert(0, folder)
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(folder)
        _search_after_libraries(folder)
        for each in sys.modules.keys() - before:
            top = each.partition(".")[0]
            if top == name or (top not in before and _came_from(folder, top)):
                # Worker processes may not be able to import it.
                cloudpickle.register_pickle_by_value(sys.modules[each])
                if each != name:
                    _siblings.setdefault(folder, {})[each] = _source(each)
    return module


def _search_after_libraries(folder: str) -> None:
    """Puts `folder` last on `sys.path`, so late imports find it but no library is shadowed."""
    usual = [each for each in sys.path if each not in _searched]
    _searched[:] = [each for each in dict.fromkeys([folder, *_searched]) if each not in usual]
    sys.path[:] = usual + _searched


def _forget_outdated(folder: str) -> None:
    """Unloads sibling modules that were edited, or whose names clash with one in `folder`."""
    invalidate_caches()
    for other, sources in _siblings.items():
        edited = any(_source(name) != source for name, source in sources.items())
        for name in list(sources):
            top = name.partition(".")[0]
            outdated = edited if other == folder else PathFinder.find_spec(top, [folder])
            if outdated:
                del sources[name]
                sys.modules.pop(name, None)


def _came_from(folder: str, name: str) -> bool:
    spec = PathFinder.find_spec(name, [folder])
    return spec is not None and spec.origin == getattr(sys.modules.get(name), "__file__", None)


def _source(name: str) -> bytes | None:
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return file.read_bytes() if file.is_file() else None
