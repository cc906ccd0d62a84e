"""Scores anyone's predictions from files."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from bench.errors import UserError
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics import mask_files
from bench.metrics.box_ap import box_scores
from bench.metrics.box_files import read_boxes
from bench.metrics.mask_ap import MaskAP
from bench.metrics.named_boxes import BoxFile
from bench.metrics.scores import Scores, Subsets
from bench.names import Names
from bench.progress import track

T = TypeVar("T")

log = logging.getLogger(__name__)


def score_boxes(pred: Path | str, gt: Path | str) -> Scores:
    """Box AP of a `pred.json` against a `gt.json`."""
    predictions, labels = read_boxes(Path(pred)), read_boxes(Path(gt))
    stated = [(each.units, each.up) for each in (predictions, labels)]
    if predictions.coordinates != labels.coordinates and any(None in each for each in stated):
        raise UserError(
            f"{pred} and {gt} may differ in units or up axis, and only one of them says. Give both "
            'files "units" and "up".'
        )
    classes = labels.class_names()
    if labels.classes is None:
        known = Names("class name", classes)
        classes += [name for name in predictions.class_names() if name not in known]
    return _score_boxes(predictions, classes, labels.truths(classes))


def score_boxes_on(
    pred: Path | str,
    data: str,
    root: Path | str | None = None,
    split: str = "val",
    settings: Mapping[str, object] | None = None,
) -> Scores:
    """Box AP of a `pred.json` against a dataset's split."""
    from bench.data import open_splits

    [opened] = open_splits(data, root, split, settings)
    return _score_boxes(
        read_boxes(Path(pred)), opened.dataset.classes, opened.truths(), opened.dataset.subsets
    )


def score_masks(pred: Path | str, gt: Path | str) -> Scores:
    """Mask AP of two folders in the ScanNet benchmark's format.

    As in the benchmark's script, only scenes with a prediction file are scored.
    """
    truths = _scene_files(Path(gt))
    predictions = _by_known_scene(Path(pred), _scene_files(Path(pred)), truths)
    if skipped := len(truths) - len(predictions):
        log.warning(
            f"{skipped} of the {len(truths)} scenes in {gt} have no prediction file and are not "
            "scored, as in the official script. An empty file counts a scene's objects as missed."
        )
    evaluator = MaskAP(list(mask_files.NYU40_IDS))
    for id in track(predictions, "Scoring masks", len(predictions)):
        mask_files.add_scene(evaluator, truths[id], predictions[id])
    return evaluator.scores()


def _score_boxes(
    predictions: BoxFile,
    classes: Sequence[str],
    truths: Mapping[str, GroundTruth],
    subsets: Subsets | None = None,
) -> Scores:
    pred = predictions.path
    found = _by_known_scene(pred, predictions.detections(classes), truths)
    if missing := len(truths) - len(found):
        log.warning(
            f"{pred} lacks {missing} of {len(truths)} scenes. Their objects count as missed."
        )
    detections = [found.get(id, Detections.empty()) for id in truths]
    return box_scores(classes, list(truths.values()), detections, subsets)


def _by_known_scene(pred: Path, predicted: Mapping[str, T], known: Collection[str]) -> dict[str, T]:
    names = Names("scene", known)
    try:
        renamed = {names[id]: each for id, each in predicted.items()}
    except ValueError as error:
        raise UserError(f"{pred} has a scene without ground truth. {error}") from None
    if len(renamed) < len(predicted):
        raise UserError(f"{pred} has two spellings of one scene's name. Use one.")
    return renamed


def _scene_files(folder: Path) -> dict[str, Path]:
    files = {path.stem: path for path in sorted(folder.glob("[!.]*.txt"))}
    if not files:
        raise UserError(f"{folder} must be a folder with one <scene>.txt for each scene.")
    return files
