"""labelCloud's two KITTI formats: a line for each box, in the camera's frame or in the scan's."""

import math
from pathlib import Path

import numpy as np

from bench.datasets.formats.labelcloud import CLASSES_FILE, stated_format
from bench.errors import UserError
from bench.files import read_text, reading
from bench.metrics.formats.named_boxes import NamedBoxes

_NUMBERS = 14
# Or a box along the axes would keep the rounding error of π/2, and make the task oriented.
_YAW_DECIMALS = 6


def calibration_file(labels: Path) -> Path:
    return labels.absolute().parent.parent / "calib" / labels.name


def read_kitti(path: Path) -> NamedBoxes:
    """Needs its calibration file, unless `_classes.json` says `kitti_untransformed`."""
    names, rows = _lines(path)
    sizes, centres, yaws = rows[:, [9, 8, 7]], rows[:, 10:13], rows[:, 13]
    if names and stated_format(path.parent) != "kitti_untransformed":
        to_scan = _camera_to_scan(path)
        # There, the location is the middle of the bottom face.
        centres = centres @ to_scan[:3, :3].T + to_scan[:3, 3] + sizes * [0, 0, 0.5]
        yaws = (np.pi / 2 - yaws).round(_YAW_DECIMALS)
    with reading(path):
        return NamedBoxes(np.column_stack([centres, sizes, yaws]), names)


def _lines(path: Path) -> tuple[list[str], np.ndarray]:
    names, rows = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not (fields := line.split()) or fields[0] == "DontCare":
            continue
        # labelCloud writes a name with spaces as it is.
        words, row = fields[:-_NUMBERS], list(map(_number, fields[-_NUMBERS:]))
        if not words or None in row or (len(words) > 1 and _number(words[-1]) is not None):
            raise UserError(
                f"{path}, line {number}: a KITTI label is a class name and {_NUMBERS} numbers with "
                f"decimal points, separated by spaces, not {line[:80]!r}."
            )
        names.append(" ".join(words))
        rows.append(row)
    return names, np.array(rows, float).reshape(-1, _NUMBERS)


def _number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def _camera_to_scan(labels: Path) -> np.ndarray:
    if not (path := calibration_file(labels)).is_file():
        raise UserError(
            f"{labels} is in KITTI's format, which needs the calibration {path}. If its boxes are "
            f'in the scan\'s own frame, give "format": "kitti_untransformed" in '
            f"{labels.with_name(CLASSES_FILE)}."
        )
    entries = (line.partition(":") for line in read_text(path).splitlines())
    values, to_camera = {key.strip(): text.split() for key, _, text in entries}, np.eye(4)
    with reading(path):
        for key, columns in ("R0_rect", 3), ("Tr_velo_to_cam", 4):
            if len(numbers := list(map(_number, values[key]))) != 3 * columns or None in numbers:
                raise ValueError(f"{key} needs {3 * columns} numbers with decimal points")
            step = np.eye(4)
            step[:3, :columns] = np.array(numbers).reshape(3, columns)
            to_camera = to_camera @ step
        return np.linalg.inv(to_camera)
