"""The method's settings and presets. Defaults are the paper's."""

from dataclasses import dataclass, replace

from bench.methods.blocks.one_network import QUICK_SCHEDULE, OneNetworkConfig, SteppedSchedule
from bench.methods.blocks.pointnet2 import SetAbstractionConfig
from bench.methods.votenet.proposals import ProposalConfig
from bench.methods.votenet.voting import VotingConfig


@dataclass(frozen=True)
class VoteNetConfig(OneNetworkConfig):
    voting: VotingConfig = VotingConfig()
    proposals: ProposalConfig = ProposalConfig()
    schedule: SteppedSchedule = SteppedSchedule(
        epochs=180, batch_size=8, drops=(4 / 9, 6 / 9, 8 / 9)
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

PRESETS = {"paper": VoteNetConfig(), "tuned": _TUNED, "quick": _QUICK}
RECIPES = {("paper", "sunrgbd"): {"model.voting.points": 20_000}}
