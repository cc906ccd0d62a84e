"""What a study may ask for: runs with changed settings, and the scenes to measure them on."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.config import Config, RunOptions, configure
from bench.data import open_dataset
from bench.datasets.splits import Split, open_split
from bench.engine.evaluation import seeded_scenes
from bench.errors import UserError
from bench.geometry.scene import Scene
from bench.reports.findings import Row
from bench.running import run, train_stages

Changes = Mapping[str, object]


@dataclass(frozen=True)
class Lab:
    """Trains and loads a study's runs. The study's `changes` go on top of the user's settings."""

    method: str
    data: str | None
    preset: str | None
    settings: Changes
    splits: Sequence[str]
    objects: str
    """The name of the dataset of single objects."""
    objects_root: Path | str | None
    options: RunOptions

    def config(self, changes: Changes | None = None) -> Config:
        return configure(self.method, self.data, self.preset, {**self.settings, **(changes or {})})

    def trained(self, changes: Changes, stages: Collection[str]) -> Any:
        """Returns the detector of the run with `changes`, after training `stages` if need be."""
        return train_stages(self.config(changes), stages, self.options).requires_grad_(False)

    def retrained(self, base: Changes, stage: str, changes: Changes) -> Any:
        """Finishes the run with `base`, then retrains only its `stage` if `changes` differ."""
        config = self.config(base)
        folder = run(config, self.options).folder
        if self.config({**base, **changes}).settings == config.settings:
            return self.trained(base, [stage])
        fresh = {"train.init": str(folder.parent), "train.stages": [stage], "train.afresh": True}
        return self.trained({**base, **changes, **fresh}, [stage])

    def adjusted(self, detector: Any, changes: Changes) -> Any:
        """Returns a detector with the same weights, under `changes` that act only at test time."""
        other = type(detector)(self.config(changes).settings.model, detector.task)
        other.load_state_dict(detector.state_dict())
        return other.to(detector.device).eval().requires_grad_(False)

    def on_objects(self) -> Lab:
        """Returns a lab on the single objects, with the dataset settings only if they apply."""
        plain = {
            name: value for name, value in self.settings.items() if not name.startswith("dataset.")
        }
        options = replace(self.options, root=self.objects_root)
        lab = replace(self, data=self.objects, options=options, settings=plain, splits=["val"])
        alike = type(lab.config().settings.dataset) is type(self.config().settings.dataset)
        return replace(lab, settings=self.settings) if alike else lab

    @cached_property
    def split(self) -> Split:
        """The scenes of all `splits`, joined into one split."""
        config = self.config()
        dataset = open_dataset(config.data, self.options.root, config.settings.dataset)
        first, *others = (open_split(config.data.name, dataset, name) for name in self.splits)
        entries = {entry.id: entry for split in (first, *others) for entry in split.entries}
        joined = replace(first, name=" + ".join(self.splits), entries=list(entries.values()))
        joined.truths()
        return replace(joined, official=None) if others else joined

    @property
    def classes(self) -> Sequence[str]:
        return self.split.dataset.classes

    @property
    def seed(self) -> int:
        return self.config().settings.seed

    def scenes(self) -> Iterator[Scene]:
        return seeded_scenes(self.split, self.seed)

    def require_instances(self) -> None:
        if not self.split.has_instances:
            raise UserError(
                f"This study measures mask AP, and {self.split.data} has no instance labels here. "
                "Choose a dataset with them, such as scannet, s3dis or demo."
            )

    def row(self, variant: str, values: Mapping[str, float | None]) -> Row:
        return Row(variant, f"{self.split.data} {self.split.name}", values)


def published(
    source: str, columns: Sequence[str], rows: Mapping[str, Iterable[float]], scale: float = 1
) -> list[Row]:
    scaled = {variant: [round(each / scale, 6) for each in own] for variant, own in rows.items()}
    return [Row(name, source, dict(zip(columns, own, strict=True))) for name, own in scaled.items()]
