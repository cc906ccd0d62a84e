"""SUN RGB-D's MATLAB files: frames, cameras, boxes and the split."""

import faulthandler
import re
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import UserError
from bench.files import reading

CLASSES = (
    "bed", "table", "sofa", "chair", "toilet", "desk", "dresser", "night_stand", "bookshelf",
    "bathtub",
)  # fmt: skip


@dataclass(frozen=True)
class Frame:
    id: str
    """Its place in the metadata, from 000001, as in other toolkits."""
    split: str
    depth: str
    """The depth image's path, relative to the SUNRGBD folder."""
    image: str
    tilt: list[list[float]]
    intrinsics: list[list[float]]
    boxes: list[list[float]]
    labels: list[int]
    exported: int
    """How many of the boxes the reference export keeps."""


def read_frames(*files: Path) -> list[Frame]:
    """The frames in the MATLAB metadata, read in another process since damage can crash SciPy."""
    import joblib

    try:
        return joblib.Parallel(2)([joblib.delayed(_frames)(*map(Path.absolute, files))])[0]
    except BrokenExecutor as error:
        names = ", ".join(map(str, files))
        raise UserError(f"One of {names} is damaged. Download them again.") from error


def _frames(
    split_file: Path, boxes_file: Path, image_boxes_file: Path | None = None
) -> list[Frame]:
    """With the 2D boxes, each frame also says where the reference v2 export stops."""
    faulthandler.disable()
    with reading(split_file, TypeError):
        lists = _load(split_file, "alltrain", "alltest")
        splits = {
            _below_root(path): split
            for split, paths in zip(("train", "val"), lists, strict=True)
            for path in np.atleast_1d(paths)
        }
    [records] = map(_structs, _load(boxes_file, "SUNRGBDMeta"))
    names_2d: list[list[str] | None] = [None] * len(records)
    if image_boxes_file:
        with reading(image_boxes_file, TypeError):
            [images] = map(_structs, _load(image_boxes_file, "SUNRGBDMeta2DBB"))
            names_2d = [
                [_name(box) for box in _structs(each["groundtruth2DBB"])] for each in images
            ]
            if len(images) != len(records):
                raise ValueError(
                    f"it has {len(images)} frames, but {boxes_file} has {len(records)}"
                )
    with reading(boxes_file, TypeError, IndexError):
        return [
            _frame(k, *pair, splits) for k, pair in enumerate(zip(records, names_2d, strict=True))
        ]


def _frame(index: int, record: Any, names_2d: list[str] | None, splits: dict[str, str]) -> Frame:
    objects = _structs(record["groundtruth3DBB"])
    names = [_name(each) for each in objects]
    # The export pairs 3D and 2D boxes in order, and leaves a frame at the first that differ.
    pairs = zip(names, names if names_2d is None else names_2d, strict=False)
    agreeing = [name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    depth, image = _below_root(record["depthpath"]), _below_root(record["rgbpath"])
    if (folder := depth.rsplit("/", 2)[0]) not in splits:
        raise ValueError(f"its frame {folder} is not in allsplit.mat")
    return Frame(
        f"{index + 1:06}",
        splits[folder],
        depth,
        image,
        np.reshape(record["Rtilt"], (3, 3)).astype(float).tolist(),
        np.reshape(record["K"], (3, 3)).astype(float).tolist(),
        [_box(each) for each, name in zip(objects, names, strict=True) if name in CLASSES],
        [CLASSES.index(name) for name in names if name in CLASSES],
        sum(name in CLASSES for name in agreeing),
    )


def _box(record: Any) -> list[float]:
    """The heading runs along the second axis of the stored basis, so two sizes swap."""
    across, along, height = 2 * np.abs(np.asarray(record["coeffs"], float))
    x, y = np.asarray(record["orientation"], float)[:2]
    return np.array([*record["centroid"], along, across, height, np.arctan2(y, x)]).tolist()


def _name(record: Any) -> str:
    return record["classname"] if isinstance(record["classname"], str) else ""


def _structs(value: Any) -> list[Any]:
    """A struct array's elements. Loading turns one of them into a scalar, and none into []."""
    return list(np.atleast_1d(value))


def _below_root(path: str) -> str:
    relative = re.sub("/+", "/", "/" + str(path)).rstrip("/").rpartition("/SUNRGBD/")[2]
    if relative.startswith("/") or ".." in relative.split("/"):
        raise ValueError(f"the path {str(path)!r} is not inside a SUNRGBD folder")
    return relative


def _load(path: Path, *names: str) -> list[Any]:
    from scipy.io import loadmat

    # SciPy has no one exception for a damaged file.
    with reading(path, Exception):
        content = loadmat(str(path), squeeze_me=True, variable_names=names)
        return [content[name] for name in names]
