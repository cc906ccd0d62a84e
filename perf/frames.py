"""How well `bench detect` finds the frame of real scans. It needs `BENCH_TEST_DATA`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bench.config import PRETRAINED
from bench.data import open_splits
from bench.datasets.formats.sources import ScanSource
from bench.detecting import detect_scans
from bench.engine.framing import NoFrame, framed
from bench.errors import UserError
from bench.files.names import places
from bench.geometry.boxes import moved
from bench.geometry.coordinates import Coordinates, degrees_between, parse_rotation
from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.methods.detector import Detector
from bench.metrics.box_ap import box_scores
from bench.trained import load_detector

type Change = Callable[[Scene, np.random.Generator], tuple[Scene, np.ndarray]]
"""Gives a changed scan, and the rotation with which it is to be saved."""

_UNDER_THE_FLOOR, _SLAB = 0.04, 0.3


def main() -> None:
    root, detector = Path(os.environ["BENCH_TEST_DATA"]), load_detector(PRETRAINED, device="cpu")
    scans = labelled_scans(root, detector.task.classes)
    for change, seeds in (as_it_is, 1), (turned, 3), (reflected, 1), (scattered, 1), (stacked, 1):
        scores = ", ".join(f"{score(detector, scans, change, k):.3f}" for k in range(seeds))
        print(f"{len(scans)} scans, {change.__name__}: mAP@0.25 {scores}", flush=True)
    errors = camera_errors(root)
    print(f"Views in camera axes: {sum(each < 5 for each in errors)} of {len(errors)} within 5°")


def labelled_scans(root: Path, classes: Sequence[str]) -> list[Scene]:
    scans = []
    for data, folder in ("scannet", "scannet_votenet"), ("folder", "3rscan_folder"):
        for split in open_splits(data, root / folder):
            labels = np.array(places(split.dataset.classes, classes))
            for scan in split:
                truth = GroundTruth(scan.labelled.boxes, labels[scan.labelled.labels])
                scans.append(replace(scan, truth=truth))
    return scans


def score(detector: Detector, scans: Sequence[Scene], change: Change, seed: int = 0) -> float:
    """The mAP@0.25 of what `bench detect --min-score 0` finds. A stopped scan has no boxes."""
    rng, classes, truths, found = np.random.default_rng(seed), detector.task.classes, [], []
    for scan, rotation in (change(each, rng) for each in scans):
        truths.append(scan.labelled)
        try:
            findings = detect_scans(rows(scan, rotation), detector, min_score=0)
        except UserError:
            found.append(Detections.empty())
            continue
        [own], [frame] = findings.scans.values(), findings.frames.values()
        labelled = Coordinates(rotation=parse_rotation(rotation))
        boxes = frame.coordinates.relevelled(frame.coordinates.standard_boxes(own.boxes), labelled)
        labels = np.array(places(own.names, classes), int)
        found.append(Detections(boxes, labels, np.asarray(own.scores)))
    return box_scores(classes, truths, found)["mAP25"] or 0


def as_it_is(scan: Scene, _: np.random.Generator) -> tuple[Scene, np.ndarray]:
    return scan, np.eye(3)


def turned(scan: Scene, rng: np.random.Generator) -> tuple[Scene, np.ndarray]:
    return scan, Rotation.random(rng=rng).as_matrix()


def reflected(scan: Scene, rng: np.random.Generator) -> tuple[Scene, np.ndarray]:
    """As by a glossy floor."""
    ghost = _some_points(scan, rng)
    mirrored = ghost.points * [1, 1, -1] + [0, 0, 2 * scan.floor]
    return _joined(scan, replace(ghost, points=mirrored)), np.eye(3)


def scattered(scan: Scene, rng: np.random.Generator) -> tuple[Scene, np.ndarray]:
    ghost = _some_points(scan, rng)
    heights = scan.floor - rng.uniform(0, 3, len(ghost.points))
    under = np.column_stack([ghost.points[:, :2], heights])
    return _joined(scan, replace(ghost, points=under)), np.eye(3)


def stacked(scan: Scene, _: np.random.Generator) -> tuple[Scene, np.ndarray]:
    rise = np.array([0, 0, max(np.ptp(scan.points[:, 2]), 2.4) + _SLAB])
    truth = replace(scan.labelled, boxes=moved(scan.labelled.boxes, rise))
    return _joined(scan, replace(scan, points=scan.points + rise, truth=truth)), np.eye(3)


def camera_errors(root: Path, seed: int = 0) -> list[float]:
    """The degrees by which up is off in SUN RGB-D's views, from a camera that is pitched down."""
    rng, errors = np.random.default_rng(seed), []
    for view in (each for own in open_splits("sunrgbd", root / "sunrgbd_votenet") for each in own):
        angles = rng.uniform(90, 125), rng.uniform(-5, 5)
        rotation = Rotation.from_euler("xz", angles, degrees=True).as_matrix()
        source = ScanSource.of(rows(view, rotation))
        try:
            errors.append(degrees_between(framed(source, source.read(), "cpu").up, rotation[:, 2]))
        except NoFrame:
            errors.append(180)
    return errors


def rows(scan: Scene, rotation: np.ndarray) -> np.ndarray:
    points = scan.points @ rotation.T
    return points if scan.colors is None else np.column_stack([points, scan.colors])


def _some_points(scan: Scene, rng: np.random.Generator) -> Scene:
    count = int(len(scan.points) * _UNDER_THE_FLOOR / (1 - _UNDER_THE_FLOOR))
    return replace(scan.subset(rng.choice(len(scan.points), count)), truth=GroundTruth.empty())


def _joined(a: Scene, b: Scene) -> Scene:
    truth = GroundTruth(
        np.vstack([a.labelled.boxes, b.labelled.boxes]),
        np.append(a.labelled.labels, b.labelled.labels),
    )
    colors = None if a.colors is None or b.colors is None else np.vstack([a.colors, b.colors])
    return Scene(a.id, np.vstack([a.points, b.points]), colors, truth)


if __name__ == "__main__":
    main()
