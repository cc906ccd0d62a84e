"""Reading with errors that name the file, and writing that never leaves half a file."""

import json
import os
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench import limits
from bench.errors import UserError


def user_path(text: Path | str) -> Path:
    # pathlib's own expansion raises for an unknown user.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def cache_folder() -> Path:
    """Returns the cache folder, or a temporary one if the user's own cannot be written."""
    if chosen := os.environ.get("BENCH_CACHE"):
        return user_path(chosen)
    users = user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "scanbench"
    with suppress(OSError):
        users.mkdir(parents=True, exist_ok=True)
    return users if os.access(users, os.W_OK) else Path(_temporary_cache().name)


@cache
def _temporary_cache() -> TemporaryDirectory[str]:
    return TemporaryDirectory(ignore_cleanup_errors=True)


@contextmanager
def reading(path: Path, *faults: type[Exception], most: int = limits.FILE_BYTES) -> Iterator[None]:
    """Turns a failure to open or parse `path`, or over `most` bytes, into a `UserError`."""
    malformed: tuple[type[Exception], ...] = (ValueError, OverflowError, RecursionError, *faults)
    try:
        if path.is_file():
            limits.check(path.stat().st_size, most, "bytes")
        yield
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise UserError(f"Cannot read {path}: it asks for more memory than there is.") from error
    except UnicodeError as error:
        raise UserError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from error
    except KeyError as error:
        raise UserError(f"Cannot read {path}: it has no {error}.") from error
    except malformed as error:
        raise UserError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write `path` into a `UserError` that names it."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path that takes the place of `path` once it is completely written."""
    with writing(path):
        if path.exists() and not path.is_file():
            raise OSError("it is not a plain file")
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
        try:
            yield partial
            # Or a machine that loses power could keep the new name and not the content.
            with partial.open("r+b") as file:
                os.fsync(file)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Deletes the half-written files of a killed process. No other may be writing to `folder`."""
    for path in folder.glob(".*.partial.*"):
        path.unlink()


def read_text(path: Path, most: int = limits.PARSED_BYTES) -> str:
    with reading(path, most=most):
        return path.read_text(encoding="utf-8-sig")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def read_json(path: Path) -> Any:
    with reading(path, most=limits.PARSED_BYTES):
        try:
            return json.loads(path.read_bytes(), object_pairs_hook=unique_keys)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON ({error})") from error


def write_json(path: Path, content: object, indent: int | None = None) -> None:
    write_text(path, json.dumps(content, indent=indent, allow_nan=False) + "\n")


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Makes a dictionary and refuses a repeated key, which JSON and YAML parsers would accept."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {repeated!r} appears more than once")
    return mapping
