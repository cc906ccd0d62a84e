"""The method's settings, its presets, and the published recipe for each dataset."""

from dataclasses import dataclass, replace

from bench.methods.blocks.one_network import QUICK_SCHEDULE, OneNetworkConfig, SteppedSchedule
from bench.methods.blocks.pointnet2 import SetAbstractionConfig
from bench.methods.blocks.recipes import augmentation
from bench.methods.votenet.proposals import ProposalConfig
from bench.methods.votenet.voting import VotingConfig
from bench.settings import setting


@dataclass(frozen=True)
class VoteNetConfig(OneNetworkConfig):
    voting: VotingConfig = VotingConfig()
    proposals: ProposalConfig = ProposalConfig()
    schedule: SteppedSchedule = SteppedSchedule(
        epochs=180, batch_size=8, drops=(4 / 9, 6 / 9, 8 / 9)
    )
    stored_points: int | None = setting(
        None,
        "A scene is first cut to so many points, the same ones each time.",
        1,
        since=3,
        affects="detection",
    )
    original_init: bool = setting(
        False, "PointNet++ starts from Kaiming's normal weights.", since=3, affects="training"
    )
    momentum_periods: int = setting(
        0,
        "Batch norm's momentum starts at 0.5, and halves in each of so many periods.",
        0,
        since=3,
        affects="training",
    )

    def __post_init__(self) -> None:
        if self.proposals.original and self.voting.foreground:
            raise ValueError("voting.foreground needs proposals.original=none")


_PAPER = VoteNetConfig(
    stored_points=50_000,
    original_init=True,
    momentum_periods=9,
    voting=VotingConfig(interpolation_power=1, original_input=True),
    proposals=ProposalConfig(
        original="authors", test_clusters="seeds", min_points=5, nms_by_class=True
    ),
)

# Its eight GPUs each have their own batch statistics and divisors, as micro-batches do.
_MMDET3D = replace(
    _PAPER,
    stored_points=None,
    momentum_periods=0,
    proposals=replace(_PAPER.proposals, original="mmdet3d", min_points=6),
    schedule=SteppedSchedule(
        epochs=180,
        batch_size=64,
        micro_batches=8,
        learning_rate=8e-3,
        weight_decay=0.01,
        gradient_limit=10,
        drops=(24 / 36, 32 / 36),
    ),
)

_QUICK = VoteNetConfig(
    color_dropout=0.2,
    square=True,
    averaging=0.1,
    voting=VotingConfig(
        points=12_000,
        features="height and colour",
        abstraction=SetAbstractionConfig(
            (1024, 256, 64), (0.3, 0.6, 1.2), (24, 12, 16), ((32, 64), (96, 128), (128, 128))
        ),
        propagation=((128,), (128, 128)),
        offsets=True,
        widths=(128,),
        foreground=True,
    ),
    proposals=ProposalConfig(
        clusters=128,
        widths=(128, 128),
        head_widths=(128,),
        objectness="iou",
        huber_delta=0.05,
        objectness_weight=2,
        class_weight=0.5,
        vote_iou=0.4,
        classes_per_box=3,
    ),
    schedule=replace(QUICK_SCHEDULE, learning_rate=5e-3, weight_decay=0.02, gradient_limit=50),
)

_TUNED = replace(
    _QUICK,
    voting=replace(
        _QUICK.voting,
        points=20_000,
        abstraction=SetAbstractionConfig(
            (2048, 512, 128), (0.2, 0.5, 1.2), (16, 16, 16), ((32, 64), (96, 128), (128, 192))
        ),
    ),
    proposals=replace(_QUICK.proposals, clusters=256, votes=24, head_widths=(256, 128)),
    schedule=replace(_QUICK.schedule, epochs=30, batch_size=4),
)

PRESETS = {"paper": _PAPER, "tuned": _TUNED, "quick": _QUICK, "mmdet3d": _MMDET3D}

_SCANNET = augmentation(mirror_y=True, yaw_degrees=5, scale=0)
_SUNRGBD = augmentation(mirror_y=False, yaw_degrees=30, scale=0.15) | {
    "model.voting.points": 20_000,
    "model.stored_points": 50_000,
}
RECIPES = {
    ("paper", "scannet"): _SCANNET,
    ("paper", "sunrgbd"): _SUNRGBD | {"dataset.labels": "v1", "dataset.or_stored": True},
    ("mmdet3d", "scannet"): _SCANNET,
    ("mmdet3d", "sunrgbd"): _SUNRGBD | {"model.schedule.batch_size": 128},
}
