"""Mask files for the ScanNet benchmark's server."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.engine.evaluation import detect_split
from bench.errors import UserError
from bench.files import user_path, writing
from bench.metrics.formats import mask_files
from bench.progress import track
from bench.trained import open_on_split


def write_submission(
    run: Path | str,
    folder: Path | str,
    data: str | None = None,
    root: Path | str | None = None,
    split: str = "test",
    settings: Mapping[str, object] | None = None,
    method: str | None = None,
    device: str = "auto",
) -> int:
    """Writes a new `folder`, whole or not at all, and returns the number of scans in it."""
    target = user_path(folder).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{folder} exists and is not an empty folder. Choose another --submission.")
    config, detector, scans = open_on_split(run, data, root, split, settings, method, device)
    protocol = scans.protocol()
    if protocol["classes"] != list(mask_files.NYU40_IDS) or protocol.get("points") != "full":
        raise UserError(
            "A submission needs ScanNet with every vertex of each scan: as downloaded, or in "
            "MMDetection3D's or Pointcept's layout. Give it with --data scannet and --root."
        )
    # Test scans come without an alignment. Only masks are written, so boxes may turn.
    as_scanned = split == "test" or not protocol.get("aligned")
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", ".", target.parent) as scratch:
            partial = Path(scratch, "submission")
            partial.mkdir()
            outcomes = detect_split(detector, scans, config.settings.seed, as_scanned)
            for each in track(outcomes, "Writing masks", len(scans)):
                mask_files.write_scene(partial, each.scene, each.detections)
            partial.replace(target)
    return len(scans)
