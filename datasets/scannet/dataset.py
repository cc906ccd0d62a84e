"""ScanNet's classes and splits."""

from dataclasses import dataclass

from bench.datasets.layouts import LayoutDataset
from bench.datasets.scannet.download import Download
from bench.datasets.scannet.mmdet3d import MMDetection3D
from bench.datasets.scannet.pointcept import Pointcept
from bench.datasets.scannet.scans import official_split
from bench.datasets.scannet.votenet import VoteNetLayout
from bench.metrics.formats.mask_files import NYU40_IDS
from bench.settings import setting


@dataclass(frozen=True)
class ScanNetSettings:
    aligned: bool = setting(True, "Turn each scan by its axisAlignment, as detection papers do.")
    or_stored: bool = setting(
        False,
        "With aligned=false, a preprocessed folder that has only aligned scans gives those.",
        since=3,
    )


class ScanNet(LayoutDataset):
    """ScanNet v2 with its 18 benchmark classes, as downloaded or preprocessed."""

    classes = tuple(NYU40_IDS)
    official_sizes = {"train": 1201, "val": 312, "test": 100}
    defaults = ScanNetSettings()
    layouts = (Download, VoteNetLayout, MMDetection3D, Pointcept)
    wish = "aligned"
    how_to_get = (
        "Request ScanNet v2 at https://github.com/ScanNet/ScanNet. It needs scans/<id>/ and "
        "scannetv2-labels.combined.tsv, or VoteNet's, MMDetection3D's or Pointcept's folder."
    )

    def official_split(self, scene_id: str) -> str:
        return official_split(scene_id)
