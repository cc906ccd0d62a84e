"""The commands for scan files and datasets."""

import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from bench.cli.options import (
    Device,
    Json,
    MethodFile,
    MinScore,
    Root,
    Sets,
    Units,
    Up,
    print_json,
    quick_imports,
    stdout_kept_clear,
)
from bench.errors import UserError


def detect(
    scans: Annotated[
        list[Path] | None, Argument(help="PLY, PCD, LAS, LAZ, E57, OBJ, GLB, NPY or text.")
    ] = None,
    model: Annotated[
        Path | None, Option(help="A run's folder. [default: the bundled model]")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A .json, .csv or .html file. [default: boxes.json]")
    ] = None,
    sample: Annotated[
        bool, Option("--sample", help="Detect in a generated room, and open the result.")
    ] = False,
    square: Annotated[
        bool | None,
        Option(help="Detect in the frame of the walls. [default: if the model needs it]"),
    ] = None,
    tiles: Annotated[bool, Option(help="Detect a scan of over 16 m in overlapping pieces.")] = True,
    units: Units = None,
    up: Up = None,
    min_score: MinScore = None,
    method: MethodFile = None,
    device: Device = "auto",
) -> None:
    """Find objects in scan files. Boxes come back in each scan's own coordinates."""
    if bool(scans) == sample:
        raise UserError("Give either scan files, or --sample to try a generated room.")
    with quick_imports():
        from bench import detecting
        from bench.reports import terminal

    out = detecting.checked_output(out or ("sample.html" if sample else "boxes.json"))
    least = detecting.MIN_SCORE if min_score is None else min_score
    with TemporaryDirectory() as folder:
        if not scans:
            from bench.cli.sample import write_sample

            scans, units, up = [write_sample(Path(folder, "sample.npy"))], "m", "z"
        findings = detecting.detect_scans(
            scans, model, units, up, least, method, device, square, tiles
        )
    findings.write(out)
    terminal.show_findings({id: each.names for id, each in findings.scans.items()}, least, out)
    if sample and out.suffix.lower() == ".html":
        webbrowser.open(out.resolve().as_uri())


def view(
    source: Annotated[Path, Argument(metavar="SCAN_OR_RUN", help="A scan file or a run's folder.")],
    boxes: Annotated[Path | None, Option(help="A scan's boxes: JSON, CSV or labelCloud's.")] = None,
    scene: Annotated[str | None, Option(help="A run's scene. [default: its three stored]")] = None,
    root: Root = None,
    out: Annotated[Path | None, Option(help="An .html file. [default: Open3D's window]")] = None,
    units: Units = None,
    up: Up = None,
    min_score: MinScore = None,
) -> None:
    """Show a scan with boxes, or a run's scenes with its detections."""
    from bench import viewing

    if any((boxes, units, up) if source.is_dir() else (scene, root)):
        raise UserError(
            "--boxes, --units and --up are for a scan, and --scene and --root for a run."
        )
    if source.is_dir():
        views = viewing.view_run(source, scene, root)
    else:
        views = [viewing.view_scan(source, boxes, units, up)]
    viewing.show(views, out, viewing.MIN_SCORE if min_score is None else min_score)
    if out:
        print(f"The page is {out}")


def summarise(
    data: Annotated[str, Argument(help="A name from `bench list`, or file.py:Class.")],
    root: Root = None,
    split: Annotated[str | None, Option(help="[default: all]")] = None,
    sets: Sets = None,
    boxes: Annotated[
        Path | None, Option(help="Write the ground truth to this .json or .csv file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a dataset, fill its cache and summarise it."""
    from bench.config import assignments
    from bench.data import export_boxes, open_splits, summarise
    from bench.reports import terminal

    with stdout_kept_clear():
        splits = open_splits(data, root, split, assignments(sets or ()))
    if boxes:
        export_boxes(boxes, splits)
    summaries = {each.name: summarise(each) for each in splits}
    if as_json:
        print_json(summaries)
    else:
        terminal.show_dataset(summaries)
