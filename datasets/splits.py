"""A dataset's splits, with the user's own lists applied, as sequences of cached scenes."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bench.datasets.cache import Entry, cached
from bench.datasets.dataset import Dataset
from bench.digests import digest
from bench.errors import UserError, unknown
from bench.files import read_text
from bench.geometry.scene import GroundTruth, Scene

log = logging.getLogger(__name__)

_NOTES_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Split:
    data: str
    dataset: Dataset
    name: str
    entries: Sequence[Entry]
    official: bool
    """Whether these are the scenes of the dataset's own split, and all of them."""

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Scene:
        return self.entries[index].load()

    def __iter__(self) -> Iterator[Scene]:
        return (entry.load() for entry in self.entries)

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
        }


def split_ids(dataset: Dataset) -> dict[str, list[str]]:
    """Scene ids by split. `splits/<name>.txt` in the root replaces or adds a split.

    A scene listed for one official split leaves the others that have no file, so that choosing
    validation scenes from the training split does not leak them.
    """
    official = dataset.splits()
    found = dict.fromkeys(id for ids in official.values() for id in ids)
    listed = {}
    for path in [] if dataset.generated else sorted(dataset.root.glob("splits/[!.]*.txt")):
        ids = [line.strip() for line in read_text(path).splitlines() if line.strip()]
        for id, count in Counter(ids).items():
            if id not in found:
                raise UserError(
                    f"{path} names a scene that is not there. {unknown('scene', id, found)}"
                )
            if count > 1:
                raise UserError(f"{path} names {id} {count} times. Keep one of those lines.")
        listed[path.stem.lower()] = ids
    taken = {id for name in official for id in listed.get(name, ())}
    return {name: [id for id in ids if id not in taken] for name, ids in official.items()} | listed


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
    official = set(ids) == own and size in (None, len(ids))
    if not official:
        share = f": it has {len(own & set(ids))} of the official {size} scenes" if size else ""
        log.warning(f"This is not {data}'s official {name} split{share}.")
    entries = cached(data, dataset, ids, f"Preparing {data} {name}")
    for remark in dataset.remarks(ids):
        log.warning(remark)
    notes = [note for entry in entries for note in entry.notes]
    for note in notes[:_NOTES_SHOWN]:
        log.warning(note)
    if len(notes) > _NOTES_SHOWN:
        log.warning(f"{len(notes) - _NOTES_SHOWN} more such notes are in `bench data --json`.")
    return Split(data, dataset, name, entries, official)
