"""`matches.npz`: what reports need of a scored split, without its dataset or its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from bench.files import replacing
from bench.files.archives import opened_archive
from bench.geometry.boxes import Boxes
from bench.geometry.iou import box_iou
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.box_ap import match_boxes
from bench.metrics.formats.named_boxes import NamedBoxes
from bench.metrics.ranking import Ranking, by_class
from bench.metrics.thresholds import Thresholds, choose_thresholds

_BOXES_KEPT = 100
_MILLIMETRE = 1e-3


@dataclass(frozen=True, eq=False)
class Record:
    classes: np.ndarray
    ids: np.ndarray
    object_boxes: Boxes
    volumes: np.ndarray
    """Each detection's volume. This and the next two arrays are in the order of the ranking."""
    other_objects: np.ndarray
    """The object of another class that a detection overlaps most."""
    other_overlaps: np.ndarray
    kept_rows: np.ndarray
    """The places in the ranking of each scene's best detections, whose boxes are kept."""
    kept_boxes: Boxes
    ranking: Ranking
    uncertainty: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls,
        classes: Sequence[str],
        truths: Mapping[str, GroundTruth],
        found: Mapping[str, Detections],
    ) -> Record:
        scenes = [(truth, found.get(id, Detections.empty())) for id, truth in truths.items()]
        ranking = Ranking.of([match_boxes(*scene) for scene in scenes])
        firsts = np.cumsum([0, *(len(truth) for truth, _ in scenes)])
        others = [
            _nearest_of_another_class(*scene, first)
            for scene, first in zip(scenes, firsts, strict=False)
        ]
        boxes = np.concatenate([each.boxes for _, each in scenes])[ranking.rows]
        by_scene = by_class(ranking.scenes, len(scenes))
        kept = np.sort(np.concatenate([rows[:_BOXES_KEPT] for rows in by_scene]))
        having = [each.uncertainty for _, each in scenes if len(each)]
        kinds = [name for name in next(iter(having), ()) if all(name in each for each in having)]
        return cls(
            np.array(classes, str),
            np.array(list(truths), str),
            np.concatenate([truth.boxes for truth, _ in scenes]),
            boxes[:, 3:6].prod(1).astype(np.float32),
            np.concatenate([objects for objects, _ in others])[ranking.rows].astype(np.int32),
            np.concatenate([overlaps for _, overlaps in others])[ranking.rows].astype(np.float32),
            kept,
            boxes[kept],
            ranking,
            {name: np.concatenate([each[name] for each in having])[ranking.rows] for name in kinds},
        )

    @classmethod
    def load(cls, path: Path) -> Record:
        with opened_archive(path) as stored:
            ranking = Ranking(**{each.name: stored[each.name] for each in fields(Ranking)})
            kinds = (key.partition("/")[2] for key in stored if key.startswith("uncertainty/"))
            uncertainty = {name: stored[f"uncertainty/{name}"] for name in kinds}
            own = {each.name: stored[each.name] for each in fields(cls)[:-2]}
            return cls(**own, ranking=ranking, uncertainty=uncertainty)

    def save(self, path: Path) -> None:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)[:-2]}
        arrays |= vars(self.ranking) | {f"uncertainty/{k}": v for k, v in self.uncertainty.items()}
        with replacing(path) as partial:
            np.savez(partial, allow_pickle=False, **arrays)

    def true_boxes(self, scene_id: str) -> NamedBoxes:
        own = self.ids[self.ranking.object_scenes] == scene_id
        names = self.classes[self.ranking.object_labels[own]].tolist()
        return NamedBoxes(self.object_boxes[own], names)

    def found_boxes(self, scene_id: str) -> NamedBoxes:
        own = self.ids[self.ranking.scenes[self.kept_rows]] == scene_id
        rows = self.kept_rows[own]
        names = self.classes[self.ranking.labels[rows]].tolist()
        return NamedBoxes(self.kept_boxes[own], names, self.ranking.scores[rows])

    def thresholds(self) -> Thresholds:
        ranking, rows = self.ranking, self.kept_rows
        objects = self._objects_by_scene().values()
        kept = by_class(ranking.scenes[rows], len(self.ids))
        labels, scores = ranking.labels[rows], ranking.scores[rows]
        return choose_thresholds(
            self.classes.tolist(),
            [GroundTruth(self.object_boxes[own], ranking.object_labels[own]) for own in objects],
            [Detections(self.kept_boxes[own], labels[own], scores[own]) for own in kept],
        )

    def _objects_by_scene(self) -> dict[str, np.ndarray]:
        return dict(zip(self.ids, by_class(self.ranking.object_scenes, len(self.ids)), strict=True))

    def has_the_objects_of(self, other: Record) -> bool:
        """Whether both have the same ground truth to a millimetre, in whatever order."""
        if sorted(self.ids) != sorted(other.ids):
            return False
        if len(self.object_boxes) != len(other.object_boxes):
            return False
        theirs = other._objects_by_scene()
        for id, rows in self._objects_by_scene().items():
            gaps = np.abs(self.object_boxes[rows, None] - other.object_boxes[theirs[id]])
            labels = self.ranking.object_labels[rows, None]
            their_labels = other.ranking.object_labels[theirs[id]]
            close = (gaps <= _MILLIMETRE).all(2) & (labels == their_labels)
            if not (close.any(0).all() and close.any(1).all()):
                return False
        return True


def _nearest_of_another_class(
    truth: GroundTruth, found: Detections, first: int
) -> tuple[np.ndarray, np.ndarray]:
    if not len(truth):
        return np.zeros(len(found), int), np.zeros(len(found))
    iou = box_iou(found.boxes, truth.boxes) * (found.labels[:, None] != truth.labels)
    return first + iou.argmax(1), iou.max(1)
