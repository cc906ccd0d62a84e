"""A dataset's splits, with the user's own lists applied, as sequences of cached scenes."""

import logging
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.datasets import channel_cache
from bench.datasets.cache import Entry, cached, rounded
from bench.datasets.dataset import Dataset
from bench.datasets.doubts import doubts
from bench.digests import content_digest, digest
from bench.errors import UserError, unknown
from bench.files import read_text, replacing
from bench.files.names import Names
from bench.geometry.scene import GroundTruth, Scene
from bench.metrics.intervals import room_of

log = logging.getLogger(__name__)

_NOTES_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Split:
    data: str
    dataset: Dataset
    name: str
    entries: Sequence[Entry]
    official: bool | None
    """Whether these are all the scenes of an official split. None if the dataset has none."""
    renewals: Path | None = None
    """A private folder through which a loader's workers share the scenes that they renew."""
    channels: Sequence[str] = ()
    """Channels that its scenes have, even if the dataset lacks them."""

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Scene:
        return channel_cache.load_with(self.entries[index], self.channels)

    def __iter__(self) -> Iterator[Scene]:
        return (self[k] for k in range(len(self)))

    def in_epoch(self, index: int, epoch: int) -> Scene:
        return self._renewed(index, epoch) or self[index]

    @contextmanager
    def sharing_renewals(self) -> Iterator[Split]:
        if self.dataset.renewal_epochs == 1:
            yield self
            return
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            yield replace(self, renewals=Path(folder))

    def _renewed(self, index: int, epoch: int) -> Scene | None:
        def renew() -> Scene | None:
            from bench.geometry.channels import with_channels

            scene = self.dataset.renewed(self.entries[index].id, epoch)
            return scene and with_channels(scene, self.channels)

        if self.renewals is None:
            return renew()
        path, wanted = self.renewals / str(index), epoch // self.dataset.renewal_epochs
        generation, scene = pickle.loads(path.read_bytes()) if path.exists() else (None, None)
        if generation != wanted:
            scene = renew()
            # On a full disk, it is only made again.
            with suppress(UserError), replacing(path) as partial:
                partial.write_bytes(pickle.dumps((wanted, scene)))
        return scene

    @property
    def has_instances(self) -> bool:
        return all(entry.has_instances for entry in self.entries)

    def with_channels(self, names: Sequence[str]) -> Split:
        channel_cache.fill(self.entries, names)
        return replace(self, channels=tuple(names))

    def spread(self, most: int) -> Split:
        """At most so many of its scenes, at even steps."""
        return replace(self, entries=self.entries[:: -(-len(self) // most)])

    def scene(self, id: str) -> Scene:
        return self[[entry.id for entry in self.entries].index(id)]

    def truths(self) -> dict[str, GroundTruth]:
        """Boxes and labels by scene. Unlabelled scenes are refused, never scored as empty."""
        truths = {entry.id: entry.truth for entry in self.entries if entry.truth is not None}
        if unlabelled := [entry.id for entry in self.entries if entry.truth is None]:
            raise UserError(
                f"{len(unlabelled)} of the {len(self)} scenes in {self.data}'s {self.name} split "
                f"are unlabelled, such as {unlabelled[0]}, so it cannot be trained on or scored. "
                "Choose another split, or add their label files."
            )
        return truths

    def protocol(self) -> dict[str, Any]:
        return {
            "dataset": self.data,
            "version": self.dataset.version,
            **self.dataset.variant(),
            "split": self.name,
            "scenes": len(self),
            "scene_ids": digest(sorted(entry.id for entry in self.entries)),
            "official": self.official,
            "classes": list(self.dataset.classes),
        } | ({"scans": self.scans} if self.scans else {})

    @cached_property
    def scans(self) -> str | None:
        """A digest of its points, colours and instance labels, wherever they are stored.

        Our own generators have none: their version says it all, and machines round differently.
        """
        if self.dataset.generated and type(self.dataset).__module__.startswith("bench."):
            return None
        return digest(sorted((entry.id, entry.digest) for entry in self.entries))

    @cached_property
    def content(self) -> str | None:
        """A digest of `scans`, and of the boxes to a tenth of a millimetre."""
        parts = (
            part
            for _, truth in sorted(self.truths().items())
            for part in (truth.labels.copy(), rounded(truth.boxes).ravel())
        )
        return self.scans and digest(self.scans, content_digest(*parts))


def split_ids(dataset: Dataset) -> dict[str, list[str]]:
    """Scene ids by split. `splits/<name>.txt` in the root replaces or adds a split.

    A scene listed for one official split leaves the others that have no file, so that choosing
    validation scenes from the training split does not leak them. So do its room's other scans.
    """
    official = dataset.splits()
    found = Names("scene", (id for ids in official.values() for id in ids))
    files = {} if dataset.generated else split_files(dataset.root)
    listed = {name: _read_list(path, found) for name, path in files.items()}
    # Beside official splits, a list of another name is only a selection from them.
    exclusive = official if dataset.official_sizes else listed
    taken = {room_of(id) for name in exclusive for id in listed.get(name, ())}
    splits = {
        name: [id for id in ids if room_of(id) not in taken] for name, ids in official.items()
    } | listed
    placed = {id for ids in splits.values() for id in ids}
    left = [id for ids in official.values() for id in ids if id not in placed]
    every, val = placed | set(left), listed.get("val", ())
    if left and "train" not in listed and _are_whole_folds(dataset, val, every):
        splits["train"] += left
    elif left:
        log.warning(
            f"{len(left)} scenes are in no list of splits/, and so in no split, such as {left[0]}."
        )
    return splits


def _are_whole_folds(dataset: Dataset, ids: Sequence[str], every: set[str]) -> bool:
    folds = set(map(dataset.fold, ids))
    members = {id for id in every if dataset.fold(id) in folds}
    return bool(ids) and None not in folds and members == set(ids)


def split_files(root: Path) -> dict[str, Path]:
    return {path.stem.lower(): path for path in sorted(root.glob("splits/[!.]*.[tT][xX][tT]"))}


def _read_list(path: Path, found: Names) -> list[str]:
    ids: dict[str, int] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (typed := line.strip(' \t,;"')) or typed.startswith("#"):
            continue
        try:
            id = found[typed if typed in found else Path(typed).stem]
        except ValueError as error:
            raise UserError(
                f"{path}, line {number}: each line must name one scene. {error}"
            ) from None
        if ids.setdefault(id, number) != number:
            raise UserError(f"{path} names {id} on lines {ids[id]} and {number}. Keep one of them.")
    return list(ids)


def open_split(data: str, dataset: Dataset, name: str) -> Split:
    splits = split_ids(dataset)
    if name not in splits:
        raise UserError(unknown(f"split of {data}", name, splits))
    ids = splits[name]
    if not ids:
        counts = ", ".join(f"{each}: {len(members)}" for each, members in splits.items())
        raise UserError(
            f"{dataset.root} has no scenes of {data}'s {name} split ({counts}). Add them, or list "
            f"scenes of your choice in {dataset.root / 'splits' / f'{name}.txt'}."
        )
    own, size = set(dataset.splits().get(name, ())), dataset.official_sizes.get(name)
    official = set(ids) == own and size == len(ids) if dataset.official_sizes else None
    if official is False:
        share = f": it has {len(own & set(ids))} of the official {size} scenes" if size else ""
        log.warning(f"This is not {data}'s official {name} split{share}.")
    entries = cached(data, dataset, ids, f"Preparing {data} {name}")
    for remark in (*dataset.remarks(ids), *doubts(entries, dataset.classes)):
        log.warning(remark)
    notes = [note for entry in entries for note in entry.notes]
    for note in notes[:_NOTES_SHOWN]:
        log.warning(note)
    if len(notes) > _NOTES_SHOWN:
        log.warning(f"{len(notes) - _NOTES_SHOWN} more such notes are in `bench data --json`.")
    return Split(data, dataset, name, entries, official)
