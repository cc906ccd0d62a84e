"""What a dataset provides. The harness adds split files, the cache and augmentation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from bench.datasets.augmentation import Augmentation
from bench.geometry.scene import Scene
from bench.settings import NoSettings


class Dataset(ABC):
    """A reader of scenes under `root`, where it never writes."""

    classes: Sequence[str]
    oriented: bool = False
    """Whether boxes have a yaw."""
    subsets: Mapping[str, Sequence[str]] = {}
    """Lists of classes whose means are reported too."""
    official_sizes: ClassVar[Mapping[str, int]] = {}
    """The number of scenes in each complete split, to tell a partial copy."""
    defaults: ClassVar[Any] = NoSettings()
    """A frozen dataclass of the settings that users change with `--set dataset.NAME=...`."""
    wish: ClassVar[str | None] = None
    """The setting that gives way, with the setting `or_stored`, if a folder cannot meet it."""
    augmentation: ClassVar[Augmentation] = Augmentation()
    """The default for training on it."""
    version: ClassVar[int] = 1
    """Raise it whenever `read` changes its result. That refreshes caches, and marks scores."""
    generated: ClassVar[bool] = False
    """A generated dataset has no files, so it needs no root."""
    how_to_get: ClassVar[str] = ""
    renewal_epochs: int = 1
    """For how many epochs in a row, from 0, `renewed` gives the same. Each scene is made once."""

    def __init__(self, root: Path, settings: Any) -> None:
        self.root, self.settings = root, settings

    @abstractmethod
    def splits(self) -> Mapping[str, Sequence[str]]:
        """The ids of the scenes found, by official split. Runs use `train` and `val`."""

    @abstractmethod
    def sources(self, scene_id: str) -> Sequence[Path]:
        """Every file that `read` uses. A change to one refreshes the scene's cache entry."""

    @abstractmethod
    def read(self, scene_id: str) -> Scene:
        """Parses one scene, possibly in another process. Raises `UserError` for a bad file."""

    def renewed(self, scene_id: str, epoch: int) -> Scene | None:
        """A generator may train on another scene in this one's place. Equal calls must agree."""
        return None

    def fold(self, scene_id: str) -> str | None:
        """Its part in cross-validation. If `splits/val.txt` lists whole folds, all others train."""
        return None

    def variant(self) -> Mapping[str, Any]:
        """Facts that two scores must share to be comparable, such as the release."""
        return {}

    def remarks(self, ids: Sequence[str]) -> Sequence[str]:
        """What the user should know about these scenes as a whole."""
        return ()
