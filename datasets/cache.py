"""Parsed scenes on disk, one file each, refreshed when their sources change."""

import json
import os
import pickle
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from threading import Thread
from typing import Any
from uuid import UUID, uuid4

import filelock
import numpy as np

from bench import limits
from bench.datasets.dataset import Dataset
from bench.datasets.formats.colors import unit_colors
from bench.digests import content_digest, digest, source_digest
from bench.errors import UserError
from bench.files import cache_folder, reading, remove_partial_files, replacing, writing
from bench.files.archives import opened_archive
from bench.geometry.boxes import moved
from bench.geometry.scene import GroundTruth, Scene
from bench.progress import track
from bench.provenance import source_of

_FORMAT = 2
_ZIP_END, _ZIP_END_BYTES = b"PK\x05\x06", 22
# Below this, starting another process costs more than it saves.
_SCENES_PER_PROCESS = 16
_MOST_PROCESSES = 16


@dataclass(frozen=True, eq=False)
class Entry:
    """All that is known of a cached scene without loading its points."""

    id: str
    path: Path
    point_count: int
    truth: GroundTruth | None
    """The boxes in the coordinates of the source, and their labels."""
    has_instances: bool
    channels: tuple[str, ...]
    origin: np.ndarray
    notes: tuple[str, ...]
    floor: float
    """The floor's height in the coordinates of the source."""
    digest: str
    """A digest of its points, colours, channels and instance labels."""
    version: str
    """A digest of its boxes too, since another command may parse the scene again."""

    @property
    def marks(self) -> list[str]:
        """Digests by which it is known under any name: of its points, and of its boxes."""
        boxes = [content_digest(rounded(self.truth.boxes))] if self.truth else []
        return [self.digest][: self.point_count] + boxes

    def load(self) -> Scene:
        with opened_archive(self.path, limits.FILE_BYTES) as stored:
            if stored["version"].item() != self.version:
                raise UserError(
                    f"The files of scene {self.id} changed while this command was running. Repeat "
                    "it once they stay as they are."
                )
            truth = self.truth
            if truth is not None:
                boxes = moved(truth.boxes, -self.origin)
                truth = GroundTruth(boxes, truth.labels, stored.get("instances"))
            colors = stored.get("colors")
            if colors is not None and colors.dtype == np.uint8:
                colors = unit_colors(colors)
            channels = {name: stored[f"channels/{name}"] for name in self.channels}
            return Scene(
                self.id, stored["points"], colors, truth, self.notes, self.origin, channels
            )


def cached(name: str, dataset: Dataset, ids: Sequence[str], label: str) -> list[Entry]:
    """The entries of `ids`, after parsing in parallel those that are missing or stale."""
    kind = type(dataset)
    origin = None if dataset.generated else dataset.root.resolve()
    folder = cache_folder() / f"{name}-{digest(kind.__module__, origin, dict(dataset.variant()))}"
    # Our own readers raise their version, so that an upgrade need not parse everything again.
    code = source_digest(kind) if kind.__module__.startswith("bench.") else source_of(kind)
    reader = _FORMAT, code, dataset.version, dataset.settings, list(dataset.classes)
    slots = {id: (folder / f"{digest(id)}.npz", stamp(dataset.sources(id), reader)) for id in ids}
    entries = {id: entry for id in ids if (entry := _entry(id, *slots[id]))}
    if len(entries) < len(slots):
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            # Another process may be parsing the same scenes.
            lock = filelock.FileLock(folder / ".lock").acquire()
        with lock:
            entries |= _fill(dataset, {id: slots[id] for id in ids if id not in entries}, label)
    return [entries[id] for id in ids]


def _fill(dataset: Dataset, slots: Mapping[str, tuple[Path, str]], label: str) -> dict[str, Entry]:
    """Whatever stops it, it leaves no process, and no file of its own or of a killed one's."""
    import cloudpickle
    import joblib

    processes = min(joblib.cpu_count(), _MOST_PROCESSES, -(-len(slots) // _SCENES_PER_PROCESS))
    pickled, call = cloudpickle.dumps(dataset), uuid4()
    jobs = (joblib.delayed(_parse)(pickled, call, id, *slot) for id, slot in slots.items())
    pool = joblib.Parallel(
        processes, return_as="generator_unordered", initializer=_end_with, initargs=(os.getpid(),)
    )
    try:
        with closing(pool(jobs)) as parsed:
            return {entry.id: entry for entry in track(parsed, label, len(slots))}
    finally:
        remove_partial_files(next(iter(slots.values()))[0].parent)


def _end_with(parent: int) -> None:
    """In a worker. A parent that is killed cannot tell it to stop."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    # On Windows, a process cannot tell from its parent's number that it has gone.
    if sys.platform != "win32":
        Thread(target=watch, daemon=True).start()


def _scan_digest(scene: Scene) -> str:
    """Of rounded values, so that a few last bits, in which processors differ, seldom show."""
    parts = [scene.origin.round() + 0, rounded(scene.points), rounded(scene.colors, 255)]
    if scene.truth is not None and (instances := scene.truth.instances) is not None:
        # Layouts list the objects in different orders, so each goes by its first point.
        firsts = np.full(len(scene.truth) + 1, -1, np.int32)
        firsts[instances[::-1]] = np.arange(len(instances), dtype=np.int32)[::-1]
        firsts[-1] = -1
        parts.append(firsts[instances])
    channels = ((name.encode(), rounded(each)) for name, each in sorted(scene.channels.items()))
    return content_digest(*parts, *chain(*channels))


def rounded(values: np.ndarray | None, scale: int = 2**13) -> np.ndarray:
    """For a digest, in whole steps: by default, of about a tenth of a millimetre."""
    if values is None:
        return np.zeros(0)
    scaled = np.multiply(values, np.float32(scale), order="C")
    # Adding zero makes one zero of both signs.
    return np.add(np.rint(scaled, out=scaled), 0, out=scaled)


def stamp(paths: Sequence[Path], *facts: object) -> str:
    """Changes whenever one of the files or `facts` does."""
    files = []
    for path in paths:
        with reading(path):
            status = path.stat()
        files.append((path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return digest(facts, files)


def _entry(scene_id: str, path: Path, stamp: str) -> Entry | None:
    if (head := _read_head(path)) is None or head["stamp"] != stamp:
        return None
    truth = GroundTruth(**head["truth"]) if head["truth"] else None
    origin, notes = np.array(head["origin"]), tuple(head["notes"])
    facts = (head[key] for key in ("floor", "digest", "version"))
    parts = head["points"], truth, head["instances"], tuple(head.get("channels", ()))
    return Entry(scene_id, path, *parts, origin, notes, *facts)


def _read_head(path: Path) -> dict[str, Any] | None:
    """It is a line before the archive, since opening thousands of archives takes seconds."""
    try:
        with path.open("rb") as file:
            checksum, _, text = file.readline().decode().rstrip().partition(" ")
            file.seek(-_ZIP_END_BYTES, os.SEEK_END)
            whole = file.read().startswith(_ZIP_END)
    except OSError, ValueError:
        return None
    return json.loads(text) if whole and checksum == digest(text) else None


@lru_cache(maxsize=1)
def _unpickled(pickled: bytes, call: UUID) -> Dataset:
    """Once for each process and call of `cached`.

    A dataset may hold the labels of all its scenes, and may remember files that later change.
    """
    return pickle.loads(pickled)


def _parse(pickled: bytes, call: UUID, scene_id: str, path: Path, stamp: str) -> Entry:
    if entry := _entry(scene_id, path, stamp):
        return entry
    dataset = _unpickled(pickled, call)
    try:
        scene = dataset.read(scene_id)
    except (ValueError, OverflowError) as error:
        raise UserError(f"Scene {scene_id} in {dataset.root} is not valid: {error}.") from error
    head = {"stamp": stamp, "points": len(scene.points), "notes": scene.notes, "truth": None}
    head["origin"], head["floor"] = scene.origin.tolist(), scene.floor + scene.origin[2]
    head["digest"], head["channels"] = _scan_digest(scene), list(scene.channels)
    arrays = {"points": scene.points} | {f"channels/{k}": v for k, v in scene.channels.items()}
    if scene.colors is not None:
        packed = (scene.colors * 255).round().astype(np.uint8)
        lossless = np.array_equal(unit_colors(packed), scene.colors)
        arrays["colors"] = packed if lossless else scene.colors
    if (truth := scene.truth) is not None:
        if not np.isin(truth.labels, range(len(dataset.classes))).all():
            raise UserError(f"Scene {scene_id} has a label that is not an index of a class.")
        boxes = moved(truth.boxes, scene.origin)
        head["truth"] = {"boxes": boxes.tolist(), "labels": truth.labels.tolist()}
        if truth.instances is not None:
            arrays["instances"] = truth.instances.astype(np.min_scalar_type(-len(truth) - 1))
    head["version"] = digest(head["digest"], head["truth"])
    text = json.dumps(head | {"instances": "instances" in arrays})
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(f"{digest(text)} {text}\n".encode())
        np.savez(file, allow_pickle=False, version=str(head["version"]), **arrays)
    entry = _entry(scene_id, path, stamp)
    assert entry is not None
    return entry
