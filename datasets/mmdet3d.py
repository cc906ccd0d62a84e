"""What the three datasets share in MMDetection3D's layout: info pickles and `.bin` files."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import numpy as np

from bench import limits
from bench.datasets.cache import stamp
from bench.datasets.layout import Layout
from bench.files import reading
from bench.geometry.scene import GroundTruth, shaped

_SUBSAMPLED = 50_000
_POINT_BYTES = 24


@dataclass(frozen=True, eq=False)
class Info:
    file: Path
    truth: GroundTruth
    """With the yaw as it is stored."""
    alignment: np.ndarray | None
    list_form: bool


class MMDetection3DLayout(Layout):
    prefix: ClassVar[str]

    def __init__(self, root: Path, settings: Any) -> None:
        super().__init__(root, settings)
        self._info_files = tuple(sorted(root.glob(f"{self.prefix}_infos*.pkl")))
        self._state = stamp(self._info_files, root.resolve())

    @property
    def infos(self) -> Mapping[str, Info]:
        """Not stored on the layout, which is sent to worker processes with every scene."""
        return _read_infos(self._info_files, self._state)

    def ids(self) -> Sequence[str]:
        return [id for id in self.infos if self._file("points", id).is_file()]

    def sources(self, scene_id: str) -> Sequence[Path]:
        masks = self._mask_files(scene_id) if self.has_masks(scene_id) else []
        return self.infos[scene_id].file, self._file("points", scene_id), *masks

    @cached_property
    def points(self) -> str:
        """Whether scans are `full` or `subsampled`, which only their sizes tell."""
        sizes = (self._file("points", id).stat().st_size for id in self.ids())
        return "full" if any(size > _SUBSAMPLED * _POINT_BYTES for size in sizes) else "subsampled"

    def read_cloud(self, scene_id: str) -> np.ndarray:
        with reading(path := self._file("points", scene_id)):
            if path.stat().st_size % _POINT_BYTES:
                raise ValueError("its size is not that of six float32 values for each point")
            return np.fromfile(path, "<f4").reshape(-1, 6)

    def has_masks(self, scene_id: str) -> bool:
        return any(path.exists() for path in self._mask_files(scene_id))

    def read_masks(self, scene_id: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each point's instance, from 0 and with −1 for none, and its semantic id."""
        masks = []
        for path in self._mask_files(scene_id):
            with reading(path):
                if (size := path.stat().st_size) not in (4 * count, 8 * count):
                    raise ValueError(f"it does not hold one integer for each of {count} points")
                masks.append(np.fromfile(path, "<i8" if size == 8 * count else "<i4"))
        return masks[0] - 1, masks[1]

    def _mask_files(self, scene_id: str) -> list[Path]:
        return [self._file(kind, scene_id) for kind in ("instance_mask", "semantic_mask")]

    def _file(self, kind: str, scene_id: str) -> Path:
        return self.root / kind / f"{scene_id}.bin"


@lru_cache(maxsize=2)
def _read_infos(files: tuple[Path, ...], state: str) -> Mapping[str, Info]:
    infos: dict[str, Info] = {}
    for path in files:
        # A damaged pickle can raise anything.
        with (
            reading(path, Exception, most=limits.PARSED_BYTES),
            path.open("rb") as file,
        ):
            content = _ArraysOnly(file).load()
            if isinstance(content, list):
                infos |= {_id(each["pts_path"]): _from_list(each, path) for each in content}
            else:
                scenes = content["data_list"]
                infos |= {
                    _id(each["lidar_points"]["lidar_path"]): _from_dict(each, path)
                    for each in scenes
                }
    return infos


def _id(points_path: str) -> str:
    return PurePosixPath(points_path.replace("\\", "/")).stem


def _from_list(scene: Any, file: Path) -> Info:
    labels = scene.get("annos", {})
    rows = (
        zip(labels["gt_boxes_upright_depth"], labels["class"], strict=True)
        if labels.get("gt_num")
        else ()
    )
    return Info(file, _truth(list(rows)), _matrix(labels), list_form=True)


def _from_dict(scene: Any, file: Path) -> Info:
    rows = [(each["bbox_3d"], each["bbox_label_3d"]) for each in scene.get("instances", ())]
    return Info(file, _truth(rows), _matrix(scene), list_form=False)


def _truth(rows: list[tuple[Any, Any]]) -> GroundTruth:
    boxes = [[*box, 0] if len(box) == 6 else box for box, label in rows if label >= 0]
    return GroundTruth(np.array(boxes), np.array([label for _, label in rows if label >= 0]))


def _matrix(holder: Any) -> np.ndarray | None:
    matrix = holder.get("axis_align_matrix")
    return None if matrix is None else shaped(np.array(matrix, float), (4, 4), "axis_align_matrix")


class _ArraysOnly(pickle.Unpickler):
    """Builds NumPy arrays and built-in containers. Any other name in a pickle could run code."""

    _ALLOWED = {
        ("numpy", "ndarray"),
        ("numpy", "dtype"),
        ("numpy._core.multiarray", "_reconstruct"),
        ("numpy._core.multiarray", "scalar"),
        ("numpy._core.numeric", "_frombuffer"),
        ("_codecs", "encode"),
        # How protocol 2 writes an empty array's data.
        ("__builtin__", "bytes"),
    }

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in self._ALLOWED:
            raise pickle.UnpicklingError(
                f"it asks for {module}.{name}, and only arrays are allowed"
            )
        return super().find_class(module, name)
