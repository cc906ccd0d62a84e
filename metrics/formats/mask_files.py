"""The ScanNet benchmark's text files of instances and predicted masks."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench import limits
from bench.errors import UserError
from bench.files import read_text, reading
from bench.files.tables import read_numbers
from bench.geometry.scene import Detections, Scene
from bench.metrics.integers import whole_numbers
from bench.metrics.mask_ap import MaskAP

NYU40_IDS = {
    "cabinet": 3, "bed": 4, "chair": 5, "sofa": 6, "table": 7, "door": 8, "window": 9,
    "bookshelf": 10, "picture": 11, "counter": 12, "desk": 14, "curtain": 16, "refrigerator": 24,
    "shower curtain": 28, "toilet": 33, "sink": 34, "bathtub": 36, "otherfurniture": 39,
}  # fmt: skip
"""The benchmark's classes, in their order."""

_LABELS = {nyu40: label for label, nyu40 in enumerate(NYU40_IDS.values())}


def benchmark_labels(nyu40_ids: np.ndarray) -> np.ndarray:
    """Each id's index among the benchmark's classes, or −1."""
    labels = np.full(len(nyu40_ids), -1)
    for nyu40, label in _LABELS.items():
        labels[nyu40_ids == nyu40] = label
    return labels


def add_scene(evaluator: MaskAP, truth_file: Path, prediction_file: Path) -> None:
    ids, id_of_vertex = np.unique(_read_column(truth_file), return_inverse=True)
    labels = benchmark_labels(ids // 1000)
    instances = np.where(labels >= 0, np.cumsum(labels >= 0) - 1, -1)[id_of_vertex]

    listed = {path: rest for path, rest in _read_list(prediction_file).items() if rest[0] >= 0}

    def masks() -> Iterator[np.ndarray]:
        for path in listed:
            if len(column := _read_column(path)) != len(instances):
                raise UserError(
                    f"{path} has {len(column)} lines, but {truth_file} has {len(instances)}. "
                    "A mask needs one line for each vertex."
                )
            yield np.flatnonzero(column != 0)

    rows = np.array(list(listed.values())).reshape(-1, 2)
    evaluator.add(instances, labels[labels >= 0], masks(), rows[:, 0].astype(int), rows[:, 1])


def _read_list(path: Path) -> dict[Path, tuple[int, float]]:
    """Label and confidence by mask file. As officially, a repeated file keeps its last line."""
    folder, listed = path.parent.resolve(), {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            name, label, confidence = line.strip().rsplit(maxsplit=2)
            if not (float(label).is_integer() and math.isfinite(float(confidence))):
                raise ValueError
            mask = (folder / name.replace("\\", "/")).resolve()
        except ValueError, OSError, RuntimeError:
            raise UserError(
                f"{path}, line {number}: expected `<mask path> <nyu40 id> <confidence>`, "
                f"found {line[:80]!r}."
            ) from None
        if not mask.is_relative_to(folder):
            raise UserError(f"{path}, line {number}: the mask must lie inside {folder}.")
        listed[mask] = _LABELS.get(int(float(label)), -1), float(confidence)
    return listed


def _read_column(path: Path) -> np.ndarray:
    with reading(path, most=limits.PARSED_BYTES):
        if path.exists() and not path.is_file():
            raise ValueError("it is not a plain file")
        content = path.read_bytes()
        # A submission is gigabytes of "0\n" and "1\n", which need no parser.
        if len(content) % 2 == 0:
            digits = np.frombuffer(content, "<u2") - np.uint16(0x0A30)
            if digits.max(initial=0) <= 9:
                return digits
        uncommented = io.StringIO(re.sub("#.*", "", read_text(path)))
        return whole_numbers(read_numbers(uncommented, 1)[:, 0], "value")


def write_scene(folder: Path, scene: Scene, found: Detections) -> None:
    """One scene of a submission. The labels of `found` index the benchmark's classes."""
    ids, masks, lines = list(NYU40_IDS.values()), found.masks_in(scene), []
    (folder / "predicted_masks").mkdir(exist_ok=True)
    for k, (mask, label, score) in enumerate(zip(masks, found.labels, found.scores, strict=True)):
        column, name = np.full(len(scene.points), b"0\n"), f"predicted_masks/{scene.id}_{k:03}.txt"
        column[mask] = b"1\n"
        column.tofile(folder / name)
        lines.append(f"{name} {ids[label]} {score}\n")
    (folder / f"{scene.id}.txt").write_text("".join(lines), newline="\n")
