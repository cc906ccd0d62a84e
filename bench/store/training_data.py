"""What `task.json` holds. Fields that an earlier release did not write have a default."""

from typing import Any

import numpy as np
from msgspec import Struct, convert

from bench.config import Config
from bench.datasets.splits import Split
from bench.digests import digest, source_digest
from bench.methods.detector import Task
from bench.metrics.intervals import room_of
from bench.provenance import Code
from bench.results.content import FORMAT, Imported, Protocol, Selection


class TrainingData(Struct, frozen=True, kw_only=True):
    """What a run was trained on: enough to build its model again and to notice other data."""

    format: int = FORMAT
    classes: tuple[str, ...]
    oriented: bool | int
    square: bool | None = None
    thresholds: dict[str, float] | None = None
    protocol: dict[str, Any]
    """The protocol of the scored split."""
    digest: str
    """A digest of both splits' scene ids and labels."""
    scans: dict[str, str | None] | None = None
    """The `content` of each split."""
    marks: dict[str, list[str]] = {}
    """By dataset, the `Entry.marks` of all scenes in `seen`. Absent where some are not known."""
    method_file: list[str | None] | None
    """The name and the digest of the file that the method came from, if it is not installed."""
    code: Code | None = None
    config: dict[str, Any] | None = None
    """The configuration that the run began with, whatever has been done to its file since."""
    init: str | None = None
    """The digest of the weights that training began from, if they were another run's."""
    lineage: str | None = None
    """A digest of how those weights were trained, apart from their seed."""
    earlier_scenes: dict[str, list[str]] = {}
    """By dataset, the scenes that those weights had seen."""
    imported: Imported | None = None
    selection: Selection | None = None
    init_chosen_on: str | None = None
    """The split on which the first weights, or any that they came from, were chosen as the best."""
    official_training: list[str] = []
    """Datasets whose whole official training split counts as seen, as an imported model's does."""
    scenes: list[str]
    labels: list[int]
    sizes: list[tuple[float, float, float]]

    def __post_init__(self) -> None:
        convert(self.protocol, Protocol)
        known = set(self.labels) <= set(range(len(self.classes)))
        if not known or len(self.sizes) != len(self.labels):
            raise ValueError("its labels do not fit its classes and sizes")

    @classmethod
    def of(cls, config: Config, training: Split, scored: Split) -> TrainingData:
        truths, file = training.truths(), config.method.file
        labelled = []
        for split in training, scored:
            for id, truth in split.truths().items():
                centimetres = (truth.boxes * 100).round().astype(int)
                labelled.append((split.name, id, truth.labels.tolist(), centimetres.tolist()))
        return cls(
            classes=tuple(training.dataset.classes),
            oriented=bool(training.dataset.oriented),
            square=False,
            protocol=scored.protocol(),
            digest=digest(labelled),
            scans={split.name: split.content for split in (training, scored)},
            marks={training.data: sorted({m for entry in training.entries for m in entry.marks})},
            method_file=[file.name, source_digest(config.method.cls)] if file else None,
            code=config.method.code,
            config=config.as_stored(),
            scenes=list(truths),
            labels=np.concatenate([each.labels for each in truths.values()]).tolist(),
            sizes=np.vstack([each.boxes[:, 3:6] for each in truths.values()]).round(4).tolist(),
        )

    @property
    def task(self) -> Task:
        # Where a run does not say: generated rooms are square, as are aligned datasets'.
        aligned = self.protocol.get("aligned") or self.protocol.get("release") == "v1.2_aligned"
        known = aligned or self.seen().keys() & {"demo", "synthetic"}
        square = bool(known and not self.oriented) if self.square is None else self.square
        sizes, labels = np.reshape(self.sizes, (-1, 3)), np.array(self.labels, int)
        floor = (self.config or {}).get("dataset", {}).get("floor")
        found_floors = self.protocol["dataset"] != "folder" or floor == "found"
        known_after = square, self.thresholds, found_floors
        return Task(self.classes, bool(self.oriented), sizes, labels, *known_after)

    def seen_among(self, split: Split) -> list[str]:
        """Returns the scenes of `split` that the weights were trained on, or whose rooms were.

        Names decide only where they can be trusted, or where there is nothing else to go by.
        """
        marks = {mark for own in self.marks.values() for mark in own}
        rooms = set(map(room_of, self.seen().get(split.data, ())))
        if split.data in self.official_training:
            rooms |= set(map(room_of, split.dataset.splits()["train"]))
        by_name = split.dataset.official_sizes or split.data not in self.marks
        return [
            entry.id
            for entry in split.entries
            if not marks.isdisjoint(entry.marks)
            or (room_of(entry.id) in rooms and (by_name or room_of(entry.id) != entry.id))
        ]

    def seen(self) -> dict[str, list[str]]:
        """Returns, for each dataset, the ids of all scenes that the weights were trained on."""
        seen = {name: list(ids) for name, ids in self.earlier_scenes.items()}
        own = self.protocol["dataset"]
        return seen | {own: sorted({*self.scenes, *seen.get(own, ())})}
