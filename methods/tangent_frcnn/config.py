"""The method's settings, whose defaults are the thesis's, its presets and its recipes."""

from dataclasses import dataclass, replace

from bench.methods.blocks.surfaces import color_dropout_setting
from bench.methods.blocks.tangent_encoder import EncoderConfig, Signals
from bench.methods.detector import Schedule
from bench.methods.tangent_frcnn.anchors import AnchorConfig
from bench.methods.tangent_frcnn.classifier import ClassifierConfig
from bench.methods.tangent_frcnn.matching import MatchConfig
from bench.methods.tangent_frcnn.rpn import ProposalConfig
from bench.settings import setting


@dataclass(frozen=True)
class TangentConfig:
    signals: Signals = Signals()
    color_dropout: float = color_dropout_setting()
    oriented: bool = setting(
        False, "Give boxes a yaw, if the dataset's have one.", since=2, affects="weights"
    )
    rpn: ProposalConfig = ProposalConfig()
    classifier: ClassifierConfig = ClassifierConfig()


_ENCODER = EncoderConfig(
    voxel_size=0.07,
    widths=((32,), (64, 64), (96, 96, 96), (128, 128)),
    decoder=(96,),
    frames="upright",
    depth_limit=0.14,
    geometry_at_every_scale=True,
    batch_norm=True,
    residual=True,
)
_SCHEDULE = Schedule(learning_rate=4e-3, weight_decay=0.02, decay="cosine", gradient_limit=5)


def _tuned(epochs: int, steps: tuple[int, int]) -> TangentConfig:
    rpn, classifier = (replace(_SCHEDULE, epochs=epochs, min_steps=k) for k in steps)
    return TangentConfig(
        color_dropout=0.2,
        oriented=True,
        rpn=ProposalConfig(
            encoder=_ENCODER,
            anchors=AnchorConfig(count=1),
            matching=MatchConfig(rule="inside", samples=2048),
            objectness="iou",
            smooth_l1_beta=0.05,
            balance_objects=True,
            min_objectness=0.1,
            nms_iou=0.2,
            vote_iou=0.4,
            proposals=64,
            schedule=rpn,
        ),
        classifier=ClassifierConfig(
            encoder=replace(_ENCODER, voxel_size=0.08, widths=((32,), (48,), (64, 64)), decoder=()),
            grid_side=6,
            context=0.15,
            hidden_width=64,
            pooled=True,
            min_iou=0.25,
            background=True,
            training_nms_iou=0.2,
            training_proposals=24,
            classes_per_box=3,
            refine=True,
            mask_width=32,
            schedule=classifier,
        ),
    )


PRESETS = {
    "paper": TangentConfig(),
    "tuned": _tuned(12, (4500, 3600)),
    "quick": _tuned(1, (1500, 900)),
}

RECIPES: dict[tuple[str, str], dict[str, object]] = {
    ("paper", "scannet"): {"dataset.aligned": False, "dataset.or_stored": True},
    # As many steps as ScanNet's 1,201 scans give. S3DIS has 204 rooms, which are far larger.
    ("paper", "s3dis"): {
        "model.rpn.schedule.min_steps": 120_000,
        "model.classifier.schedule.min_steps": 60_000,
    },
}
