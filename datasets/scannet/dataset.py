"""ScanNet's classes and splits."""

from dataclasses import dataclass

from bench.datasets.layout import LayoutDataset
from bench.datasets.scannet.download import Download
from bench.datasets.scannet.votenet import VoteNetLayout
from bench.metrics.mask_files import NYU40_IDS
from bench.settings import setting

_FIRST_TEST_ROOM = 707
_VALIDATION_ROOMS = frozenset({
    11, 15, 19, 25, 30, 46, 50, 63, 64, 77, 81, 84, 86, 88, 95, 100, 131, 139, 144, 146, 149, 153,
    164, 169, 187, 193, 196, 203, 207, 208, 217, 221, 222, 231, 246, 249, 251, 256, 257, 277, 278,
    300, 304, 307, 314, 316, 328, 329, 334, 338, 342, 343, 351, 353, 354, 355, 356, 357, 377, 378,
    382, 389, 406, 412, 414, 423, 426, 427, 430, 432, 435, 441, 458, 461, 462, 474, 488, 490, 494,
    496, 500, 518, 527, 535, 549, 550, 552, 553, 558, 559, 565, 568, 574, 575, 578, 580, 583, 591,
    593, 595, 598, 599, 606, 607, 608, 609, 616, 618, 621, 629, 633, 643, 644, 645, 647, 648, 651,
    652, 653, 655, 658, 660, 663, 664, 665, 670, 671, 678, 684, 685, 686, 689, 690, 693, 695, 696,
    697, 699, 700, 701, 702, 704,
})  # fmt: skip


@dataclass(frozen=True)
class ScanNetSettings:
    aligned: bool = setting(True, "Turn each scan by its axisAlignment, as detection papers do.")


class ScanNet(LayoutDataset):
    """ScanNet v2 with its 18 benchmark classes, as downloaded or in VoteNet's layout."""

    classes = tuple(NYU40_IDS)
    official_sizes = {"train": 1201, "val": 312, "test": 100}
    defaults = ScanNetSettings()
    layouts = (Download, VoteNetLayout)
    how_to_get = (
        "Request ScanNet v2 at https://github.com/ScanNet/ScanNet. It needs scans/<id>/ and "
        "scannetv2-labels.combined.tsv, or VoteNet's scannet_train_detection_data/."
    )

    def official_split(self, scene_id: str) -> str:
        room = int(scene_id[5:9])
        if room >= _FIRST_TEST_ROOM:
            return "test"
        return "val" if room in _VALIDATION_ROOMS else "train"
