"""Scores anyone's predictions from files."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.digests import digest
from bench.errors import UserError
from bench.files.names import Names
from bench.geometry.coordinates import Coordinates, degrees_between
from bench.geometry.scene import Detections, GroundTruth, Scene
from bench.metrics.box_ap import box_scores
from bench.metrics.formats import mask_files
from bench.metrics.formats.box_files import read_boxes
from bench.metrics.formats.named_boxes import BoxFile
from bench.metrics.mask_ap import MaskAP
from bench.metrics.misreadings import Source, misreading, overlap
from bench.metrics.scores import Scores, Subsets
from bench.progress import track

log = logging.getLogger(__name__)

_FLAT_DETECTIONS = 0.1
"""The share of detections that may have no volume before a warning is given."""
_ASKEW = 20
"""In degrees. Boxes that lean further against each other cannot be compared as if upright."""


@dataclass(frozen=True)
class Row:
    """Where to keep scored predictions, as a run that `bench compare` takes."""

    out: Path | str
    name: str
    seed: int = 0


def score_boxes(pred: Path | str, gt: Path | str, row: Row | None = None) -> Scores:
    """Box AP of a `pred.json` against a `gt.json`."""
    predictions, labels = read_boxes(Path(pred)), read_boxes(Path(gt))
    predictions = _levelled_as(predictions, labels.scenes, labels.coordinates_of)
    if any(_may_differ(predictions, labels, key) for key in ("units", "up")):
        raise UserError(
            f"{pred} and {gt} may differ in units or up axis, and only one of them says. Give both "
            'files "units" and "up".'
        )
    classes = labels.class_names()
    if labels.classes is None:
        predictions = _only(predictions, Names("class name", classes))
    truths = labels.truths(classes)
    protocol = labels.about.get("protocol") or {
        "dataset": "custom",
        "split": "labels",
        "scenes": len(truths),
        "scene_ids": digest(sorted(truths)),
        "official": None,
        "classes": classes,
    }
    _note_flat_boxes(labels, 0)
    subsets, source = labels.about.get("subsets", {}), Source(str(gt), labels.coordinates)
    return _score_boxes(predictions, protocol, truths, subsets, source, row)


def score_boxes_on(
    pred: Path | str,
    data: str,
    root: Path | str | None = None,
    split: str = "val",
    settings: Mapping[str, object] | None = None,
    row: Row | None = None,
) -> Scores:
    """Box AP of a `pred.json` against a dataset's split.

    Where the file does not state its units or up axis, they are those of the dataset's scans.
    """
    from bench.data import open_splits
    from bench.datasets.folder import Folder

    predictions, [opened] = read_boxes(Path(pred)), open_splits(data, root, split, settings)
    dataset, truths, source = opened.dataset, opened.truths(), None
    if isinstance(dataset, Folder):
        if None in (predictions.units, predictions.up):
            # Only a scan's units can take reading it.
            frame_of = dataset.orientation if predictions.units else dataset.coordinates
            predictions = _as_the_scans(predictions, frame_of, dataset.classes, truths)
        predictions = _levelled_as(predictions, truths, dataset.orientation)
        source = Source(f"the ground truth in {dataset.root}", Coordinates(), frame_is_certain=True)
    else:
        predictions = _levelled_as(predictions, truths, lambda _: Coordinates())
    return _score_boxes(
        predictions, opened.protocol(), truths, dataset.subsets, source, row, opened.scene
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
    protocol: dict[str, Any],
    truths: Mapping[str, GroundTruth],
    subsets: Subsets,
    labels: Source | None,
    row: Row | None,
    load_scene: Callable[[str], Scene] | None = None,
) -> Scores:
    pred, classes = predictions.path, protocol["classes"]
    found = _by_known_scene(pred, predictions.detections(classes), truths)
    if missing := len(truths) - len(found):
        log.warning(
            f"{pred} lacks {missing} of {len(truths)} scenes. Their objects count as missed."
        )
    found = dict.fromkeys(truths, Detections.empty()) | found
    objects, detections = list(truths.values()), list(found.values())
    scores = box_scores(classes, objects, detections, subsets)
    _note_flat_boxes(predictions, _FLAT_DETECTIONS)
    source = Source(str(pred), predictions.coordinates)
    if notice := misreading(classes, objects, detections, scores["mAP50"] or 0, source, labels):
        log.warning(notice)
    if row is None:
        return scores

    from bench.results.content import Results
    from bench.results.paths import RunPaths, run_path
    from bench.store.scored import keep_scored

    folder = run_path(row.out, protocol["dataset"], row.name, row.seed)
    if RunPaths(folder).holds_any():
        raise UserError(
            f"{folder} holds a run, or other files. Choose another --name or --seed, or delete "
            "that folder."
        )
    if not (truths and classes):
        raise UserError(
            "The ground truth has no scenes or no classes, so there is nothing to keep."
        )
    results = Results(name=row.name, method=row.name, seed=row.seed, protocol=protocol, box=scores)
    # A dataset's protocol lacks the digest only if its scenes are from our own generators.
    results.generated = bool(load_scene) and "scans" not in protocol
    shown = (lambda id: (load_scene(id), found[id])) if load_scene else None
    keep_scored(RunPaths(folder), results, truths, found, shown)
    log.info(f"Kept as {folder}")
    return scores


def _as_the_scans(
    predictions: BoxFile,
    frame_of: Callable[[str], Coordinates],
    classes: Sequence[str],
    truths: Mapping[str, GroundTruth],
) -> BoxFile:
    """Assumes the scans' units and up axis where the file states none, unless ours fit better."""
    scenes = _by_known_scene(predictions.path, predictions.scenes, truths)
    own = {}
    for id, scene in scenes.items():
        scan = frame_of(id)
        usual = Coordinates(predictions.units or scan.units, predictions.up or scan.up)
        own[id] = replace(scene, coordinates=scene.coordinates or usual)
    if all(
        own[id].coordinates == (scenes[id].coordinates or predictions.coordinates) for id in own
    ):
        return predictions
    theirs = replace(predictions, scenes=own, units=usual.units, up=usual.up)
    ours = replace(predictions, scenes=scenes)
    if overlap(truths, ours.detections(classes)) <= overlap(truths, theirs.detections(classes)):
        return theirs
    log.warning(
        f"{ours.path} is read in {ours.coordinates.units} with {ours.coordinates.up} up, which "
        'fits the labels better than the scans\' own coordinates. Give it "units" and "up".'
    )
    return ours


def _may_differ(predictions: BoxFile, labels: BoxFile, key: str) -> bool:
    """Whether one file leaves this part of its frame unsaid, and the other has an unusual one."""
    files = predictions, labels
    frames = ([*map(file.coordinates_of, file.scenes)] or [file.coordinates] for file in files)
    theirs, own = ({getattr(each, key) for each in used} for used in frames)
    return theirs != own and any(getattr(file, key) is None for file in files)


def _levelled_as(
    predictions: BoxFile, ids: Collection[str], frame_of: Callable[[str], Coordinates]
) -> BoxFile:
    """Where a scan was levelled for the predictions or the labels, takes the labels' way."""
    names, scenes, askew = Names("scene", ids), dict(predictions.scenes), []
    for id, scene in predictions.scenes.items():
        own = predictions.coordinates_of(id)
        if id in names and ((wanted := frame_of(names[id])).rotation or own.rotation):
            wanted = replace(wanted, units=own.units)
            boxes = wanted.own_boxes(own.relevelled(own.standard_boxes(scene.boxes), wanted))
            scenes[id] = replace(scene, boxes=boxes, coordinates=wanted)
            askew += [id] * (degrees_between(own.axes[:, 2], wanted.axes[:, 2]) > _ASKEW)
    if askew:
        log.warning(
            f"In {len(askew)} scenes, such as {askew[0]!r}, {predictions.path} has another way up "
            "than the labels. Give the labels their scan's `up` or `rotation`, or detect with --up."
        )
    return replace(predictions, scenes=scenes)


def _note_flat_boxes(file: BoxFile, tolerated_share: float) -> None:
    sizes = {id: scene.boxes[:, 3:6] for id, scene in file.scenes.items()}
    flat = (np.concatenate([np.zeros((0, 3)), *sizes.values()]) == 0).any(1)
    if flat.sum() > tolerated_share * len(flat):
        first = next(id for id, own in sizes.items() if not own.all())
        log.warning(
            f"{flat.sum()} of the {len(flat)} boxes in {file.path} have a size of zero, as in "
            f"scene {first!r}. A box without volume matches nothing."
        )


def _only(predictions: BoxFile, classes: Names) -> BoxFile:
    """Drops detections of other classes with a warning, since their names may be misspelt."""
    used = {name for scene in predictions.scenes.values() for name in scene.names}
    if not (others := {name for name in used if name not in classes}):
        return predictions
    log.warning(
        f"The ground truth has no {', '.join(sorted(others))}: those detections are left out."
    )
    scenes = {
        id: scene[np.array([name not in others for name in scene.names], bool)]
        for id, scene in predictions.scenes.items()
    }
    return replace(predictions, scenes=scenes)


def _by_known_scene[T](
    pred: Path, predicted: Mapping[str, T], known: Collection[str]
) -> dict[str, T]:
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
