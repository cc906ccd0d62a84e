"""Scenes and boxes to time on."""

import os
from pathlib import Path

import numpy as np

from bench.datasets.demo import Demo
from bench.datasets.scannet.dataset import ScanNet, ScanNetSettings
from bench.geometry.boxes import Boxes
from bench.geometry.scene import GroundTruth, Scene

DEMO = Demo(Path(), Demo.defaults)


def scenes() -> list[Scene]:
    """A generated room, a floor of sixteen, and a real scan if `BENCH_TEST_DATA` is set."""
    rooms = [DEMO.read(f"test_{k:04}") for k in range(16)]
    found = [_side_by_side("room", rooms[:1]), _side_by_side("floor", rooms)]
    if folder := os.environ.get("BENCH_TEST_DATA"):
        scannet = ScanNet(Path(folder) / "scannet_raw", ScanNetSettings(aligned=False))
        found.append(scannet.read("scene0000_00"))
    return found


def jittered(boxes: Boxes, count: int, rng: np.random.Generator) -> Boxes:
    """Boxes that crowd around `boxes`, as a detector's do before NMS."""
    chosen = boxes[rng.integers(len(boxes), size=count)]
    chosen[:, :3] += rng.normal(0, 0.2, (count, 3)) * chosen[:, 3:6]
    chosen[:, 3:6] *= rng.lognormal(0, 0.2, (count, 3))
    chosen[:, 6] += rng.normal(0, 0.2, count)
    return chosen


def _side_by_side(name: str, rooms: list[Scene]) -> Scene:
    shifts = [np.array([k % 4 * 7.5, k // 4 * 6.5, 0, 0, 0, 0, 0]) for k in range(len(rooms))]
    placed = list(zip(rooms, shifts, strict=True))
    return Scene(
        name,
        np.concatenate([room.points + shift[:3] for room, shift in placed]),
        np.concatenate([np.asarray(room.colors) for room in rooms]),
        GroundTruth(
            np.concatenate([room.labelled.boxes + shift for room, shift in placed]),
            np.concatenate([room.labelled.labels for room in rooms]),
        ),
    )
