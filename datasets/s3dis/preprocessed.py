"""S3DIS as MMDetection3D and Pointcept prepare it. Neither records its release."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bench.datasets.formats.colors import unit_colors
from bench.datasets.instances import masked_instances, with_instances_assigned
from bench.datasets.layouts import Layout, pointcept
from bench.datasets.layouts.mmdet3d import MMDetection3DLayout
from bench.datasets.s3dis.download import CLASSES, at_origin
from bench.geometry.scene import GroundTruth, Scene

_WINDOW, _TABLE = 5, 7
"""Semantic ids: the first of our seven classes, and of the five that have stored boxes."""
_SAME_FACE = 0.002


class MMDetection3D(MMDetection3DLayout):
    prefix = "s3dis"
    stored_classes = CLASSES[_TABLE - _WINDOW :]

    @cached_property
    def masked(self) -> bool:
        return any(map(self.has_masks, self.ids()))

    def variant(self) -> Mapping[str, Any]:
        facts = {"release": self.settings.release or "not recorded", **super().variant()}
        return facts if self.masked else facts | {"labels": "five classes"}

    def remarks(self, ids: Sequence[str]) -> Sequence[str]:
        unmasked = [] if self.masked else [f"{self.root} has no masks, so no windows or doors."]
        return *super().remarks(ids), *unmasked

    def read(self, scene_id: str) -> Scene:
        cloud, stored = self.read_cloud(scene_id), self.infos[scene_id].truth
        points, colors = cloud[:, :3], unit_colors(cloud[:, 3:])
        stored = GroundTruth(stored.boxes, stored.labels + _TABLE - _WINDOW)
        if not self.masked:
            return Scene(scene_id, points, colors, stored)
        instances, semantic = self.read_masks(scene_id, len(points))
        seen = masked_instances(points, instances, _labels(semantic))
        # Stored boxes lack windows and doors, and before version 1.0.0rc4 each room's last object.
        reach = np.abs(seen.boxes[:, None, :3] - stored.boxes[:, :3]) + seen.boxes[:, None, 3:6] / 2
        within = (reach <= stored.boxes[:, 3:6] / 2 + _SAME_FACE).all(2)
        extra = ~(within & (seen.labels[:, None] == stored.labels)).any(1)
        boxes = GroundTruth(
            np.vstack([stored.boxes, seen.boxes[extra]]),
            np.append(stored.labels, seen.labels[extra]),
        )
        return Scene(scene_id, points, colors, with_instances_assigned(seen, boxes))


class Pointcept(Layout):
    def ids(self) -> Sequence[str]:
        rooms = {path.parent for path in self.root.glob("Area_[1-6]/[!.]*/*.npy")}
        return [f"{room.parent.name}_{room.name}" for room in rooms]

    def variant(self) -> Mapping[str, Any]:
        return {"release": self.settings.release or "not recorded", "points": "full"}

    def sources(self, scene_id: str) -> Sequence[Path]:
        return pointcept.scene_files(self.root / scene_id[:6] / scene_id[7:], "segment")

    def read(self, scene_id: str) -> Scene:
        coordinates, color_file, *label_files = self.sources(scene_id)
        points, colors = pointcept.read_cloud(coordinates, color_file)
        points = at_origin(points)
        if not label_files:
            return Scene(scene_id, points, colors)
        instances, semantic = (pointcept.read_column(path, len(points)) for path in label_files)
        truth = masked_instances(points, instances, _labels(semantic))
        return Scene(scene_id, points, colors, truth)


def _labels(semantic: np.ndarray) -> np.ndarray:
    labels = semantic - _WINDOW
    return np.where((labels >= 0) & (labels < len(CLASSES)), labels, -1)
