"""The bundled model's figures: on real scans as they come, and on a whole generated floor."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh

from bench.config import PRETRAINED
from bench.data import open_splits
from bench.datasets.synthetic import Synthetic
from bench.engine.tiling import detect_whole
from bench.geometry.boxes import moved
from bench.geometry.scene import GroundTruth, Scene
from bench.methods.detector import Detector
from bench.metrics.box_ap import box_scores, match_boxes
from bench.metrics.formats.box_files import write_truths
from bench.metrics.ranking import Ranking
from bench.metrics.scores import Scores
from bench.scoring import score_boxes
from bench.trained import load_detector
from perf.commands import timed

_FLOOR_POINTS, _FLOOR_WIDTH, _BETWEEN_ROOMS = 20_000_000, 120, 0.15
_HEADINGS = 3


def main() -> None:
    detector = load_detector(PRETRAINED, device="cpu")
    if folder := os.environ.get("BENCH_TEST_DATA"):
        _real_scans(detector, Path(folder) / "scannet_votenet")
    _floor(detector)


def scores(detector: Detector, scenes: Sequence[Scene]) -> Scores:
    """Of what `bench detect --min-score 0` finds."""
    found = [
        detect_whole(detector, scene, None, square=True, tiles=True).detections for scene in scenes
    ]
    return box_scores(detector.task.classes, [scene.labelled for scene in scenes], found)


def _real_scans(detector: Detector, root: Path) -> None:
    studied, others = (list(open_splits("scannet", root, name)[0]) for name in ("train", "val"))
    scans, rng = studied + others, np.random.default_rng(0)
    cases = {
        "all real scans": scans,
        "those studied": studied,
        "the others": others,
        "all, without colour": [replace(scan, colors=None) for scan in scans],
        "all, a quarter of the points": [scan.thinned(len(scan.points) // 4) for scan in scans],
    }
    for k in range(_HEADINGS):
        cases[f"all, turned, draw {k}"] = [scan.turned(rng.uniform(0, 2 * np.pi)) for scan in scans]
    for name, scenes in cases.items():
        _show(name, result := scores(detector, scenes))
        if scenes is scans:
            print(*(f"{key}: {result[key]}" for key in ("AP25", "AP50")), sep="\n")
    for name in "those studied", "the others":
        right, found = _listed(detector, cases[name])
        print(f"{name}: {right:.0%} of the listed boxes are right, and find {found:.0%}")


def _listed(detector: Detector, scenes: Sequence[Scene]) -> tuple[float, float]:
    """The precision and recall at IoU 0.25, with the model's own thresholds."""
    least = np.array(list((detector.task.thresholds or {}).values()))
    found = (detect_whole(detector, scene, least, True, True).detections for scene in scenes)
    truths = (scene.labelled for scene in scenes)
    ranking = Ranking.of(list(map(match_boxes, truths, found, strict=True)))
    hits = ranking.hits(0.25)
    return hits.mean(), hits.sum() / len(ranking.object_labels)


def _floor(detector: Detector) -> None:
    rooms = list(_rooms_in_rows())
    _show(f"{len(rooms)} generated rooms, one by one", scores(detector, rooms))
    truth = GroundTruth(
        np.concatenate([room.labelled.boxes for room in rooms]),
        np.concatenate([room.labelled.labels for room in rooms]),
    )
    with TemporaryDirectory() as name:
        folder = Path(name)
        points = _write_ply(folder / "floor.ply", rooms)
        write_truths(folder / "gt.json", Synthetic.classes, {"floor": truth})
        timing = timed(folder, "detect floor.ply --min-score 0 --device cpu")
        _show(
            f"as a floor of {points:,} points",
            score_boxes(folder / "boxes.json", folder / "gt.json"),
        )
    print(f"bench detect took {timing.ours_ms / 1000:.0f} s and {timing.details['peak GB']:.2f} GB")


def _rooms_in_rows() -> Iterator[Scene]:
    dataset, points = Synthetic(Path(), Synthetic.defaults), 0
    x = y = next_row = 0.0
    for k in count():
        room = dataset.read(f"floor_{k}")
        low, size = room.points.min(0), np.ptp(room.points, axis=0) + _BETWEEN_ROOMS
        shift = np.array([x - low[0], y - low[1], 0])
        truth = GroundTruth(moved(room.labelled.boxes, shift), room.labelled.labels)
        yield replace(room, points=room.points + shift, truth=truth)
        x, next_row, points = x + size[0], max(next_row, y + size[1]), points + len(room.points)
        if points >= _FLOOR_POINTS:
            return
        if x > _FLOOR_WIDTH:
            x, y = 0, next_row


def _write_ply(path: Path, rooms: Sequence[Scene]) -> int:
    points = np.concatenate([room.points for room in rooms])
    colors = np.concatenate(
        [(np.asarray(room.colors) * 255).round().astype(np.uint8) for room in rooms]
    )
    trimesh.PointCloud(points, colors).export(path)
    return len(points)


def _show(name: str, result: Scores) -> None:
    print(f"{name}: mAP@0.25 / @0.5 {result['mAP25']:.3f} / {result['mAP50']:.3f}", flush=True)


if __name__ == "__main__":
    main()
