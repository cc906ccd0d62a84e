"""S3DIS's classes and splits."""

from bench.datasets.layout import LayoutDataset
from bench.datasets.s3dis.download import CLASSES, Download


class S3DIS(LayoutDataset):
    """S3DIS in either release, as downloaded. Area 5 is the val split."""

    classes = CLASSES
    subsets = {"five classes": ("table", "chair", "sofa", "bookcase", "board")}
    official_sizes = {"train": 204, "val": 68}
    layouts = (Download,)
    how_to_get = (
        "Request Stanford3dDataset_v1.2_Aligned_Version.zip from its makers at "
        "http://buildingparser.stanford.edu/dataset.html and unzip it, so that there is "
        "Area_1/<room>/Annotations/ and so on."
    )

    def official_split(self, scene_id: str) -> str:
        return "val" if scene_id.startswith("Area_5_") else "train"
