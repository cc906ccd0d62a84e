"""SUN RGB-D as it is downloaded: depth images, and labels in MATLAB files."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bench.datasets.cache import stamp
from bench.datasets.formats.colors import unit_colors
from bench.datasets.layouts import Layout
from bench.datasets.sunrgbd.metadata import Frame, read_frames
from bench.digests import source_digest
from bench.errors import UserError
from bench.files import cache_folder, read_json, reading, write_json
from bench.geometry.scene import GroundTruth, Scene

_FARTHEST = 8.0
_SPLIT = "SUNRGBDtoolbox/traintestSUNRGBD/allsplit.mat"
_LABEL_FILES = {
    "v1": ["SUNRGBDtoolbox/Metadata/SUNRGBDMeta.mat"],
    "v2": ["SUNRGBDMeta3DBB_v2.mat", "SUNRGBDMeta2DBB_v2.mat"],
    "v2_complete": ["SUNRGBDMeta3DBB_v2.mat"],
}


class Download(Layout):
    def __init__(self, root: Path, settings: Any) -> None:
        inner = root / "OFFICIAL_SUNRGBD"
        super().__init__(inner if inner.is_dir() else root, settings)
        self.labels = settings.labels or "v2"
        self._state = ""
        self.images = self.root / "SUNRGBD"
        self.metadata = tuple(self.root / name for name in (_SPLIT, *_LABEL_FILES[self.labels]))

    def ids(self) -> Sequence[str]:
        if not self.images.is_dir():
            return []
        if missing := [str(path) for path in self.metadata if not path.is_file()]:
            raise UserError(
                f"SUN RGB-D's {self.labels} labels need {' and '.join(missing)}. Get "
                "SUNRGBDtoolbox.zip and the v2 MAT files from https://rgbd.cs.princeton.edu."
            )
        frames = self._frames().values()
        return [frame.id for frame in frames if (self.images / frame.depth).parents[1].is_dir()]

    def stored_split(self, scene_id: str) -> str:
        return self._frames()[scene_id].split

    def variant(self) -> Mapping[str, Any]:
        return {"labels": self.labels, "points": "full"}

    def remarks(self, ids: Sequence[str]) -> Sequence[str]:
        if self.labels != "v2":
            return ()
        frames = [self._frames()[id] for id in ids]
        total, kept = sum(len(each.boxes) for each in frames), sum(each.exported for each in frames)
        return [
            f"The v2 labels are as the reference export leaves them: it drops {total - kept} of "
            f"these frames' {total} boxes. `--set dataset.labels=v2_complete` keeps them all."
        ]

    def sources(self, scene_id: str) -> Sequence[Path]:
        frame = self._frames()[scene_id]
        return self.images / frame.depth, self.images / frame.image, *self.metadata

    def read(self, scene_id: str) -> Scene:
        frame = self._frames()[scene_id]
        points, colors = read_depth(
            self.images / frame.depth, self.images / frame.image, frame.tilt, frame.intrinsics
        )
        truth = GroundTruth(
            np.array(frame.boxes[: frame.exported]), np.array(frame.labels[: frame.exported])
        )
        return Scene(scene_id, points, colors, truth)

    def _frames(self) -> Mapping[str, Frame]:
        self._state = self._state or stamp(self.metadata, self.root.resolve())
        return _indexed(self.metadata, self._state)


@lru_cache(maxsize=2)
def _indexed(metadata: tuple[Path, ...], state: str) -> Mapping[str, Frame]:
    """The MAT files are slow to read, so what is needed of them is kept in the cache."""
    index = cache_folder() / f"sunrgbd-{state}-{source_digest(Frame)}.json"
    if not index.exists():
        write_json(index, list(map(vars, read_frames(*metadata))))
    return {each["id"]: Frame(**each) for each in read_json(index)}


def read_depth(
    depth_file: Path, image_file: Path, tilt: ArrayLike, intrinsics: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """Upright points and their colours, column by column as the toolbox orders them."""
    from PIL import Image

    with reading(depth_file, SyntaxError), Image.open(depth_file) as image:
        if not image.mode.startswith("I"):
            raise ValueError("it is not a 16-bit depth image")
        raw = np.asarray(image).astype(np.uint16).T
    with reading(image_file, SyntaxError), Image.open(image_file) as image:
        if image.size != raw.shape:
            raise ValueError(f"it has {image.size} pixels, but the depth image has {raw.shape}")
        colors = np.asarray(image.convert("RGB")).transpose(1, 0, 2)
    # Millimetres are stored rotated by three bits.
    depths = np.minimum((raw >> 3 | raw << 13) / 1000, _FARTHEST)
    columns, rows = np.nonzero(depths)
    (fx, _, cx), (_, fy, cy), _ = np.asarray(intrinsics)
    # The toolbox counts pixels from 1.
    rays = np.column_stack([(columns + 1 - cx) / fx, np.ones(len(rows)), (cy - rows - 1) / fy])
    points = rays * depths[columns, rows, None] @ np.transpose(tilt)
    return points, unit_colors(colors[columns, rows])
