"""Published figures, each with the protocol that it may stand beside."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Published:
    method: str
    measure: str
    values: tuple[float, ...]
    source: str


_BOX, _FIVE = "box mAP@0.25 / @0.5", "box mAP@0.25 / @0.5, five classes"
_BOX_25, _UNSTATED = "box mAP@0.25", ", label version not stated"
_MASK, _MASK_THESIS = "mask AP / AP50", "mask AP / AP50 / AP25"
_THESIS = "Bechtold 2018, 3D Object Detection using Tangent Convolutions, Table "
_CASCADE = "Ahmed and Chew, CVPR 2020, Table 3"
_VOTENET = "VoteNet (MMDetection3D's)", "github.com/open-mmlab/mmdetection3d"
_AUTHORS_VOTENET = "VoteNet", "github.com/facebookresearch/votenet"
_FCAF3D = "FCAF3D", "github.com/SamsungLabs/fcaf3d"
_TR3D = "TR3D", "github.com/SamsungLabs/tr3d"
_UNIDET3D = "UniDet3D (trained on six datasets)", "github.com/filaPro/unidet3d"
_DEST = "DEST (test-time augmentation)", "github.com/OpenSpaceAI/DEST3D"


def _boxes(measure: str, *rows: tuple[tuple[str, str], float, float]) -> list[Published]:
    return [Published(name, measure, (a, b), source) for (name, source), a, b in rows]


_UNVERSIONED = [
    *_boxes(_BOX + _UNSTATED, (_DEST, 0.692, 0.522)),
    Published("DBSCAN + EPN", _BOX_25 + _UNSTATED, (0.572,), _CASCADE),
    Published(
        "Multi-scale EPN (an oracle: true clusters)", _BOX_25 + _UNSTATED, (0.649,), _CASCADE
    ),
]
_FIGURES: list[tuple[dict[str, Any], list[Published]]] = [
    (
        {"dataset": "scannet", "aligned": True},
        _boxes(
            _BOX,
            (_AUTHORS_VOTENET, 0.58, 0.35),
            (_VOTENET, 0.623, 0.408),
            (_FCAF3D, 0.715, 0.573),
            (_TR3D, 0.729, 0.593),
            (_UNIDET3D, 0.770, 0.659),
            (_DEST, 0.788, 0.679),
        ),
    ),
    (
        {"dataset": "scannet", "points": "full"},
        [
            Published("Mask3D", _MASK, (0.552, 0.737), "github.com/JonasSchult/Mask3D"),
            Published("Relation3D", _MASK, (0.624, 0.804), "github.com/Howard-coder191/Relation3D"),
        ],
    ),
    (
        {"dataset": "scannet", "points": "full", "aligned": False},
        [Published("Tangent Faster R-CNN", _MASK_THESIS, (0.027, 0.083, 0.230), _THESIS + "12")],
    ),
    (
        {"dataset": "s3dis", "release": "v1.2_aligned"},
        _boxes(_FIVE, (_FCAF3D, 0.667, 0.459), (_TR3D, 0.745, 0.517), (_UNIDET3D, 0.767, 0.653)),
    ),
    (
        {"dataset": "s3dis", "points": "full", "labels": None},
        [Published("Tangent Faster R-CNN", _MASK_THESIS, (0.023, 0.073, 0.195), _THESIS + "14")],
    ),
    (
        {"dataset": "sunrgbd", "labels": "v2"},
        _boxes(_BOX, (_VOTENET, 0.598, 0.358), (_FCAF3D, 0.642, 0.489), (_TR3D, 0.671, 0.504)),
    ),
    ({"dataset": "sunrgbd", "labels": "v1"}, _boxes(_BOX, (_AUTHORS_VOTENET, 0.57, 0.32))),
    # The reference export gives v1 or v2, never `v2_complete`.
    *(
        ({"dataset": "sunrgbd", "labels": each}, _UNVERSIONED)
        for each in ("v1", "v2", "not recorded")
    ),
]


def published_for(protocol: Mapping[str, Any]) -> list[Published]:
    """Returns the published figures that were measured under this very protocol."""
    return [figure for figure, differences in published_near(protocol) if not differences]


def published_near(protocol: Mapping[str, Any]) -> list[tuple[Published, dict[str, Any]]]:
    """Returns the dataset's published figures, if this is its whole official val split.

    Each comes with those values of its own protocol that differ from this one's.
    """
    if not (protocol.get("official") and protocol.get("split") == "val"):
        return []
    return [
        (figure, {key: value for key, value in needs.items() if protocol.get(key) != value})
        for needs, figures in _FIGURES
        if needs["dataset"] == protocol["dataset"]
        for figure in figures
    ]
