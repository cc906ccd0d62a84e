"""The six ShapeNetCore classes of the tangent-convolution thesis, one object in each scene."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.augmentation import SINGLE_OBJECTS
from bench.datasets.dataset import Dataset
from bench.datasets.formats.obj import read_obj
from bench.datasets.formats.raw import extra
from bench.datasets.instances import single_object
from bench.digests import derived_seed
from bench.files import reading
from bench.geometry.scene import Scene

SYNSETS = {
    "02828884": "bench",
    "02933112": "cabinet",
    "03001627": "chair",
    "03211117": "display",
    "04256520": "sofa",
    "04379243": "table",
}
_MESHES = {"v2": "models/model_normalized.obj", "v1": "model.obj"}
_FEWEST_POINTS = 25_000
_ONE_IN = 10
# Among six classes, these are shares of 10% and 20%.
_RAREST, _COMMONEST = 0.6, 1.2


class ShapeNet(Dataset):
    """Six balanced classes of ShapeNetCore, as Poisson-disc samples of single objects."""

    classes = tuple(SYNSETS.values())
    augmentation = SINGLE_OBJECTS
    how_to_get = "Request ShapeNetCore v1 or v2 at https://shapenet.org and unzip it."

    def splits(self) -> Mapping[str, Sequence[str]]:
        """A tenth of each class is for validation. A model filed under two classes is left out."""
        ids = sorted(self._meshes, key=derived_seed)
        filings = Counter(id.partition("_")[2] for id in ids)
        by_class = [
            [id for id in ids if id.startswith(synset) and filings[id.partition("_")[2]] == 1]
            for synset in SYNSETS
        ]
        most = balanced_count([len(own) for own in by_class])
        val = {id for own in by_class for id in own[1:most:_ONE_IN]}
        train = {id for own in by_class for id in own[:most]} - val
        return {"train": sorted(train), "val": sorted(val)}

    def sources(self, scene_id: str) -> Sequence[Path]:
        return [self._meshes[scene_id]]

    def variant(self) -> Mapping[str, Any]:
        return {"release": self._release}

    def read(self, scene_id: str) -> Scene:
        open3d, path = extra("open3d", "open3d", "ShapeNet"), self._meshes[scene_id]
        with reading(path, IndexError):
            raw = read_obj(path)
            if raw.faces is None or not len(raw.faces) or raw.faces.max() >= len(raw.points):
                raise ValueError("its faces are missing or damaged")
            vertices = open3d.utility.Vector3dVector(raw.points.astype(np.float64))
            mesh = open3d.geometry.TriangleMesh(vertices, open3d.utility.Vector3iVector(raw.faces))
            if not 0 < mesh.get_surface_area() < np.inf:
                raise ValueError("its faces have no area")
        open3d.utility.random.seed(derived_seed(scene_id) % 2**31)
        sample = mesh.sample_points_poisson_disk(max(len(raw.faces), _FEWEST_POINTS))
        x, y, z = np.asarray(sample.points).T
        label = list(SYNSETS).index(scene_id.partition("_")[0])
        return single_object(scene_id, np.column_stack([x, -z, y]), label)

    @cached_property
    def _release(self) -> str:
        return "v2" if any(self.root.glob(f"*/*/{_MESHES['v2']}")) else "v1"

    @cached_property
    def _meshes(self) -> dict[str, Path]:
        return {
            f"{synset}_{path.relative_to(self.root).parts[1]}": path
            for synset in SYNSETS
            for path in self.root.glob(f"{synset}/*/{_MESHES[self._release]}")
        }


def balanced_count(counts: Sequence[int]) -> int:
    """The most models of a class that leave the classes present in balance (thesis, 5.1)."""
    present = np.array([count for count in counts if count])
    for most in range(max(counts), 0, -1):
        kept = present.clip(max=most)
        if kept.min() / kept.mean() >= _RAREST and kept.max() / kept.mean() <= _COMMONEST:
            return most
    return 0
