"""Short fingerprints, for noticing change and for seeding."""

import hashlib
import inspect
from pathlib import Path
from typing import Any


def digest(*facts: object) -> str:
    """Returns a short hash of values whose `repr` says everything about them."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def content_digest(*parts: Any) -> str:
    """Returns a short hash of bytes or contiguous arrays, however large they are."""
    return digest([hashlib.sha256(part).digest() for part in parts])


def derived_seed(*purpose: int | str) -> int:
    """Returns a seed that depends on its purpose alone, and never on earlier random draws."""
    return int(digest(*purpose)[:14], 16)


def source_digest(cls: type) -> str | None:
    """Returns a hash of the source file that defines `cls`, or None if there is no such file."""
    try:
        return digest(Path(inspect.getfile(cls)).read_bytes())
    except OSError, TypeError:
        return None
