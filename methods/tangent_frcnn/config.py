"""The method's settings and presets. Defaults are the thesis's."""

from dataclasses import dataclass, field, replace

from bench.methods.blocks.tangent_encoder import EncoderConfig, Signals
from bench.methods.detector import Schedule
from bench.methods.tangent_frcnn.anchors import AnchorConfig
from bench.methods.tangent_frcnn.classifier import ClassifierConfig
from bench.methods.tangent_frcnn.matching import MatchConfig
from bench.methods.tangent_frcnn.rpn import ProposalConfig
from bench.settings import setting


@dataclass(frozen=True)
class TangentConfig:
    signals: Signals = field(default_factory=Signals)
    color_dropout: float = setting(
        0.0, "The share of training scenes that lose their colour.", 0, 1
    )
    rpn: ProposalConfig = field(default_factory=ProposalConfig)
    classifier: ClassifierConfig = field(default_factory=ClassifierConfig)


_QUICK_ENCODER = EncoderConfig(
    voxel_size=0.07,
    widths=((32,), (64, 64), (96, 96, 96, 96)),
    frames="upright",
    depth_limit=0.14,
    geometry_at_every_scale=True,
    batch_norm=True,
    residual=True,
)
_QUICK_SCHEDULE = Schedule(
    epochs=1,
    min_steps=1500,
    learning_rate=4e-3,
    weight_decay=0.02,
    decay="cosine",
    gradient_limit=5,
)

PRESETS = {
    "paper": TangentConfig(),
    "quick": TangentConfig(
        color_dropout=0.2,
        rpn=ProposalConfig(
            encoder=_QUICK_ENCODER,
            anchors=AnchorConfig(count=1),
            matching=MatchConfig(rule="inside", samples=2048),
            objectness="iou",
            smooth_l1_beta=0.05,
            balance_objects=True,
            min_objectness=0.1,
            nms_iou=0.2,
            vote_iou=0.4,
            proposals=64,
            schedule=_QUICK_SCHEDULE,
        ),
        classifier=ClassifierConfig(
            encoder=replace(_QUICK_ENCODER, voxel_size=0.1, widths=((32,), (64,), (64, 64))),
            grid_side=6,
            context=0.1,
            hidden_width=64,
            pooled=True,
            min_iou=0.25,
            background=True,
            training_nms_iou=0.2,
            training_proposals=32,
            classes_per_box=3,
            schedule=replace(_QUICK_SCHEDULE, min_steps=900),
        ),
    ),
}
