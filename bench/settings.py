"""Typed settings: frozen dataclasses whose fields users can change by name."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from itertools import chain
from types import NoneType, UnionType
from typing import Any, Literal, TypeAliasType, cast, get_args, get_origin, get_type_hints

import msgspec

from bench.errors import UserError, unknown

_WORDS = {
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
    **dict.fromkeys(("none", "null", "~", "")),
}
_WANTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number, with a decimal point if any",
    str: "text",
    NoneType: "none",
}


@dataclass(frozen=True)
class NoSettings:
    pass


def setting[T](
    default: T,
    meaning: str,
    low: float = -math.inf,
    high: float = math.inf,
    since: int = 1,
    *,
    affects: Literal["detection", "training", "weights"] | None = None,
) -> T:
    """Declares a setting, with a sentence for `bench list` and for numbers an inclusive range.

    A setting that is added after a release takes a higher `since`. Runs from before it
    then get `default`, whatever their preset says now, so that must be how they behaved.

    `affects` says whether a trained model may be given another value. It may with "detection", as
    for an NMS threshold. With "training" it would have no effect, as for a loss's weight, and with
    "weights" those would mean something else, as for a voxel size.
    """
    metadata = {"meaning": meaning, "range": (low, high), "since": since, "affects": affects}
    return field(default=default, metadata=metadata)


def updated[T](settings: T, changes: object, path: str = "") -> T:
    """Returns a copy of `settings` with `changes`, a nested mapping whose values may be text."""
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
            values[name] = _convert(value, kinds[name], *known[name].metadata.get("range", ()))
        except ValueError as error:
            raise UserError(f"{path}{name} cannot be {value!r}: {error}.") from error
    try:
        return replace(cast(Any, settings), **values)
    except ValueError as error:
        raise UserError(f"{path.rstrip('.') or 'settings'}: {error}.") from error


def walk(settings: Any, path: str = "") -> Iterator[tuple[str, Any, Field[Any]]]:
    """Yields the dotted name, the value and the field of every setting in nested dataclasses."""
    for each in fields(settings):
        value = getattr(settings, each.name)
        if is_dataclass(value):
            yield from walk(value, f"{path}{each.name}.")
        else:
            yield path + each.name, value, each


def flattened(
    tree: Mapping[str, object], path: str = "", joint: str = "."
) -> Iterator[tuple[str, object]]:
    """Yields the dotted name and the value of every leaf of nested mappings."""
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{path}{key}{joint}", joint)
        else:
            yield path + key, value


def assignments_of(values: Mapping[str, object]) -> list[str]:
    """`KEY=VALUE` texts, as `--set` takes them."""
    return [f"{name}={_written(value)}" for name, value in values.items()]


def _written(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_written, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _unknown_setting(settings: Any, path: str, name: str, value: object) -> str:
    """Suggests the setting whose name ends that way, since leaving out groups is the usual slip."""
    typed = name
    while isinstance(value, Mapping) and len(value) == 1:
        [(inner, value)] = value.items()
        typed += f".{inner}"
    if longer := [each for each, _, _ in walk(settings, path) if each.endswith(f".{typed}")]:
        return f"Unknown setting {path + typed!r}. Did you mean {' or '.join(map(repr, longer))}?"
    return unknown("setting", path + name, (path + each.name for each in fields(settings)))


def _convert(value: object, kind: Any, low: float = -math.inf, high: float = math.inf) -> Any:
    """Converts `value` to the type `kind` and checks its range. Text is parsed where need be."""
    options = _options(kind)
    if NoneType in options and _spelt(value) is None:
        return None
    # msgspec knows no Literal of floats, and minds the case of text.
    literals = (get_args(each) for each in options if get_origin(each) is Literal)
    for choice in chain.from_iterable(literals):
        if str(choice).lower() == str(value).strip().lower():
            return choice
    for reading in _spelt, str, lambda each: str(each).strip().lower():
        with suppress(msgspec.ValidationError, TypeError):
            converted = msgspec.convert(_mapped(reading, value), kind, strict=False)
            _mapped(lambda each: _check_range(each, low, high), converted)
            return converted
    raise ValueError(f"write {_wanted(kind)}")


def _options(kind: Any) -> list[Any]:
    """Returns the types that `kind` allows, through unions and `type` aliases."""
    if isinstance(kind, TypeAliasType):
        return _options(kind.__value__)
    if isinstance(kind, UnionType):
        return [option for each in get_args(kind) for option in _options(each)]
    return [kind]


def _mapped(function: Callable[[Any], Any], value: object) -> Any:
    """Applies `function` to every item of lists within lists."""
    if isinstance(value, Mapping):
        raise TypeError("a group is no value")
    if isinstance(value, list | tuple):
        return tuple(_mapped(function, each) for each in value)
    return function(value)


def _spelt(value: object) -> object:
    text = str(value).strip().lower()
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text, str(value))


def _check_range(value: object, low: float, high: float) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it must be finite")
    if isinstance(value, int | float) and not low <= value <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"it must be {allowed}")


def _wanted(kind: Any) -> str:
    kind, *others = options = _options(kind)
    if others:
        return ", or ".join(map(_wanted, options))
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return f"one of {', '.join(map(str, parts))}"
    if origin in (tuple, list):
        count = "" if origin is list or ... in parts else f"{len(parts)} "
        return f"a list in brackets, whose {count}items are each {_wanted(parts[0])}"
    return _WANTED.get(kind, f"a {kind}, which is not supported")
