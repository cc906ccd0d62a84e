"""Protocols in words."""

from collections.abc import Mapping
from typing import Any

_SELF_EVIDENT = "dataset", "split", "scenes", "official"
_UNSPOKEN = "version", "scene_ids", "classes", "scans"


def describe(protocol: Mapping[str, Any]) -> str:
    facts = [f"{protocol['scenes']} scene{'s' * (protocol['scenes'] != 1)}"]
    facts += ["not the official split"] if protocol["official"] is False else []
    facts += [
        f"{key}: {_spoken(value)}"
        for key, value in protocol.items()
        if key not in _SELF_EVIDENT + _UNSPOKEN
    ]
    return f"{protocol['dataset']} {protocol['split']} ({', '.join(facts)})"


def differing_keys(own: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Lists the keys that differ. `scans` counts only if both have it, unlike older runs."""
    unsaid = "scans" not in own or "scans" not in other
    keys = (key for key in {**own, **other} if not (key == "scans" and unsaid))
    return [key for key in keys if own.get(key) != other.get(key)]


def differences(own: Mapping[str, Any], first: Mapping[str, Any]) -> list[str]:
    if own["dataset"] != first["dataset"]:
        return [f"the dataset is {own['dataset']}, not {first['dataset']}"]
    differing = differing_keys(own, first)
    if "scans" in differing and "scene_ids" in differing:
        differing.remove("scans")
    if "scene_ids" in differing and {"split", "scenes"} & set(differing):
        differing.remove("scene_ids")
    phrases = {
        "scene_ids": "it has other scenes",
        "classes": "it has other classes",
        "scans": "its scans have other points, colours or instance labels",
    }
    return [
        phrases.get(key) or f"{key} is {_spoken(own.get(key))}, not {_spoken(first.get(key))}"
        for key in differing
    ] or ["the ground truth differs by more than 1 mm"]


def _spoken(value: object) -> str:
    if value is None:
        return "unstated"
    return str(value).lower() if isinstance(value, bool) else str(value)
