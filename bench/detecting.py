"""Finds objects in the user's own scan files."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.config import BUNDLED
from bench.datasets.formats.by_suffix import check_format
from bench.datasets.formats.reader import ScanOptions, read_scan
from bench.engine.tiling import detect_whole
from bench.errors import UserError
from bench.files import outputs, user_path
from bench.geometry.coordinates import Coordinates
from bench.geometry.scene import Scene
from bench.metrics.formats.box_files import write_boxes
from bench.metrics.formats.named_boxes import BoxFile, NamedBoxes
from bench.progress import track
from bench.reports.scene_view import MIN_SCORE, PAGE_POINTS, View, class_layers, write_views
from bench.trained import load_detector

log = logging.getLogger(__name__)

_KIND = "detections"
_OUTPUTS = ".json", ".csv", ".html"


@dataclass(frozen=True, eq=False)
class Findings:
    classes: Sequence[str]
    coordinates: Coordinates
    scans: dict[str, NamedBoxes]
    """Each scan's boxes, best first and in its own coordinates, by file stem or else by path."""
    previews: dict[str, Scene]

    def write(self, path: Path | str) -> None:
        """Writes the detections as JSON, CSV or HTML, as the path's suffix says."""
        with outputs.output(checked_output(path), _KIND) as draft:
            if draft.suffix.lower() == ".html":
                self._write_page(draft)
            else:
                own = self.coordinates
                write_boxes(BoxFile(draft, self.scans, self.classes, own.units, own.up))

    def _write_page(self, path: Path) -> None:
        views = []
        for id, found in self.scans.items():
            standard = replace(found, boxes=self.coordinates.standard_boxes(found.boxes))
            views.append(View(id, self.previews[id], class_layers(standard, self.classes)))
        write_views(path, "Detected objects", views)


def detect_scans(
    scans: Sequence[Path | str],
    model: Path | str | None = None,
    units: str | None = None,
    up: str | None = None,
    min_score: float = MIN_SCORE,
    method: str | None = None,
    device: str = "auto",
    square: bool | None = None,
    tiles: bool = True,
) -> Findings:
    """Detects in scans. Without `units` and `up`, each must look like metres with z up.

    `square` detects in the frame of the walls, as by default a model does that needs it. With
    `tiles`, a scan that is over 16 m long is detected in overlapping pieces.
    """
    paths, options = list(dict.fromkeys(map(user_path, scans))), ScanOptions(units, up)
    for path in paths:
        check_format(path)
    if len(frames := {options.coordinates(path) for path in paths}) != 1:
        raise UserError(
            "GLB files have y up and other scans z. Give --up, or detect in them apart."
        )
    model = model or BUNDLED
    detector, coordinates = load_detector(model, method, device), frames.pop()
    square = detector.task.square if square is None else square
    stems = Counter(path.stem for path in paths)
    findings = Findings(list(detector.task.classes), coordinates, {}, {})
    for path in track(paths, "Detecting", len(paths)):
        id = path.stem if stems[path.stem] == 1 else str(path)
        # One id for every scan seeds each alike, so that a file's name cannot change its boxes.
        scene = read_scan(path, options, "scan")
        for note in scene.notes:
            log.warning(note)
        found = detect_whole(detector, scene, min_score, square, tiles)
        found = found[(-found.scores).argsort(kind="stable")]
        found = replace(found, boxes=coordinates.own_boxes(found.boxes))
        findings.scans[id] = NamedBoxes.of(found, findings.classes)
        findings.previews[id] = scene.thinned(PAGE_POINTS // min(len(paths), 4))
    return findings


def checked_output(path: Path | str) -> Path:
    """Refuses a file that holds anything but detections, such as a scan or labels."""
    target = user_path(path)
    if target.suffix.lower() not in _OUTPUTS:
        raise UserError(
            f"The output {target} must end in {', '.join(_OUTPUTS[:-1])} or {_OUTPUTS[-1]}."
        )
    return outputs.checked(target, _KIND)
