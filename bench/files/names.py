"""Names as people type them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from bench.errors import unknown


def folded(name: str) -> str:
    """Normalises a name, so that letter case, spacing and the encoding of accents do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Names:
    """Finds the known name that a typed one means: itself, or the only one that folds alike."""

    def __init__(self, kind: str, known: Iterable[str]) -> None:
        self._kind, self._known = kind, dict.fromkeys(known)
        self._alike: dict[str, list[str]] = {}
        for name in self._known:
            self._alike.setdefault(folded(name), []).append(name)

    def __contains__(self, typed: str) -> bool:
        return typed in self._known or len(self._alike.get(folded(typed), ())) == 1

    def __getitem__(self, typed: str) -> str:
        """Returns the known name, or raises `ValueError` with the likeliest correction."""
        if typed not in self:
            raise ValueError(unknown(self._kind, typed, self._known))
        return typed if typed in self._known else self._alike[folded(typed)][0]


def places(names: Sequence[str], among: Sequence[str]) -> list[int]:
    """Returns each name's index in `among`, or −1. Case, spaces, `-` and `_` are ignored."""
    exact = {name: k for k, name in enumerate(among)}
    alike = {letters_of(name): k for name, k in exact.items() if name not in names}
    return [exact[name] if name in exact else alike.pop(letters_of(name), -1) for name in names]


def unknown_classes(model: Sequence[str], dataset: Sequence[str]) -> dict[str, str | None]:
    """Maps each dataset class that the model lacks to a like-named spare class, or to None."""
    found = places(model, dataset)
    spare = [name for name, place in zip(model, found, strict=True) if place < 0]
    lacking = (name for k, name in enumerate(dataset) if k not in found)
    return {name: next(iter(get_close_matches(name, spare, 1, 0.55)), None) for name in lacking}


def letters_of(name: str) -> str:
    return re.sub("[ _-]", "", folded(name))
