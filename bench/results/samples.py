"""A few thinned scenes, stored with a run so that it can be shown without its dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.files import replacing
from bench.files.archives import opened_archive
from bench.geometry.scene import Detections, Scene

_POINTS = 30_000


@dataclass(frozen=True, eq=False)
class Sample:
    role: str
    """Whether this is the run's best, median or worst scene."""
    scene: Scene
    uncertainty: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, role: str, scene: Scene, found: Detections) -> Sample:
        """Thins a scene and its per-point uncertainty, to the same points for every method."""
        kept, values = scene.thinning(_POINTS), found.point_uncertainty
        uncertainty = {name: np.asarray(each, np.float32)[kept] for name, each in values.items()}
        return cls(role, scene.without_truth().thinned(_POINTS), uncertainty)

    @property
    def point_values(self) -> dict[str, np.ndarray]:
        return {f"{name} uncertainty": values for name, values in self.uncertainty.items()}


def write_samples(path: Path, samples: Sequence[Sample]) -> None:
    arrays = {"ids": np.array([sample.scene.id for sample in samples], str)}
    arrays["roles"] = np.array([sample.role for sample in samples], str)
    for k, sample in enumerate(samples):
        arrays |= {f"{k}/points": sample.scene.points, f"{k}/origin": sample.scene.origin}
        arrays |= {f"{k}/uncertainty/{name}": each for name, each in sample.uncertainty.items()}
        if sample.scene.colors is not None:
            arrays[f"{k}/colors"] = (sample.scene.colors * 255).round().astype(np.uint8)
    with replacing(path) as partial:
        np.savez_compressed(partial, allow_pickle=False, **arrays)


def read_samples(path: Path) -> list[Sample]:
    samples = []
    with opened_archive(path) as stored:
        for k, id in enumerate(stored["ids"].tolist()):
            colors = stored[f"{k}/colors"] / 255 if f"{k}/colors" in stored else None
            scene = Scene(id, stored[f"{k}/points"], colors, origin=stored[f"{k}/origin"])
            prefix = f"{k}/uncertainty/"
            keys = (key for key in stored if key.startswith(prefix))
            uncertainty = {key.removeprefix(prefix): stored[key] for key in keys}
            samples.append(Sample(str(stored["roles"][k]), scene, uncertainty))
    return samples
