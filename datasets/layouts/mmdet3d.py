"""What the three datasets share in MMDetection3D's layout: info pickles and `.bin` files."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import numpy as np

from bench import limits
from bench.datasets.cache import stamp
from bench.datasets.layouts import Layout
from bench.datasets.stored_classes import other_classes
from bench.files import reading
from bench.files.names import letters_of
from bench.geometry.scene import GroundTruth, shaped

_SUBSAMPLED = 50_000
_POINT_BYTES = 24
_SPELLINGS = {"showercurtrain": "showercurtain", "garbagebin": "otherfurniture"}
"""MMDetection3D's names for two of ScanNet's classes."""


@dataclass(frozen=True, eq=False)
class Info:
    file: Path
    truth: GroundTruth
    """The boxes with their yaw as stored, whose sign depends on MMDetection3D's version."""
    alignment: np.ndarray | None
    list_form: bool
    renumbered: bool
    """Whether the file gives one of these classes another id than the usual one."""
    ignored: int
    """How many of the scene's boxes the file marks as having no class."""


@dataclass(frozen=True, eq=False)
class _Stored:
    """A scene as its info file has it."""

    boxes: Sequence[Any]
    ids: Sequence[Any]
    names: Mapping[int, str]
    alignment: np.ndarray | None


class MMDetection3DLayout(Layout):
    prefix: ClassVar[str]
    stored_classes: ClassVar[tuple[str, ...]]
    """The classes with stored boxes, in MMDetection3D's order. An `Info`'s labels index them."""

    def __init__(self, root: Path, settings: Any) -> None:
        super().__init__(root, settings)
        self._info_files = tuple(sorted(root.glob(f"{self.prefix}_infos*.pkl")))
        self._state = stamp(self._info_files, root.resolve())

    @property
    def infos(self) -> Mapping[str, Info]:
        """Not stored on the layout, which is sent to worker processes with every scene."""
        return _read_infos(self._info_files, self.stored_classes, self._state)

    def ids(self) -> Sequence[str]:
        return [id for id in self.infos if self._file("points", id).is_file()]

    def sources(self, scene_id: str) -> Sequence[Path]:
        masks = self._mask_files(scene_id) if self.has_masks(scene_id) else []
        return self.infos[scene_id].file, self._file("points", scene_id), *masks

    def variant(self) -> Mapping[str, Any]:
        renumbered = any(info.renumbered for info in self.infos.values())
        return {"points": self.points} | ({"class_ids": "the file's own"} if renumbered else {})

    def remarks(self, ids: Sequence[str]) -> Sequence[str]:
        if not (ignored := sum(self.infos[id].ignored for id in ids)):
            return ()
        return [f"Boxes that the infos in {self.root} give the class -1 are left out: {ignored}."]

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
def _read_infos(
    files: tuple[Path, ...], classes: tuple[str, ...], state: str
) -> Mapping[str, Info]:
    infos: dict[str, Info] = {}
    for path in files:
        # A damaged pickle can raise anything.
        with reading(path, Exception, most=limits.PARSED_BYTES), path.open("rb") as file:
            content = _ArraysOnly(file).load()
            if list_form := isinstance(content, list):
                scenes = {_id(each["pts_path"]): _from_list(each) for each in content}
            else:
                names = _class_names(content.get("metainfo") or {})
                scenes = {
                    _id(each["lidar_points"]["lidar_path"]): _from_dict(each, names)
                    for each in content["data_list"]
                }
            infos |= _matched(scenes, classes, path, list_form)
    return infos


def _id(points_path: str) -> str:
    return PurePosixPath(points_path.replace("\\", "/")).stem


def _class_names(metainfo: Any) -> dict[int, str]:
    """By id. Empty for a file that names none."""
    keys = "categories", "classes", "CLASSES"
    listed = next((metainfo[key] for key in keys if key in metainfo), ())
    if isinstance(listed, dict):
        return {id: name for name, id in listed.items() if id >= 0}
    return dict(enumerate(listed))


def _from_list(scene: Any) -> _Stored:
    labels = scene.get("annos", {})
    if not labels.get("gt_num"):
        return _Stored([], [], {}, _matrix(labels))
    ids, names = labels["class"], labels.get("name", ())
    named = dict(zip(ids, names, strict=True)) if len(names) == len(ids) else {}
    return _Stored(labels["gt_boxes_upright_depth"], ids, named, _matrix(labels))


def _from_dict(scene: Any, names: Mapping[int, str]) -> _Stored:
    objects = scene.get("instances", ())
    boxes, ids = ([each[key] for each in objects] for key in ("bbox_3d", "bbox_label_3d"))
    return _Stored(boxes, ids, names, _matrix(scene))


def _matched(
    scenes: Mapping[str, _Stored], classes: Sequence[str], file: Path, list_form: bool
) -> dict[str, Info]:
    """A class is known by its name, and by its id only in a file that names none."""
    labels = {plain_class_name(name): label for label, name in enumerate(classes)}
    usual = dict(enumerate(classes))
    infos = {}
    for scene_id, scene in scenes.items():
        kept = [(box, id) for box, id in zip(scene.boxes, scene.ids, strict=True) if not id < 0]
        names = [(scene.names or usual).get(id) or f"{id:g}" for _, id in kept]
        if any(plain_class_name(name) not in labels for name in names):
            named = {*names, *(name for each in scenes.values() for name in each.names.values())}
            raise other_classes(
                sorted(n for n in named if plain_class_name(n) not in labels), classes
            )
        boxes = [[*box, 0] if len(box) == 6 else box for box, _ in kept]
        truth = GroundTruth(
            np.array(boxes), np.array([labels[plain_class_name(name)] for name in names])
        )
        renumbered = truth.labels.tolist() != [id for _, id in kept]
        ignored = len(scene.ids) - len(kept)
        infos[scene_id] = Info(file, truth, scene.alignment, list_form, renumbered, ignored)
    return infos


@cache
def plain_class_name(name: str) -> str:
    letters = letters_of(name)
    return _SPELLINGS.get(letters, letters)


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
