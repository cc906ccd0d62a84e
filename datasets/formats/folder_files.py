"""Where a folder's scans and labels lie, in our layout or in an annotation tool's."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from bench.datasets.formats.by_suffix import READERS
from bench.datasets.formats.labelcloud import CLASSES_FILE
from bench.errors import UserError
from bench.files import read_json, reading
from bench.files.names import folded

_TABLES = "gt.json", "labels.csv", "gt.csv"
_SCAN_FOLDERS = ".", "scans", "pointclouds"
_TOOLS_FOLDERS = {"lidar": "label", "pointcloud": "ann"}
"""The folders of scans and of labels in a SUSTechPOINTS scene, and in a Supervisely dataset."""
_TOOLS_PARENTS = "", "[!.]*/", "[!.]*/datasets/**/"
"""The root is one scene or dataset, or holds several. Supervisely's datasets may be nested."""


@dataclass(frozen=True)
class FolderFiles:
    scans: Sequence[Path]
    tables: Sequence[Path]
    """Files with the labels of all scans."""
    labels: Sequence[Path]
    """Files with the labels of one scan, and named after it."""


def find_files(root: Path) -> FolderFiles:
    """The files of the first layout that has labels. What else lies in `root` is passed over."""
    files = _listed(root / name for name in _SCAN_FOLDERS)
    tables = [path for path in files if path.parent == root and path.name.lower() in _TABLES]
    scans, in_labels = _scans(files), _listed([root / "labels"])
    stems = {folded(path.stem) for path in scans}
    labels = [path for path in in_labels if path.suffix == ".json" and path.name != CLASSES_FILE]
    labels += [p for p in _named(files, stems, ".json") if p not in tables]
    if not (tables or labels):
        labels = _named(in_labels, stems, ".txt")
    if tables or labels:
        return FolderFiles(scans, tables, labels)
    for scan_folder, label_folder in _TOOLS_FOLDERS.items():
        folders = [p for each in _TOOLS_PARENTS for p in sorted(root.glob(f"{each}{scan_folder}/"))]
        in_labels = _listed(folder.with_name(label_folder) for folder in folders)
        if labels := [path for path in in_labels if path.suffix == ".json"]:
            return FolderFiles(_scans(_listed(folders)), [], labels)
    return FolderFiles(scans, [], [])


def _listed(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.glob("[!.]*"))]


def _named(files: Sequence[Path], stems: set[str], suffix: str) -> list[Path]:
    return [path for path in files if path.suffix == suffix and folded(path.stem) in stems]


def _scans(files: Sequence[Path]) -> list[Path]:
    """A `.bin` is no scan if it is a glTF's buffer, or lies beside another scan of its name."""
    scans = [p for p in files if p.suffix.lower() in READERS and p.name.lower() not in _TABLES]
    if not (binaries := {path for path in scans if path.suffix.lower() == ".bin"}):
        return scans
    others = {path.with_suffix("") for path in scans if path not in binaries}
    buffers = {each for path in scans if path.suffix.lower() == ".gltf" for each in _buffers(path)}
    parts = {path for path in binaries if path in buffers or path.with_suffix("") in others}
    return [path for path in scans if path not in parts]


def _buffers(gltf: Path) -> list[Path]:
    # A damaged file is reported when it is read as a scan.
    with suppress(UserError), reading(gltf, TypeError, AttributeError):
        uris = (unquote(each.get("uri", "")) for each in read_json(gltf)["buffers"])
        return [gltf.parent / uri for uri in uris if not uri.startswith("data:")]
    return []
