"""S3DIS's classes and splits."""

from dataclasses import dataclass
from typing import Literal

from bench.datasets.layouts import LayoutDataset
from bench.datasets.s3dis.download import CLASSES, Download
from bench.datasets.s3dis.preprocessed import MMDetection3D, Pointcept
from bench.settings import setting


@dataclass(frozen=True)
class S3DISSettings:
    release: Literal["v1.2", "v1.2_aligned"] | None = setting(
        None, "For the protocol. A download shows its release, but a preprocessed folder does not."
    )


class S3DIS(LayoutDataset):
    """S3DIS in either release, as downloaded or preprocessed. Area 5 is the val split."""

    classes = CLASSES
    subsets = {"five classes": ("table", "chair", "sofa", "bookcase", "board")}
    official_sizes = {"train": 204, "val": 68}
    defaults = S3DISSettings()
    layouts = (Download, MMDetection3D, Pointcept)
    how_to_get = (
        "Request Stanford3dDataset_v1.2_Aligned_Version.zip from its makers at "
        "https://docs.google.com/forms/d/e/"
        "1FAIpQLScDimvNMCGhy_rmBA2gHfDu3naktRm6A8BPwAWWDv-Uhm6Shw/viewform "
        "and unzip it, so that there is Area_1/<room>/Annotations/ and so on."
    )

    def fold(self, scene_id: str) -> str:
        """The number of the room's area, which is its fold in cross-validation."""
        return scene_id.split("_")[1]

    def official_split(self, scene_id: str) -> str:
        return "val" if scene_id.startswith("Area_5_") else "train"
