"""Which code a method is: its package, its commit, and a digest of its source."""

import ast
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from typing import TypedDict

from bench import __version__
from bench.digests import digest

_OURS = "scanbench"


class Code(TypedDict):
    package: str | None
    version: str | None
    commit: str | None
    source: str | None


def code_of(cls: type, package: Distribution | None) -> Code:
    name, file = package.name if package else None, _file_of(cls)
    # An editable install keeps the version that it was installed with.
    version = __version__ if name == _OURS else package.version if package else None
    commit = _installed_commit(package) or (_checked_out_commit(file) if file else None)
    return {"package": name, "version": version, "commit": commit, "source": source_of(cls)}


def same_code(a: Code | None, b: Code | None) -> bool | None:
    """Returns whether both are the same code, or None if that cannot be told.

    Between releases, a built-in method's source changes while its presets stay what they were.
    """
    if not (a and b and a["source"] and b["source"]):
        return None
    if a["source"] == b["source"]:
        return True
    return None if a["package"] == b["package"] == _OURS and a["version"] != b["version"] else False


def followed_by(earlier: Code | None, code: Code) -> Code:
    """Describes a result that both versions of the code contributed to. It matches neither."""
    if not earlier or same_code(earlier, code) is not False:
        return code
    later = f"+{code['source']}"
    return {**code, "source": str(earlier["source"]).removesuffix(later) + later}


def source_of(cls: type) -> str | None:
    """A digest of the file of `cls`, and of each file that it imports, directly or not.

    Libraries are left out: scanbench, and whatever else is installed as a copy. A class without
    a file, as in a notebook, has none.
    """
    if not (file := _file_of(cls)):
        return None
    texts: dict[Path, str] = {}
    own = cls.__module__.partition(".")[0]
    pending = [(file, sys.modules[cls.__module__].__package__ or "")]
    while pending:
        path, package = pending.pop()
        if path.suffix == ".py" and path not in texts:
            texts[path] = decode_source(path.read_bytes())
            specs = (spec for name in _imports(texts[path], package) for spec in _specs(name, own))
            pending += [(Path(each.origin), each.parent or "") for each in specs if each.origin]
    return digest(sorted(texts.values()))


def _file_of(cls: type) -> Path | None:
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return Path(file) if file and file.endswith(".py") and Path(file).is_file() else None


def _imports(text: str, package: str) -> set[str]:
    """Returns every imported name that could be a module, including imports within functions."""
    names: set[str] = set()
    # A file or a line that cannot be imported is one that never is.
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names |= {f"{base}.{alias.name}" for alias in node.names}
    return names


def _specs(name: str, own: str) -> Iterator[ModuleSpec]:
    """Yields the specs of a module and its packages without importing. Libraries give none."""
    top, *inner = name.split(".")
    if top != own and (top == "bench" or top in sys.stdlib_module_names):
        return
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    if spec is None or (top != own and _is_installed(spec)):
        return
    while spec:
        yield spec
        places = inner and spec.submodule_search_locations
        spec = PathFinder.find_spec(f"{spec.name}.{inner.pop(0)}", places) if places else None


def _is_installed(spec: ModuleSpec) -> bool:
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    return not {"site-packages", "dist-packages"}.isdisjoint(place.parts)


def _installed_commit(package: Distribution | None) -> str | None:
    """Returns the commit that the package came from, if by `pip install git+URL`."""
    origin = json.loads((package and package.read_text("direct_url.json")) or "{}")
    return origin.get("vcs_info", {}).get("commit_id")


def _checked_out_commit(file: Path) -> str | None:
    """Returns HEAD if git tracks the file. An environment may lie within another repository."""
    git = "git", "-C", str(file.resolve().parent)
    ask = partial(subprocess.run, capture_output=True, check=True, text=True)
    try:
        ask([*git, "ls-files", "--error-unmatch", "--", file.name])
        return ask([*git, "rev-parse", "HEAD"]).stdout.strip()
    except OSError, subprocess.CalledProcessError:
        return None
