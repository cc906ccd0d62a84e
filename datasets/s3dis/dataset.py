"""S3DIS's classes and splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bench.datasets.instances import keep_instances
from bench.datasets.layouts import LayoutDataset
from bench.datasets.s3dis.download import CLASSES, Download
from bench.datasets.s3dis.preprocessed import MMDetection3D, Pointcept
from bench.geometry.scene import GroundTruth, Scene
from bench.settings import setting

_OPENINGS = 2
"""Windows and doors come first among the classes."""


@dataclass(frozen=True)
class S3DISSettings:
    release: Literal["v1.2", "v1.2_aligned"] | None = setting(
        None, "For the protocol. A download shows its release, but a preprocessed folder does not."
    )
    classes: Literal["seven", "five"] = setting(
        "seven",
        "With five, windows and doors are background, as in most detection papers.",
        since=3,
    )


class S3DIS(LayoutDataset):
    """S3DIS in either release, as downloaded or preprocessed. Area 5 is the val split."""

    classes: Sequence[str] = CLASSES
    subsets = {"five classes": CLASSES[_OPENINGS:]}
    official_sizes = {"train": 204, "val": 68}
    defaults = S3DISSettings()
    layouts = (Download, MMDetection3D, Pointcept)
    how_to_get = (
        "Request Stanford3dDataset_v1.2_Aligned_Version.zip from its makers at "
        "https://docs.google.com/forms/d/e/"
        "1FAIpQLScDimvNMCGhy_rmBA2gHfDu3naktRm6A8BPwAWWDv-Uhm6Shw/viewform "
        "and unzip it, so that there is Area_1/<room>/Annotations/ and so on."
    )

    def __init__(self, root: Path, settings: S3DISSettings) -> None:
        super().__init__(root, settings)
        if settings.classes == "five":
            self.classes, self.subsets = CLASSES[_OPENINGS:], {}

    def variant(self) -> Mapping[str, Any]:
        five = {"labels": "five classes"} if self.settings.classes == "five" else {}
        return {**super().variant(), **five}

    def read(self, scene_id: str) -> Scene:
        scene = super().read(scene_id)
        if self.settings.classes == "seven" or (truth := scene.truth) is None:
            return scene
        wanted, ids = truth.labels >= _OPENINGS, truth.instances
        ids = None if ids is None else keep_instances(ids, wanted)[1]
        five = GroundTruth(truth.boxes[wanted], truth.labels[wanted] - _OPENINGS, ids)
        return replace(scene, truth=five)

    def fold(self, scene_id: str) -> str:
        """The number of the room's area, which is its fold in cross-validation."""
        return scene_id.split("_")[1]

    def official_split(self, scene_id: str) -> str:
        return "val" if scene_id.startswith("Area_5_") else "train"
