"""Classes are matched by name between a model and a dataset."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from bench.files.names import folded


def places(names: Sequence[str], among: Sequence[str]) -> list[int]:
    """The index of each name, or −1. Case, spaces, hyphens and underscores do not count."""
    exact = {name: k for k, name in enumerate(among)}
    alike = {letters_of(name): k for name, k in exact.items() if name not in names}
    return [exact[name] if name in exact else alike.pop(letters_of(name), -1) for name in names]


def unknown_classes(model: Sequence[str], dataset: Sequence[str]) -> dict[str, str | None]:
    """The dataset's classes that the model lacks, each with a spare one of a like name, if any."""
    found = places(model, dataset)
    spare = [name for name, place in zip(model, found, strict=True) if place < 0]
    lacking = (name for k, name in enumerate(dataset) if k not in found)
    return {name: next(iter(get_close_matches(name, spare, 1, 0.55)), None) for name in lacking}


def letters_of(name: str) -> str:
    return re.sub("[ _-]", "", folded(name))
