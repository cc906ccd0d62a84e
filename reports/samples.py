"""A few thinned scenes, stored with a run so that it can be shown without its dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.files import replacing
from bench.geometry.scene import Detections, Scene

_SCENES = 3
_POINTS = 30_000


@dataclass(frozen=True, eq=False)
class Sample:
    id: str
    arrays: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, scene: Scene, found: Detections) -> "Sample":
        """Every method gets the same points of a scene."""
        kept = np.sort(np.random.default_rng(0).permutation(len(scene.points))[:_POINTS])
        arrays = {"points": scene.points[kept], "origin": scene.origin}
        if scene.colors is not None:
            arrays["colors"] = (scene.colors[kept] * 255).round().astype(np.uint8)
        for name, values in found.point_uncertainty.items():
            arrays[f"uncertainty/{name}"] = np.asarray(values, np.float32)[kept]
        return cls(scene.id, arrays)


def shown_ids(ids: Sequence[str]) -> set[str]:
    """Spread over the split, since neighbours in it are often scans of one room."""
    return {ids[len(ids) * k // _SCENES] for k in range(_SCENES)}


def write_samples(path: Path, samples: Sequence[Sample]) -> None:
    arrays = {
        f"{k}/{name}": array
        for k, sample in enumerate(samples)
        for name, array in sample.arrays.items()
    }
    with replacing(path) as partial:
        ids = [sample.id for sample in samples]
        np.savez_compressed(partial, allow_pickle=False, ids=ids, **arrays)
