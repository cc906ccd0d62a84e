"""Scenes and boxes to time on."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.datasets.demo import Demo, DemoFrames
from bench.datasets.scannet.dataset import ScanNet, ScanNetSettings
from bench.datasets.sunrgbd.download import read_depth
from bench.geometry.boxes import Boxes
from bench.geometry.scene import Detections, GroundTruth, Scene

DEMO = Demo(Path(), Demo.defaults)
ROOM_POINTS = 100_000


class DenseRooms(Demo):
    """`demo`'s rooms, filled up to `ROOM_POINTS` with neighbours of their own points."""

    def read(self, scene_id: str) -> Scene:
        room, rng = super().read(scene_id), np.random.default_rng(0)
        dense = room.subset(np.resize(rng.permutation(len(room.points)), ROOM_POINTS))
        return replace(dense, points=dense.points + rng.normal(0, 0.007, (ROOM_POINTS, 3)))


def rooms(count: int) -> Scene:
    """So many dense rooms side by side."""
    dense = DenseRooms(Path(), Demo.defaults)
    name = "room" if count == 1 else f"floor of {count} rooms"
    return _side_by_side(name, [dense.read(f"test_{k:04}") for k in range(count)])


def scenes() -> list[Scene]:
    """Generated rooms, alone and as a floor, and a real scan if `BENCH_TEST_DATA` is set."""
    found = [replace(DEMO.read("test_0000"), id="sparse room"), rooms(1), rooms(10)]
    if folder := os.environ.get("BENCH_TEST_DATA"):
        scannet = ScanNet(Path(folder) / "scannet_raw", ScanNetSettings(aligned=False))
        found.append(scannet.read("scene0000_00"))
    return found


def frames() -> list[Scene]:
    """A generated depth frame, and real ones at full size if `BENCH_TEST_DATA` is set."""
    found = [replace(DemoFrames(Path(), Demo.defaults).read("test_0000"), id="frame")]
    if folder := os.environ.get("BENCH_TEST_DATA"):
        for depth in sorted(Path(folder).glob("sunrgbd_raw/SUNRGBD/*/*/*/depth/*.png")):
            own, swap = depth.parents[1], np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
            tilt = swap @ np.loadtxt(max(own.glob("extrinsics/*")))[:, :3] @ swap.T
            intrinsics = np.loadtxt(own / "intrinsics.txt").reshape(3, 3)
            cloud = read_depth(depth, next(own.glob("image/*")), tilt, intrinsics)
            found.append(Scene(f"SUN RGB-D, {len(cloud[0]):,} points", *cloud))
    return found


def jittered(boxes: Boxes, count: int, rng: np.random.Generator) -> Boxes:
    """Boxes that crowd around `boxes`, as a detector's do before NMS."""
    chosen = boxes[rng.integers(len(boxes), size=count)]
    chosen[:, :3] += rng.normal(0, 0.2, (count, 3)) * chosen[:, 3:6]
    chosen[:, 3:6] *= rng.lognormal(0, 0.2, (count, 3))
    chosen[:, 6] += rng.normal(0, 0.2, count)
    return chosen


def box_case(
    scenes: int, proposals: int, rng: np.random.Generator
) -> tuple[dict[str, GroundTruth], dict[str, Detections]]:
    """Each proposal is detected as each of 18 classes, as VoteNet does."""
    layouts = [DEMO.read(f"test_{k:04}").labelled.boxes for k in range(12)]
    truths, found = {}, {}
    for k in range(scenes):
        boxes = layouts[k % len(layouts)]
        truths[str(k)] = GroundTruth(boxes, rng.integers(18, size=len(boxes)))
        crowd, labels = (
            jittered(boxes, proposals, rng).repeat(18, 0),
            np.tile(np.arange(18), proposals),
        )
        found[str(k)] = Detections(crowd, labels, rng.random(len(crowd)))
    return truths, found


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
