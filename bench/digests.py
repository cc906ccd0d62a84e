"""Short fingerprints, for noticing change and for seeding."""

import hashlib
import inspect
from pathlib import Path
from typing import Any


def digest(*facts: object) -> str:
    """Of values whose `repr` says everything about them."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def content_digest(*parts: Any) -> str:
    """Of bytes or contiguous arrays, however large."""
    return digest([hashlib.sha256(part).digest() for part in parts])


def derived_seed(*purpose: int | str) -> int:
    """A seed that depends on what it is for, and never on what was drawn before."""
    return int(digest(*purpose)[:14], 16)


def source_digest(cls: type) -> str | None:
    """Of the file that defines `cls`, if there is one."""
    try:
        return digest(Path(inspect.getfile(cls)).read_bytes())
    except (OSError, TypeError):
        return None
