"""Typed settings: frozen dataclasses whose fields users can change by name."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from bench.errors import UserError, unknown

T = TypeVar("T")

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


@dataclass(frozen=True)
class NoSettings:
    pass


def setting(
    default: T, meaning: str, low: float = -math.inf, high: float = math.inf, since: int = 1
) -> T:
    """A field with a sentence for `bench list`, and for numbers an inclusive range.

    A method's setting that is added after a release takes a higher `since`. Runs from before it
    then get `default`, whatever their preset says now, so that must be how they behaved.
    """
    metadata = {"meaning": meaning, "range": (low, high), "since": since}
    return field(default=default, metadata=metadata)


def updated(settings: T, changes: object, path: str = "") -> T:
    """A copy of `settings` with `changes`: a nested mapping whose values may still be text."""
    if not isinstance(changes, Mapping):
        names = [name for name, _, _ in walk(settings, path)]
        example = f", such as {names[0]}" if names else ""
        raise UserError(f"{path.rstrip('.')} is a group. Set one of its settings{example}.")
    known = {each.name: each for each in fields(cast(Any, settings))}
    kinds = get_type_hints(type(settings))
    values = {}
    for name, value in changes.items():
        if name not in known:
            raise UserError(_unknown_setting(settings, path, name, value))
        current = getattr(settings, name)
        if is_dataclass(current):
            values[name] = updated(current, value, f"{path}{name}.")
            continue
        try:
            values[name] = _convert(value, kinds[name], known[name].metadata.get("range"))
        except ValueError as error:
            raise UserError(f"{path}{name} cannot be {value!r}: {error}.") from error
    try:
        return replace(cast(Any, settings), **values)
    except ValueError as error:
        raise UserError(f"{path.rstrip('.') or 'settings'}: {error}.") from error


def walk(settings: Any, path: str = "") -> Iterator[tuple[str, Any, Field[Any]]]:
    """The dotted name, the value and the field of every single setting."""
    for each in fields(settings):
        value = getattr(settings, each.name)
        if is_dataclass(value):
            yield from walk(value, f"{path}{each.name}.")
        else:
            yield path + each.name, value, each


def flattened(
    tree: Mapping[str, object], path: str = "", joint: str = "."
) -> Iterator[tuple[str, object]]:
    """The dotted name and the value of everything in mappings within mappings."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{path}{key}{joint}", joint)
        else:
            yield path + key, value


def _unknown_setting(settings: Any, path: str, name: str, value: object) -> str:
    """Suggests the setting whose name ends that way, since leaving out groups is the usual slip."""
    typed = name
    while isinstance(value, Mapping) and len(value) == 1:
        [(inner, value)] = value.items()
        typed += f".{inner}"
    if longer := [each for each, _, _ in walk(settings, path) if each.endswith(f".{typed}")]:
        return f"Unknown setting {path + typed!r}. Did you mean {' or '.join(map(repr, longer))}?"
    return unknown("setting", path + name, (path + each.name for each in fields(settings)))


def _convert(value: object, kind: Any, bounds: tuple[float, float] | None) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    text = str(value).strip()
    if origin in (Union, UnionType) and len(parts) == 2 and NoneType in parts:
        [other] = (part for part in parts if part is not NoneType)
        absent = text.lower() in ("none", "null", "~", "")
        return None if absent else _convert(value, other, bounds)
    if origin in (tuple, list):
        if not isinstance(value, list | tuple):
            raise ValueError("write a list in brackets, such as [1, 2]")
        if origin is list or parts[-1] is Ellipsis:
            parts = parts[:1] * len(value)
        if len(parts) != len(value):
            raise ValueError(f"it takes {len(parts)} values")
        return origin(_convert(each, part, bounds) for each, part in zip(value, parts, strict=True))
    if origin is Literal:
        choices = {str(choice).lower(): choice for choice in parts}
        if text.lower() not in choices:
            raise ValueError(f"choose one of {', '.join(map(str, parts))}")
        return choices[text.lower()]
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError("write true or false")
        return _BOOLEANS[text.lower()]
    if kind in (int, float):
        return _number(text, kind, *(bounds or (-math.inf, math.inf)))
    if kind is str and not isinstance(value, Mapping | list):
        return str(value)
    raise ValueError("write text" if kind is str else f"settings of type {kind} are not supported")


def _number(text: str, kind: type, low: float, high: float) -> float:
    try:
        number = kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number, with a decimal point if any"
        raise ValueError(f"write {wanted}") from None
    if not -math.inf < number < math.inf:
        raise ValueError("it must be finite")
    if not low <= number <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"it must be {allowed}")
    return number
