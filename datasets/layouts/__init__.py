"""Datasets that come in several folder layouts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from bench.datasets.dataset import Dataset
from bench.errors import UserError
from bench.geometry.scene import Scene


class NotStoredError(UserError):
    """A preprocessed folder lacks what the dataset's `wish` asks for."""


class Layout(ABC):
    """One way to store a dataset. Its methods mean what `Dataset`'s do."""

    def __init__(self, root: Path, settings: Any) -> None:
        self.root, self.settings = root, settings

    @abstractmethod
    def ids(self) -> Sequence[str]:
        """The ids of the scenes found. Empty if the root is not in this layout."""

    @abstractmethod
    def sources(self, scene_id: str) -> Sequence[Path]: ...

    @abstractmethod
    def read(self, scene_id: str) -> Scene: ...

    @abstractmethod
    def variant(self) -> Mapping[str, Any]: ...

    def remarks(self, ids: Sequence[str]) -> Sequence[str]:
        return ()

    def stored_split(self, scene_id: str) -> str:
        """The split that the files put a scene in, for a dataset whose ids do not tell it."""
        raise NotImplementedError


class LayoutDataset(Dataset):
    """Reads the root in the first of its `layouts` that finds a scene there."""

    layouts: ClassVar[Sequence[type[Layout]]]

    def __init__(self, root: Path, settings: Any) -> None:
        super().__init__(root, settings)
        self._unmet: list[str] = []
        if not (self.wish and settings.or_stored):
            self._find_layout(settings)
            return
        # The cache knows entries by the settings, which must say what was read and no more.
        self.settings = replace(settings, or_stored=False)
        try:
            self._find_layout(settings)
            self.variant()
        except NotStoredError as error:
            self._unmet.append(f"{error} This takes the folder as it is.")
            self.settings = replace(self.settings, **{self.wish: getattr(self.defaults, self.wish)})
            self._find_layout(self.settings)

    def _find_layout(self, settings: Any) -> None:
        for layout in self.layouts:
            self.layout = layout(self.root, settings)
            self.ids = sorted(self.layout.ids())
            if self.ids:
                break

    @abstractmethod
    def official_split(self, scene_id: str) -> str: ...

    def splits(self) -> Mapping[str, Sequence[str]]:
        splits: dict[str, list[str]] = {name: [] for name in self.official_sizes}
        for scene_id in self.ids:
            splits[self.official_split(scene_id)].append(scene_id)
        return splits

    def sources(self, scene_id: str) -> Sequence[Path]:
        return self.layout.sources(scene_id)

    def read(self, scene_id: str) -> Scene:
        return self.layout.read(scene_id)

    def variant(self) -> Mapping[str, Any]:
        return self.layout.variant()

    def remarks(self, ids: Sequence[str]) -> Sequence[str]:
        return *self._unmet, *self.layout.remarks(ids)
