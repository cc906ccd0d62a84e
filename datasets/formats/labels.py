"""Labels in our formats or in an annotation tool's, which is told by a file's content."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import ValidationError

from bench.datasets.formats.folder_files import FolderFiles
from bench.datasets.formats.kitti import calibration_file, read_kitti
from bench.datasets.formats.labelcloud import CLASSES_FILE, is_labelcloud, read_labelcloud
from bench.datasets.formats.supervisely import is_supervisely, supervisely_boxes
from bench.datasets.formats.sustechpoints import is_sustechpoints, sustechpoints_boxes
from bench.errors import UserError
from bench.files import read_json, reading
from bench.metrics.formats.box_files import read_boxes
from bench.metrics.formats.named_boxes import BoxFile, NamedBoxes

_KNOWN = (
    "A file of one scan's labels may be labelCloud's (centroid_abs, centroid_rel, vertices, kitti "
    "or kitti_untransformed), SUSTechPOINTS' or Supervisely's. Our own gt.json, which needs "
    '"scenes", and labels.csv hold those of all scans'
)


def read_labels(root: Path, files: FolderFiles) -> tuple[BoxFile, Mapping[str, Sequence[Path]]]:
    """The labels, and for each name in them the files that it depends on."""
    if len(files.tables) + bool(files.labels) > 1:
        first, second, *_ = *files.tables, *files.labels
        raise UserError(f"Both {first} and {second} hold labels. Keep one kind.")
    if files.tables:
        labels = read_boxes(files.tables[0])
        return labels, dict.fromkeys(labels.scenes, files.tables)
    paths: dict[str, Path] = {}
    for path in files.labels:
        if (first := paths.setdefault(path.stem, path)) != path:
            raise UserError(
                f"{first} and {path} label scans of one name. Keep one, or rename a scan together "
                "with its labels."
            )
    boxes = read_tools_files(files.labels)
    scenes = {name: boxes[path] for name, path in paths.items()}
    sources = {name: _sources(path) for name, path in paths.items()}
    return BoxFile(root, scenes, up="z" if scenes else None), sources


def read_any_boxes(path: Path, scan: Path) -> BoxFile:
    """Our box file, or an annotation tool's file with the labels of `scan`."""
    suffix = path.suffix.lower()
    content = read_json(path) if suffix == ".json" else None
    if suffix not in (".json", ".txt") or (isinstance(content, dict) and "scenes" in content):
        return read_boxes(path)
    return BoxFile(path, {scan.stem: read_tools_files([path])[path]}, up="z")


def read_tools_files(paths: Sequence[Path]) -> dict[Path, NamedBoxes]:
    boxes = {path: read_kitti(path) for path in paths if path.suffix.lower() == ".txt"}
    contents = {path: read_json(path) for path in paths if path not in boxes}
    boxes |= read_labelcloud({p: each for p, each in contents.items() if is_labelcloud(each)})
    for path, content in contents.items():
        with reading(path, ValidationError):
            if is_supervisely(content):
                boxes[path] = supervisely_boxes(content, path)
            elif is_sustechpoints(content):
                boxes[path] = sustechpoints_boxes(content)
            elif path not in boxes:
                raise ValueError(f"its labels are in no known format. {_KNOWN}")
    return boxes


def _sources(labels: Path) -> list[Path]:
    settings = [labels.with_name(CLASSES_FILE)]
    settings += [calibration_file(labels)] if labels.suffix == ".txt" else []
    return [labels, *filter(Path.exists, settings)]
