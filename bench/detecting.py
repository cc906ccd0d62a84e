"""Finds objects in the user's own scans, as they come."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bench.config import BUNDLED
from bench.datasets.formats.labelcloud_project import write_project
from bench.datasets.formats.reader import scene_of
from bench.datasets.formats.sources import Intrinsics, Scan, ScanSource, named_sources
from bench.engine.framing import Framed, framed
from bench.engine.tiling import detect_whole
from bench.errors import UserError
from bench.files import outputs, user_path, write_text
from bench.files.dialects import csv_text
from bench.geometry.boxes import moved
from bench.geometry.coordinates import Coordinates
from bench.geometry.scene import Scene
from bench.geometry.storeys import room_height, storeys_of
from bench.methods.detector import Detector
from bench.metrics.formats.box_files import write_boxes
from bench.metrics.formats.named_boxes import BoxFile, NamedBoxes
from bench.metrics.thresholds import WITHOUT_VALIDATION, Thresholds
from bench.progress import track
from bench.reports.box_geometry import write_geometry
from bench.reports.inventory import Frame, inventory
from bench.reports.scene_view import PAGE_POINTS, View, class_layers, write_views
from bench.trained import load_detector

log = logging.getLogger(__name__)

_KIND, _INVENTORY = "detections", "an inventory"
_GEOMETRY = ".glb", ".obj", ".ply"
_OUTPUTS = ".json", ".csv", ".html", *_GEOMETRY


@dataclass(frozen=True, eq=False)
class Findings:
    """Each mapping is by a scan's name: its file's stem or else its path, or an array's place."""

    classes: Sequence[str]
    thresholds: Thresholds
    """By class, the least score of the list, or the model's own if every box was asked for."""
    sources: Mapping[str, ScanSource]
    scans: dict[str, NamedBoxes] = field(default_factory=dict)
    """Each scan's boxes, best first and in its own coordinates."""
    frames: dict[str, Frame] = field(default_factory=dict)
    previews: dict[str, Scene] = field(default_factory=dict)
    failures: dict[str, UserError] = field(default_factory=dict)

    @property
    def coordinates(self) -> Coordinates:
        """The units and the up axis that all scans share, or else metres and z."""
        own = [frame.coordinates for frame in self.frames.values()]
        units, ups = {each.units for each in own}, {each.up for each in own}
        return Coordinates(units.pop() if len(units) == 1 else "m", "y" if ups == {"y"} else "z")

    def write(self, path: Path | str) -> None:
        """Writes the detections as JSON, CSV, HTML, GLB, OBJ or PLY, as the path's suffix says."""
        with outputs.output(checked_output(path, len(self.scans)), _KIND) as draft:
            if draft.suffix.lower() == ".html":
                write_views(draft, "Detected objects", list(self._views()))
            elif draft.suffix.lower() in _GEOMETRY:
                [(id, found)] = self.scans.items()
                corners = self.frames[id].coordinates.own_corners(found.boxes)
                write_geometry(draft, corners, found.names, self.classes)
            else:
                own = self.coordinates
                file = BoxFile(draft, self.scans, self.classes, own.units, own.up)
                write_boxes(replace(file, thresholds=self.thresholds))

    def write_inventory(self, path: Path | str) -> None:
        """Writes a CSV table of how many objects of each class are on each storey of each scan."""
        with outputs.output(checked_inventory(path), _INVENTORY) as draft:
            write_text(draft, csv_text(inventory(self.scans, self.frames).rows()))

    def write_labelcloud(self, folder: Path | str) -> None:
        """Adds each scan, level and in metres, with its boxes to a labelCloud project."""

        def level(id: str) -> tuple[str, Scene, NamedBoxes]:
            source, boxes = self.sources[id], self._standard(id)
            scene = scene_of(source.read(), self.frames[id].coordinates, source.name)
            return id, scene, replace(boxes, boxes=moved(boxes.boxes, -scene.origin))

        write_project(user_path(folder), self.classes, map(level, self.scans))

    def _views(self) -> Iterator[View]:
        for id, scene in self.previews.items():
            layers = class_layers(self._standard(id), self.classes, self.thresholds)
            yield View(id, scene, layers, floors=self.frames[id].floors)

    def _standard(self, id: str) -> NamedBoxes:
        boxes = self.frames[id].coordinates.standard_boxes(self.scans[id].boxes)
        return replace(self.scans[id], boxes=boxes, coordinates=None)


def detect_scans(
    scans: Scan | Sequence[Scan],
    model: Path | str | Detector | None = None,
    units: str | float | None = None,
    up: str | None = None,
    min_score: float | None = None,
    method: str | None = None,
    device: str = "auto",
    square: bool | None = None,
    tiles: bool = True,
    *,
    intrinsics: Intrinsics | None = None,
    color: Path | str | Sequence[Path | str] = (),
    settings: Mapping[str, object] | None = None,
) -> Findings:
    """Detects in scan files or arrays, with a run's model or a loaded detector.

    Each scan's `units` and `up` are found unless given. An object is listed once, if it reaches
    `min_score` or by default its class's threshold. With `min_score=0`, every box stays.
    A scan that cannot be used is put in `failures`, unless none is left: that raises.

    `square` detects in the frame of the walls, as by default a model does that needs it. With
    `tiles`, a scan that is over 16 m long is detected in overlapping pieces. Depth images need
    `intrinsics`, and may each have a `color` image. `settings` are a run's test-time ones.
    """
    sources = named_sources(scans, units, up, intrinsics, color)
    if not isinstance(detector := model, Detector):
        detector = load_detector(detector or BUNDLED, method, device, settings)
    elif settings:
        raise UserError("A loaded detector keeps its settings. Give them to load_detector.")
    classes, own = list(detector.task.classes), detector.task.thresholds or {}
    thresholds = {name: min_score or own.get(name, WITHOUT_VALIDATION) for name in classes}
    least = None if min_score == 0 else np.array(list(thresholds.values()))
    square = detector.task.square if square is None else square
    findings = Findings(classes, thresholds, sources)
    for id, source in track(sources.items(), "Detecting", len(sources)):
        try:
            scan = framed(source, source.read(), detector.device.type)
            findings.scans[id], findings.frames[id] = _detect(detector, scan, least, square, tiles)
        except UserError as error:
            findings.failures[id] = error
        else:
            findings.previews[id] = scan.scene.thinned(PAGE_POINTS // min(len(sources), 4))
    if not findings.scans:
        raise UserError("\n".join(map(str, findings.failures.values())))
    if findings.failures:
        log.warning(f"These have no result: {', '.join(findings.failures)}.")
    return findings


def _detect(
    detector: Detector, scan: Framed, least: np.ndarray | None, square: bool, tiles: bool
) -> tuple[NamedBoxes, Frame]:
    scene, coordinates = scan.scene, scan.coordinates
    for note in scene.notes:
        log.warning(note)
    whole = detect_whole(detector, scene, least, square, tiles)
    found = whole.detections[(-whole.detections.scores).argsort(kind="stable")]
    boxes = replace(
        NamedBoxes.of(found, detector.task.classes),
        boxes=coordinates.own_boxes(found.boxes),
        coordinates=coordinates,
        storeys=storeys_of(found.boxes[:, 2], whole.floors) if len(whole.floors) > 1 else None,
    )
    height = room_height(scene.points, np.subtract(whole.floors, scene.origin[2]).tolist())
    return boxes, Frame(coordinates, scan.up, whole.floors, height)


def checked_output(path: Path | str, scans: int = 1) -> Path:
    """Refuses a file that holds anything but detections, such as a scan or labels."""
    target = user_path(path)
    if target.suffix.lower() in _GEOMETRY and scans > 1:
        raise UserError(f"{target} can hold the boxes of one scan. Detect in one at a time.")
    return outputs.checked(target, _KIND, _OUTPUTS)


def checked_inventory(path: Path | str) -> Path:
    if user_path(path).suffix.lower() != ".csv":
        raise UserError(f"The inventory {path} must end in .csv.")
    return outputs.checked(path, _INVENTORY)
