"""The method's settings and presets. Defaults are the paper's."""

from dataclasses import dataclass, replace

from bench.methods.blocks.one_network import QUICK_SCHEDULE, OneNetworkConfig, SteppedSchedule
from bench.methods.tr3d.assignment import AssignmentConfig
from bench.methods.tr3d.backbone import BackboneConfig
from bench.methods.tr3d.head import HeadConfig
from bench.methods.tr3d.neck import NeckConfig
from bench.methods.tr3d.tta import MOST_TRANSFORMS
from bench.settings import setting


@dataclass(frozen=True)
class Tr3dConfig(OneNetworkConfig):
    points: int | None = setting(100_000, "About the most points a training scene keeps.", 1)
    point_share: float = setting(
        1.0, "A training scene keeps from this share of its points to all of them.", 0.01, 1
    )
    views: int = setting(
        1, "Test-time augmentation: detect in this many flipped, turned copies.", 1, MOST_TRANSFORMS
    )
    snap: float | None = setting(
        None, "Fit each axis-aligned box to the points within this many metres of it.", 0, 1
    )
    backbone: BackboneConfig = BackboneConfig()
    neck: NeckConfig = NeckConfig()
    head: HeadConfig = HeadConfig()
    schedule: SteppedSchedule = SteppedSchedule(
        epochs=180, batch_size=16, weight_decay=1e-4, gradient_limit=10, drops=(8 / 12, 11 / 12)
    )

    def __post_init__(self) -> None:
        if self.neck.steps >= len(self.backbone.widths):
            raise ValueError("the backbone needs more stages than the neck has steps")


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

PRESETS = {"paper": Tr3dConfig(), "tuned": _TUNED, "quick": _QUICK}

_AUGMENTATION: dict[str, object] = {"augment.shift": 0.1, "augment.brightness": 0}
RECIPES = {
    ("paper", "scannet"): _AUGMENTATION | {"model.points": None, "model.point_share": 0.33},
    ("paper", "sunrgbd"): _AUGMENTATION | {"model.schedule.epochs": 60},
    ("paper", "s3dis"): _AUGMENTATION | {"model.schedule.epochs": 156},
}
