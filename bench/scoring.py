"""Scores anyone's predictions from files."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from bench.errors import UserError, unknown
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics import mask_files
from bench.metrics.box_ap import box_scores
from bench.metrics.box_files import read_detections, read_truths
from bench.metrics.mask_ap import MaskAP
from bench.metrics.scores import Scores, Subsets
from bench.progress import track

log = logging.getLogger(__name__)


def score_boxes(pred: Path | str, gt: Path | str) -> Scores:
    """Box AP of a `pred.json` against a `gt.json`."""
    return _score_boxes(Path(pred), *read_truths(Path(gt)))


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
    return _score_boxes(Path(pred), opened.dataset.classes, opened.truths(), opened.dataset.subsets)


def score_masks(pred: Path | str, gt: Path | str) -> Scores:
    """Mask AP of two folders in the ScanNet benchmark's format.

    As in the benchmark's script, only scenes with a prediction file are scored.
    """
    predictions, truths = _scene_files(Path(pred)), _scene_files(Path(gt))
    _require_known(Path(pred), predictions, truths)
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
    pred: Path,
    classes: Sequence[str],
    truths: Mapping[str, GroundTruth],
    subsets: Subsets | None = None,
) -> Scores:
    found = read_detections(pred, classes)
    _require_known(pred, found, truths)
    if missing := len(truths) - len(found):
        log.warning(
            f"{pred} lacks {missing} of {len(truths)} scenes. Their objects count as missed."
        )
    detections = [found.get(id, Detections.empty()) for id in truths]
    return box_scores(classes, list(truths.values()), detections, subsets)


def _require_known(pred: Path, predicted: Collection[str], known: Collection[str]) -> None:
    for id in predicted:
        if id not in known:
            raise UserError(
                f"{pred} has a scene without ground truth. {unknown('scene', id, known)}"
            )


def _scene_files(folder: Path) -> dict[str, Path]:
    files = {path.stem: path for path in sorted(folder.glob("[!.]*.txt"))}
    if not files:
        raise UserError(f"{folder} must be a folder with one <scene>.txt for each scene.")
    return files
