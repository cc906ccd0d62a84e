"""The thesis's experiments that are scored by mask AP."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bench.datasets.augmentation import Augmentation
from bench.datasets.instances import bounded_instances
from bench.digests import derived_seed
from bench.engine.evaluation import detect_scene
from bench.geometry.scene import Detections, Scene
from bench.methods.detector import Detector
from bench.methods.tangent_frcnn.measures import labelled_proposals
from bench.metrics.mask_ap import MaskAP
from bench.metrics.scores import Scores
from bench.reports.figures import Bars
from bench.reports.findings import Findings, Row, Sheet
from bench.studies.lab import Lab, published

_SIGNALS = [f"model.signals.{name}" for name in ("depth", "height", "normal", "color")]
# Other presets' heads also see sizes and places, and give masks and yaws of their own.
_THESIS_HEADS = {
    "model.oriented": False,
    "model.classifier.pooled": False,
    "model.classifier.refine": False,
    "model.classifier.mask_width": 0,
}
_ALL_SIGNALS = _THESIS_HEADS | dict.fromkeys(_SIGNALS, True)
DEPTH_ALONE = _ALL_SIGNALS | dict.fromkeys(_SIGNALS[1:], False)

_MEASURES = "AP", "AP50", "AP25"
_THESIS = "ScanNet, unaligned (thesis, Table {})"
_ANY_YAW = Augmentation(mirror=False, yaw_degrees=45, scale=0, shift=0, brightness=0)


def box_ceiling(lab: Lab) -> Findings:
    lab.require_instances()

    def unaligned(scene: Scene) -> Scene:
        scene = _ANY_YAW.apply(scene, np.random.default_rng(derived_seed(lab.seed, scene.id)), True)
        instances, labels = np.asarray(scene.labelled.instances), scene.labelled.labels
        return replace(scene, truth=bounded_instances(scene.points, instances, labels))

    scores = {
        "True boxes": _scored(lab, lab.scenes(), _true_boxes),
        "Bounds after a random turn": _scored(lab, map(unaligned, lab.scenes()), _true_boxes),
    }
    theirs = published(_THESIS.format(1), _MEASURES, {"True boxes": (0.458, 0.784, 0.952)})
    return _findings(lab, "Mask AP of every point in the true boxes", scores, theirs)


def proposals(lab: Lab) -> Findings:
    lab.require_instances()
    name, detector = "Proposals with their true class (an oracle)", lab.trained({}, ["rpn"])
    scores = {name: _scored(lab, lab.scenes(), partial(labelled_proposals, detector))}
    theirs = published(_THESIS.format(5), _MEASURES, {name: (0.005, 0.023, 0.262)})
    return _findings(lab, "Mask AP of the proposals", scores, theirs)


def signals(lab: Lab) -> Findings:
    lab.require_instances()
    scores = {}
    for name, changes in ("Depth", DEPTH_ALONE), ("All four", _ALL_SIGNALS):
        detector = lab.trained(changes, ["rpn", "classifier"])
        for iou in 0.2, 0.05:
            adjusted = lab.adjusted(detector, changes | {"model.rpn.nms_iou": iou})
            detect = partial(_detect, adjusted, lab.seed)
            scores[f"{name}, NMS {iou}"] = _scored(lab, lab.scenes(), detect)
    table = {"Depth, NMS 0.2": (0.013, 0.053, 0.198), "All four, NMS 0.05": (0.027, 0.083, 0.230)}
    theirs = published(_THESIS.format(12), _MEASURES, table)
    return _findings(lab, "Mask AP by input signals", scores, theirs)


def _true_boxes(scene: Scene) -> Detections:
    return Detections(scene.labelled.boxes, scene.labelled.labels, np.ones(len(scene.labelled)))


def _detect(detector: Detector, seed: int, scene: Scene) -> Detections:
    return detect_scene(detector, scene, seed).detections


def _scored(lab: Lab, scenes: Iterable[Scene], detect: Callable[[Scene], Detections]) -> Scores:
    masks = MaskAP(lab.classes)
    for scene in scenes:
        masks.add_scene(scene, detect(scene))
    return masks.scores()


def _findings(
    lab: Lab, caption: str, scores: Mapping[str, Scores], theirs: Sequence[Row]
) -> Findings:
    rows = [lab.row(name, {m: own["m" + m] for m in _MEASURES}) for name, own in scores.items()]
    panels = [
        Bars(name, "mask AP", lab.classes, {m: list(own[m].values()) for m in _MEASURES}, top=1)
        for name, own in scores.items()
    ]
    return Findings([Sheet(caption, _MEASURES, [*rows, *theirs])], panels)
