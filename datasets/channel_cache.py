"""Normals and superpoints of cached scenes, each computed once and kept beside them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.datasets.cache import Entry
from bench.errors import UserError
from bench.files import replacing
from bench.files.archives import opened_archive
from bench.geometry.scene import Scene
from bench.progress import track


def load_with(entry: Entry, names: Sequence[str]) -> Scene:
    """The entry's scene, with at least these channels."""
    scene = entry.load()
    if not (paths := _paths(entry, names)):
        return scene
    # What is missing or damaged is computed.
    with suppress(UserError):
        return replace(scene, channels={**scene.channels, **{k: _read(paths[k]) for k in paths}})
    from bench.geometry.channels import with_channels

    scene = with_channels(scene, names)
    for name, path in paths.items():
        with replacing(path) as partial:
            np.savez(partial, values=scene.channels[name])
    return scene


def fill(entries: Sequence[Entry], names: Sequence[str]) -> None:
    """Computes now, on all cores, what `load_with` would otherwise compute on first use."""
    if lacking := [e for e in entries if not all(map(Path.exists, _paths(e, names).values()))]:
        import joblib

        pool = joblib.Parallel(-1, prefer="threads", return_as="generator_unordered")
        done = pool(joblib.delayed(load_with)(entry, names) for entry in lacking)
        for _ in track(done, f"Computing {' and '.join(names)}", len(lacking)):
            pass


def _paths(entry: Entry, names: Sequence[str]) -> dict[str, Path]:
    if not (missing := [name for name in names if name not in entry.channels]):
        return {}
    from bench.geometry.channels import VERSION, require_computable

    require_computable(entry.id, missing)
    return {k: entry.path.parent / f"{k}-{VERSION}" / f"{entry.digest}.npz" for k in missing}


def _read(path: Path) -> np.ndarray:
    with opened_archive(path) as stored:
        return stored["values"]
