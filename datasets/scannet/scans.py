"""What holds for a ScanNet scan in every layout: its name, its split and its alignment."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from bench.errors import UserError
from bench.files import read_text, reading

SCAN_ID = "scene[0-9][0-9][0-9][0-9]_[0-9][0-9]"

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


def official_split(scene_id: str) -> str:
    if not fnmatch(scene_id, SCAN_ID):
        raise UserError(f"{scene_id!r} is not the name of a ScanNet scan. Use `--data folder`.")
    room = int(scene_id[5:9])
    if room >= _FIRST_TEST_ROOM:
        return "test"
    return "val" if room in _VALIDATION_ROOMS else "train"


def read_alignment(path: Path) -> np.ndarray:
    """The 4×4 `axisAlignment` of a scan's description, or the identity if it has none."""
    for line in read_text(path).splitlines():
        key, _, value = line.partition("=")
        if key.strip().lower() == "axisalignment":
            with reading(path):
                if len(numbers := value.split()) != 16:
                    raise ValueError(f"axisAlignment has {len(numbers)} numbers, not 16")
                return np.array(numbers, float).reshape(4, 4)
    return np.eye(4)


def aligned(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]
