"""Opens a dataset by name, and summarises it."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench import registry
from bench.config import nested
from bench.datasets.dataset import Dataset
from bench.datasets.doubts import doubts
from bench.datasets.splits import Split, open_split, split_ids
from bench.errors import UserError, unknown
from bench.files import outputs, user_path
from bench.metrics.formats.box_files import write_truths
from bench.registry import Plugin
from bench.settings import updated

log = logging.getLogger(__name__)


def open_dataset(plugin: Plugin, root: Path | str | None, settings: Any) -> Dataset:
    """Opens the dataset in `root`, else in `$BENCH_DATA/<name>`, else in `data/<name>`."""
    if root and plugin.cls.generated:
        raise UserError(f"{plugin.name} is generated and reads no files. Leave out --root.")
    folder = user_path(root or Path(os.environ.get("BENCH_DATA") or "data") / plugin.name)
    if plugin.cls.generated:
        return _with_known_subsets(plugin.name, plugin.cls(folder, settings))
    try:
        if folder.is_dir() and any((dataset := plugin.cls(folder, settings)).splits().values()):
            return _with_known_subsets(plugin.name, dataset)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or folder}: {error.strerror}.") from error
    problem = "holds none of its scenes" if folder.is_dir() else "is not a folder"
    raise UserError(
        f"Found no {plugin.name} data: {folder} {problem}. {plugin.cls.how_to_get} "
        f"Put it in {folder}, or give its folder with --root, or set BENCH_DATA to the folder "
        f"that holds {plugin.name}/."
    )


def _with_known_subsets(name: str, dataset: Dataset) -> Dataset:
    for subset, classes in dataset.subsets.items():
        if others := [each for each in classes if each not in dataset.classes]:
            raise UserError(
                f"The subset {subset!r} of {name} must list its classes. "
                + unknown("class", others[0], dataset.classes)
            )
    return dataset


def open_splits(
    data: str,
    root: Path | str | None = None,
    split: str | None = None,
    settings: Mapping[str, object] | None = None,
) -> list[Split]:
    """Opens one split, or all that have scenes. `settings` are named `dataset.NAME`."""
    plugin = registry.load("dataset", data, allow_file=True)
    dataset = open_dataset(plugin, root, dataset_settings(plugin.cls.defaults, settings))
    if split:
        return [open_split(plugin.name, dataset, split)]
    found = split_ids(dataset)
    for name, size in dataset.official_sizes.items():
        if not found[name]:
            log.warning(f"Found 0 of the {size} scenes of {plugin.name}'s {name} split.")
    return [open_split(plugin.name, dataset, name) for name, ids in found.items() if ids]


def own_settings(settings: Mapping[str, object]) -> dict[str, object]:
    """Picks those of a run's settings that are named `dataset.NAME`."""
    return {name: value for name, value in settings.items() if name.partition(".")[0] == "dataset"}


def dataset_settings(current: Any, changes: Mapping[str, object] | None) -> Any:
    groups = nested(changes or {})
    if others := [name for name in changes or {} if name.partition(".")[0] != "dataset"]:
        raise UserError(f"Only settings named dataset.NAME apply here, not {others[0]}.")
    return updated(current, groups.get("dataset", {}), "dataset.")


def export_boxes(path: Path, splits: Sequence[Split]) -> None:
    """Writes the labelled scenes of `splits` as one `gt.json`."""
    labelled = [split for split in splits if any(e.truth is not None for e in split.entries)]
    truths = {id: truth for split in labelled or splits for id, truth in split.truths().items()}
    first = splits[0]
    about = {"protocol": first.protocol(), "subsets": first.dataset.subsets}
    dataset = first.dataset
    ids = (id for own in dataset.splits().values() for id in own)
    outputs.spare_inputs(path, (source for id in ids for source in dataset.sources(id)))
    with outputs.output(path, "exported labels") as draft:
        write_truths(draft, dataset.classes, truths, about if len(splits) == 1 else None)


def summarise(split: Split) -> dict[str, Any]:
    truths = [entry.truth for entry in split.entries if entry.truth is not None]
    labels = np.concatenate([np.zeros(0), *(truth.labels for truth in truths)])
    sizes = np.concatenate([np.zeros((0, 3)), *(truth.boxes[:, 3:6] for truth in truths)])
    points = [entry.point_count for entry in split.entries]
    classes = {}
    for label, name in enumerate(split.dataset.classes):
        own = sizes[labels == label]
        size = np.median(own, axis=0).tolist() if len(own) else None
        classes[name] = {"objects": len(own), "median_size": size}
    return {
        "protocol": split.protocol(),
        "unlabelled_scenes": len(split) - len(truths),
        "empty_scenes": sum(not len(truth) for truth in truths),
        "points": {"min": min(points), "median": int(np.median(points)), "max": max(points)},
        "classes": classes,
        "notes": [
            *(note for entry in split.entries for note in entry.notes),
            *doubts(split.entries, split.dataset.classes),
        ],
    }
