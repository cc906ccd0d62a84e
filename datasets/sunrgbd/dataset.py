"""SUN RGB-D's classes and splits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from bench.datasets.augmentation import CAMERA_FRAMES
from bench.datasets.layouts import LayoutDataset
from bench.datasets.sunrgbd.download import Download
from bench.datasets.sunrgbd.metadata import CLASSES
from bench.datasets.sunrgbd.mmdet3d import MMDetection3D
from bench.datasets.sunrgbd.votenet import VoteNetLayout
from bench.geometry.scene import Scene
from bench.settings import setting


@dataclass(frozen=True)
class SunRGBDSettings:
    labels: Literal["v1", "v2", "v2_complete"] | None = setting(
        None,
        "v2 is as the reference export leaves it. By default it is v2, or what a preprocessed "
        "folder holds.",
    )
    stored_yaw: Literal["counterclockwise", "clockwise"] | None = setting(
        None, "For MMDetection3D's infos: clockwise up to version 0.18, and counterclockwise after."
    )
    points: int | None = setting(None, "Keep only so many random points of each frame.", 1)
    or_stored: bool = setting(
        False,
        "With labels=v1, a preprocessed folder that does not show them gives what it holds.",
        since=3,
    )


class SunRGBD(LayoutDataset):
    """SUN RGB-D with its ten detection classes, as downloaded or preprocessed."""

    classes = CLASSES
    oriented = True
    official_sizes = {"train": 5285, "val": 5050}
    defaults = SunRGBDSettings()
    augmentation = CAMERA_FRAMES
    layouts = (Download, VoteNetLayout, MMDetection3D)
    wish = "labels"
    how_to_get = (
        "Download SUNRGBD.zip, SUNRGBDtoolbox.zip, SUNRGBDMeta3DBB_v2.mat and "
        "SUNRGBDMeta2DBB_v2.mat from https://rgbd.cs.princeton.edu and unzip the archives."
    )

    def official_split(self, scene_id: str) -> str:
        return self.layout.stored_split(scene_id)

    def variant(self) -> Mapping[str, Any]:
        limit = self.settings.points
        return {**super().variant(), **({"points": f"at most {limit}"} if limit else {})}

    def read(self, scene_id: str) -> Scene:
        scene, limit = super().read(scene_id), self.settings.points
        if limit is None or len(scene.points) == limit:
            return scene
        if len(scene.points) < limit:
            shortfall = (
                f"Frame {scene_id} has {len(scene.points)} points, not the {limit} asked for."
            )
            return replace(scene, notes=(*scene.notes, shortfall))
        return scene.thinned(limit)
