"""The method's settings and presets."""

from dataclasses import asdict, dataclass, replace

from bench.methods.blocks.pointnet2 import SetAbstractionConfig
from bench.methods.blocks.surfaces import color_dropout_setting
from bench.methods.dbscan_epn.branches import BranchesConfig
from bench.methods.dbscan_epn.edges import EdgeConfig
from bench.methods.dbscan_epn.epn import EpnConfig
from bench.methods.dbscan_epn.foreground import ForegroundConfig
from bench.methods.dbscan_epn.instances import InstanceConfig
from bench.methods.dbscan_epn.schedule import StaircaseSchedule
from bench.methods.dbscan_epn.segmenter import SegmenterConfig
from bench.methods.detector import Schedule
from bench.settings import setting


@dataclass(frozen=True)
class CascadeConfig:
    passes: int = setting(
        10, "Monte Carlo dropout passes. With 1, dropout is off.", 1, 1000, affects="detection"
    )
    spacing: float | None = setting(
        None, "Thin the scene to one point a voxel of this size.", 1e-3, affects="weights"
    )
    use_instances: bool = setting(
        False,
        "Where there are instance labels, they and not the boxes say what is foreground.",
        affects="training",
    )
    color_dropout: float = color_dropout_setting()
    foreground: ForegroundConfig = ForegroundConfig()
    instances: InstanceConfig = InstanceConfig()
    epn: EpnConfig = EpnConfig()


_PAPER = CascadeConfig(
    foreground=ForegroundConfig(variance="label"),
    instances=InstanceConfig(sees_centroid=True),
    epn=EpnConfig(
        batch_norm="dense",
        huber_of="batch",
        # The earlier code's 200,000 samples, in steps of 16 clusters.
        schedule=StaircaseSchedule(batch_size=4, drop_every=12_500),
    ),
)
_SEGMENTER = SegmenterConfig(
    SetAbstractionConfig(
        (768, 192, 48), (0.2, 0.45, 1.0), (12, 16, 16), ((32, 32), (64, 64), (128, 128))
    ),
    propagation=((128,), (96,), (64,)),
    head_width=64,
    dropout=0.2,
    position="height",
    local_shape=True,
)
_SCHEDULE = Schedule(
    batch_size=2, learning_rate=5e-3, weight_decay=0.02, decay="cosine", gradient_limit=5
)


def _tuned(epochs: int, steps: tuple[int, int, int]) -> CascadeConfig:
    foreground, instances, epn = (replace(_SCHEDULE, epochs=epochs, min_steps=k) for k in steps)
    return CascadeConfig(
        spacing=0.04,
        use_instances=True,
        color_dropout=0.2,
        foreground=ForegroundConfig(
            points=4096,
            network=_SEGMENTER,
            balance_objects=True,
            schedule=foreground,
        ),
        instances=InstanceConfig(
            dbscan_radius=0.12,
            dbscan_min_points=4,
            points=2048,
            network=replace(_SEGMENTER, dropout=0.05),
            offset_from="point",
            merge_radius=0.3,
            more_radii=(0.18,),
            proposals=64,
            balance_objects=True,
            schedule=instances,
        ),
        epn=EpnConfig(
            points=192,
            branches=BranchesConfig(
                SetAbstractionConfig((32,), (0.35,), (12,), ((32, 64),)),
                global_widths=(128, 192),
                edges=EdgeConfig("nearest", 24, (1.5,)),
                filters=(8, 16),
                dense_widths=(64, 32),
                view_filters=(32, 64, 96),
            ),
            head_widths=(256,),
            dropout=0.1,
            clusters="predicted",
            clusters_per_step=64,
            classes_per_box=3,
            boxes="fitted",
            true_share=0.4,
            nms_iou=0.25,
            schedule=replace(StaircaseSchedule(**asdict(epn)), batch_size=5, learning_rate=4e-3),
        ),
    )


PRESETS = {
    "paper": _PAPER,
    "tuned": _tuned(8, (5000, 4000, 3500)),
    "quick": _tuned(1, (1200, 1500, 700)),
}
