"""Checks the layout of parsed JSON, so that an edited file fails at the door."""

from types import NoneType
from typing import Any

NUMBER = int, float
MAYBE_NUMBER = int, float, NoneType


def check_layout(value: object, layout: Any, name: str = "") -> None:
    """`layout` is a type, a tuple of them, a list of one layout, or a dictionary of layouts.

    In a dictionary, a key that ends in "?" may be absent or null, and `str` stands for every key.
    """
    kind = type(layout) if isinstance(layout, list | dict) else layout
    if not isinstance(value, kind):
        raise ValueError(f"{name or 'it'} cannot be {str(value)[:40]}")
    if isinstance(layout, list) and isinstance(value, list):
        for k, each in enumerate(value):
            check_layout(each, layout[0], f"{name}[{k}]")
    elif isinstance(layout, dict) and isinstance(value, dict):
        for key, inner in (dict.fromkeys(value, layout[str]) if str in layout else layout).items():
            if str not in layout and key.endswith("?") and value.get(key := key[:-1]) is None:
                continue
            path = f"{name}.{key}".lstrip(".")
            if key not in value:
                raise ValueError(f"it has no {path!r}")
            check_layout(value[key], inner, path)
