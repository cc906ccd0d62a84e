"""The first scenes of a training run, as its method gets them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path

from bench import registry
from bench.config import RunOptions, configure, nested
from bench.data import open_splits, own_settings
from bench.engine.batches import Batches
from bench.engine.job import Job
from bench.errors import UserError
from bench.geometry.scene import Scene
from bench.settings import updated
from bench.store.checkpoint import Checkpoint

log = logging.getLogger(__name__)


def training_scenes(
    data: str,
    root: Path | str | None,
    method: str | None,
    preset: str | None,
    settings: Mapping[str, object],
    scenes: int,
) -> tuple[list[Scene], Sequence[str]]:
    """Returns so many scenes and their classes. Without a method, only the dataset augments."""
    if method:
        # Lightning takes seconds to import.
        from bench.engine.stage_module import StageModule

        job = Job.of(configure(method, data, preset, settings), RunOptions(root, device="cpu"))
        stages = [stage for stage in job.detector.stages() if stage.name in job.stages]
        if not stages:
            raise UserError(f"{method} learns nothing, so it gets no scenes. Leave out --method.")
        batches, classes = StageModule(job, stages[0], Checkpoint()).batches, job.data.classes
    else:
        batches = _without_method(data, root, preset, settings)
        classes = tuple(batches.split.dataset.classes)
    return list(islice(_scenes(batches), scenes)), classes


def _without_method(
    data: str, root: Path | str | None, preset: str | None, settings: Mapping[str, object]
) -> Batches:
    changes = nested(settings)
    others = [name for name in settings if name.partition(".")[0] not in ("augment", "dataset")]
    if preset or others:
        raise UserError(f"{'--preset' if preset else others[0]} needs a method. Give --method.")
    usual = registry.load("dataset", data, allow_file=True).cls.augmentation
    augmentation = updated(usual, changes.get("augment", {}), "augment.")
    [split] = open_splits(data, root, "train", own_settings(settings))
    return Batches(split, augmentation, size=1, seed=0)


def _scenes(batches: Batches) -> Iterator[Scene]:
    for item in count():
        if isinstance(batch := batches[item], UserError):
            raise batch
        if not (isinstance(batch, list | tuple) and all(isinstance(s, Scene) for s in batch)):
            log.warning("The method's `prepare` returns no scenes, so they are shown before it.")
            batch = batches.scenes(item)
        yield from batch
