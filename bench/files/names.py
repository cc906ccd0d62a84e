"""Names as people type them."""

import unicodedata
from collections.abc import Iterable

from bench.errors import unknown


def folded(name: str) -> str:
    """The same for any letter case, spacing and encoding of accents."""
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
        """Raises `ValueError` with the likeliest correction."""
        if typed not in self:
            raise ValueError(unknown(self._kind, typed, self._known))
        return typed if typed in self._known else self._alike[folded(typed)][0]
