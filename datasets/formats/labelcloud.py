"""The JSON files of the annotation tool labelCloud."""

from pathlib import Path

import numpy as np

from bench.errors import UserError
from bench.files import read_json, reading
from bench.metrics.formats.named_boxes import NamedBoxes

CLASSES_FILE = "_classes.json"

_RADIANS = {"centroid_abs": np.pi / 180, "centroid_rel": 1.0}
_LEVEL = np.radians(1)


def read_labelcloud(path: Path) -> NamedBoxes:
    """The unit of its angles is the `format` in `_classes.json` beside it, by default degrees."""
    kind = "centroid_abs"
    if (settings := path.with_name(CLASSES_FILE)).exists():
        with reading(settings, AttributeError):
            kind = read_json(settings).get("format", kind)
        if kind not in list(_RADIANS):
            raise UserError(
                f"{settings}: export the labels as {' or '.join(_RADIANS)}, not {kind}."
            )
    with reading(path, TypeError):
        objects = read_json(path)["objects"]
        sides = "length", "width", "height"
        fields = {"centroid": "xyz", "dimensions": sides, "rotations": "xyz"}
        rows = [[each[group][key] for group in fields for key in fields[group]] for each in objects]
        numbers = np.array(rows, float).reshape(-1, 9)
        turns = (numbers[:, 6:] * _RADIANS[kind] + np.pi) % (2 * np.pi) - np.pi
        if (tilted := (np.abs(turns[:, :2]) > _LEVEL).any(1)).any():
            raise ValueError(
                f"object {tilted.argmax() + 1} is tilted, and boxes can only turn about z"
            )
        boxes = np.column_stack([numbers[:, :6], turns[:, 2]])
        return NamedBoxes(boxes, [each["name"] for each in objects])
