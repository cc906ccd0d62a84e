"""A folder's labels, in our formats or in an annotation tool's."""

from collections.abc import Sequence
from pathlib import Path

from bench.datasets.formats.labelcloud import CLASSES_FILE, read_labelcloud
from bench.errors import UserError
from bench.files import read_json
from bench.files.names import folded
from bench.metrics.formats.box_files import read_boxes
from bench.metrics.formats.named_boxes import BoxFile

LABEL_FILES = "gt.json", "labels.csv", "gt.csv"


def read_labels(
    root: Path, files: Sequence[Path], scans: Sequence[Path]
) -> tuple[BoxFile, dict[str, list[Path]]]:
    """The labels, and for each name in them the files that it depends on."""
    tables = [path for path in files if path.parent == root and path.name.lower() in LABEL_FILES]
    stems = {folded(path.stem) for path in scans}
    clouds = sorted(path for path in root.glob("labels/[!.]*.json") if path.name != CLASSES_FILE)
    clouds += [
        p for p in files if p.suffix == ".json" and folded(p.stem) in stems and p not in tables
    ]
    if len(tables) + bool(clouds) > 1:
        raise UserError(
            f"Both {' and '.join(map(str, [*tables, *clouds][:2]))} hold labels. Keep one kind."
        )
    if tables:
        labels = read_boxes(tables[0])
        return labels, dict.fromkeys(labels.scenes, tables)
    scenes = {path.stem: read_labelcloud(path) for path in clouds}
    sources = {path.stem: [path, *path.parent.glob(CLASSES_FILE)] for path in clouds}
    return BoxFile(root, scenes, up="z" if scenes else None), sources


def read_any_boxes(path: Path, scan: Path) -> BoxFile:
    content = read_json(path) if path.suffix.lower() == ".json" else None
    if isinstance(content, dict) and "objects" in content:
        return BoxFile(path, {scan.stem: read_labelcloud(path)}, up="z")
    return read_boxes(path)
