"""Protocols in words."""

from collections.abc import Mapping
from typing import Any

_SELF_EVIDENT = "dataset", "split", "scenes", "official"
_UNSPOKEN = "version", "scene_ids", "classes"


def describe(protocol: Mapping[str, Any]) -> str:
    facts = [f"{protocol['scenes']} scene{'s' * (protocol['scenes'] != 1)}"]
    facts += ["not the official split"] if protocol["official"] is False else []
    facts += [
        f"{key}: {_spoken(value)}"
        for key, value in protocol.items()
        if key not in _SELF_EVIDENT + _UNSPOKEN
    ]
    return f"{protocol['dataset']} {protocol['split']} ({', '.join(facts)})"


def differences(own: Mapping[str, Any], first: Mapping[str, Any]) -> list[str]:
    if own["dataset"] != first["dataset"]:
        return [f"the dataset is {own['dataset']}, not {first['dataset']}"]
    differing = [key for key in {**own, **first} if own.get(key) != first.get(key)]
    if "scene_ids" in differing and {"split", "scenes"} & set(differing):
        differing.remove("scene_ids")
    phrases = {"scene_ids": "it has other scenes", "classes": "it has other classes"}
    return [
        phrases.get(key) or f"{key} is {_spoken(own.get(key))}, not {_spoken(first.get(key))}"
        for key in differing
    ] or ["the ground truth differs by more than 1 mm"]


def _spoken(value: object) -> str:
    return (
        "unstated"
        if value is None
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )
