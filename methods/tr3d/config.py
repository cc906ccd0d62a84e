"""The method's settings, its presets, and the authors' recipe for each dataset."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from bench.methods.blocks.one_network import QUICK_SCHEDULE, OneNetworkConfig, SteppedSchedule
from bench.methods.blocks.recipes import augmentation
from bench.methods.tr3d.assignment import AssignmentConfig
from bench.methods.tr3d.backbone import BackboneConfig
from bench.methods.tr3d.head import HeadConfig
from bench.methods.tr3d.neck import NeckConfig
from bench.methods.tr3d.tta import MOST_TRANSFORMS
from bench.settings import setting


@dataclass(frozen=True)
class Tr3dConfig(OneNetworkConfig):
    points: int | None = setting(
        100_000, "How many points a scene keeps. See sampling.", 1, affects="detection"
    )
    point_share: float = setting(
        1.0,
        "A training scene keeps from this share of its points to all of them.",
        0.01,
        1,
        affects="training",
    )
    views: int = setting(
        1,
        "Test-time augmentation: detect in this many flipped, turned copies.",
        1,
        MOST_TRANSFORMS,
        affects="detection",
    )
    snap: float | None = setting(
        None,
        "Fit each axis-aligned box to the points within this many metres of it.",
        0,
        1,
        affects="detection",
    )
    backbone: BackboneConfig = BackboneConfig()
    neck: NeckConfig = NeckConfig()
    head: HeadConfig = HeadConfig()
    schedule: SteppedSchedule = SteppedSchedule(
        epochs=180, batch_size=16, weight_decay=1e-4, gradient_limit=10, drops=(8 / 12, 11 / 12)
    )

    sampling: Literal["thinning", "original"] = setting(
        "thinning",
        "Thinning leaves about so many points, in training only. Original draws exactly so many, "
        "and in testing too.",
        since=3,
        affects="detection",
    )
    original_init: bool = setting(
        False, "Draw the first weights as the authors do.", since=3, affects="training"
    )

    def __post_init__(self) -> None:
        if self.neck.steps >= len(self.backbone.widths):
            raise ValueError("the backbone needs more stages than the neck has steps")


_PAPER = Tr3dConfig(
    sampling="original",
    original_init=True,
    backbone=BackboneConfig(voxel_color="first"),
    head=HeadConfig(AssignmentConfig("original", 6, True), sites_at="corner", slips=True),
)

_QUICK = Tr3dConfig(
    points=None,
    color_dropout=0.2,
    square=True,
    averaging=0.1,
    backbone=BackboneConfig(
        voxel_size=0.04,
        geometry=True,
        stem_width=32,
        stem_blocks=0,
        stem_pool=False,
        widths=(64, 96, 96),
        blocks=(1, 1, 1),
    ),
    neck=NeckConfig(generative=False, heads=1, width=96),
    head=HeadConfig(
        AssignmentConfig("cost", 24),
        score="iou",
        coding="faces",
        l1_weight=2.0,
        softmax_weight=0.5,
        candidates=10_000,
        min_score=0.03,
        nms_iou=0.2,
        nms_on="volume",
        vote_iou=0.3,
    ),
    schedule=replace(QUICK_SCHEDULE, learning_rate=3e-3, weight_decay=0.05, gradient_limit=5),
)

_TUNED = replace(
    _QUICK,
    views=2,
    backbone=replace(_QUICK.backbone, stem_blocks=1, widths=(64, 96, 128), blocks=(2, 2, 1)),
    neck=replace(_QUICK.neck, width=128),
    schedule=replace(_QUICK.schedule, epochs=30, min_steps=1500, batch_size=4),
)

PRESETS = {"paper": _PAPER, "tuned": _TUNED, "quick": _QUICK}

_SHIFT = {"augment.shift": 0.1, "augment.normal_shift": True, "augment.turn_empty": False}
# The authors' 12 epochs are of 15, 5 and 13 passes.
RECIPES = {
    ("paper", "scannet"): {
        **augmentation(mirror_y=True, yaw_degrees=math.degrees(0.02), scale=0.1),
        **_SHIFT,
        "model.points": None,
        "model.point_share": 0.33,
    },
    ("paper", "sunrgbd"): {
        **augmentation(mirror_y=False, yaw_degrees=30, scale=0.15),
        **_SHIFT,
        "model.schedule.epochs": 60,
    },
    ("paper", "s3dis"): {
        **augmentation(mirror_y=True, yaw_degrees=0, scale=0.05),
        **_SHIFT,
        "model.schedule.epochs": 156,
        "dataset.classes": "five",
    },
}
