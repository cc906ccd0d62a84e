"""The commands for scan files and datasets."""

import webbrowser
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Option

from bench.cli.options import (
    Device,
    Intrinsics,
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
from bench.files import user_path
from bench.files.outputs import spare_inputs


def detect(
    scans: Annotated[
        list[Path] | None,
        Argument(
            help="PLY, PCD, LAS, LAZ, E57, OBJ, glTF, Draco, NPY, BIN, text or a depth image."
        ),
    ] = None,
    model: Annotated[
        Path | None, Option(help="A run's folder. [default: the bundled model]")
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="A .json, .csv, .html, .glb, .obj or .ply file. [default: boxes.json]"),
    ] = None,
    inventory: Annotated[
        Path | None, Option(help="Save the counts by scan and storey in this .csv file.")
    ] = None,
    labelcloud: Annotated[
        Path | None, Option(help="Add the scans and boxes to this labelCloud project, to correct.")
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
    intrinsics: Intrinsics = None,
    color: Annotated[
        list[Path] | None, Option(help="A depth image's colour image. Give one for each scan.")
    ] = None,
    min_score: MinScore = None,
    sets: Sets = None,
    method: MethodFile = None,
    device: Device = "auto",
) -> None:
    """Find objects in scan files. Boxes come back in each scan's own coordinates."""
    if bool(scans) == sample:
        raise UserError("Give either scan files, or --sample to try a generated room.")
    with quick_imports():
        from bench import detecting
        from bench.config import assignments
        from bench.datasets.formats.labelcloud_project import check_project
        from bench.datasets.formats.sources import named_sources
        from bench.reports import inventory as counting
        from bench.reports import terminal

    with TemporaryDirectory() as folder:
        if not scans:
            from bench.cli.sample import write_sample

            scans, units, up = [write_sample(Path(folder, "sample.npy"))], "m", "z"
        names = named_sources(scans)
        out = out or Path("sample.html" if sample else "boxes.json")
        out = detecting.checked_output(out, len(names))
        spare_inputs(out, scans)
        if inventory and detecting.checked_inventory(inventory).resolve() == out.resolve():
            raise UserError("--inventory and --out need different files.")
        if labelcloud:
            check_project(user_path(labelcloud), names)
        options = model, units, up, min_score, method, device, square, tiles
        findings = detecting.detect_scans(
            scans,
            *options,
            intrinsics=intrinsics,
            color=color or (),
            settings=assignments(sets or ()),
        )
        findings.write(out)
        if inventory:
            findings.write_inventory(inventory)
        if labelcloud:
            findings.write_labelcloud(labelcloud)
    title = "objects" if min_score is None else f"boxes with a score of at least {min_score:g}"
    terminal.show_frames(findings.frames)
    terminal.show_inventory(counting.inventory(findings.scans, findings.frames), title)
    written = {"boxes are": out, "inventory is": inventory, "labelCloud project is": labelcloud}
    print("", *(f"The {what} in {path}" for what, path in written.items() if path), sep="\n")
    if failures := findings.failures.values():
        count = f"{len(failures)} of {len(names)} scans failed."
        raise UserError("\n".join([count, *map(str, failures)]))
    if sample and out.suffix.lower() == ".html":
        webbrowser.open(out.resolve().as_uri())


def view(
    sources: Annotated[
        list[Path], Argument(metavar="SCAN_OR_RUN...", help="Scan files, or runs' folders.")
    ],
    boxes: Annotated[
        list[Path] | None,
        Option(help="Our boxes or a labelling tool's: one file for all scans, or one for each."),
    ] = None,
    scene: Annotated[
        list[str] | None,
        Option(help="A scene of the runs. Repeat it for more. [default: the first run's three]"),
    ] = None,
    root: Root = None,
    out: Annotated[
        Path | None,
        Option(help="An .html page, or a .png or .pdf figure. [default: Open3D's window]"),
    ] = None,
    units: Units = None,
    up: Up = None,
    intrinsics: Intrinsics = None,
    color: Annotated[
        list[Path] | None, Option(help="A depth image's colour image. Give one for each scan.")
    ] = None,
    min_score: MinScore = None,
    azimuth: Annotated[int, Option(help="Degrees by which a figure's camera goes round.")] = 25,
    elevation: Annotated[
        int, Option(min=0, max=90, help="Its degrees above the floor. 90 gives a plan.")
    ] = 55,
) -> None:
    """Show scans with boxes, or scenes with their truth and each run's detections."""
    from bench import viewing
    from bench.reports.splatting import Viewpoint

    if out:
        viewing.checked_output(out)
    runs = [source for source in sources if source.is_dir()]
    if runs and (others := [source for source in sources if source not in runs]):
        raise UserError(f"{runs[0]} is a folder, but {others[0]} is not. Give runs or scans alone.")
    if any((boxes, units, up, intrinsics, color) if runs else (scene, root)):
        raise UserError(
            "--boxes, --units, --up, --intrinsics and --color are for a scan, and --scene and "
            "--root for a run."
        )
    files = boxes * len(sources) if boxes and len(boxes) == 1 else boxes
    for option, given in ("--boxes", files), ("--color", color):
        if given and len(given) != len(sources):
            raise UserError(f"Give {option} once for each scan, in the same order.")
    if runs:
        views = viewing.view_runs(runs, scene or (), root)
    else:
        views = [
            viewing.view_scan(scan, file, units, up, intrinsics, image)
            for scan, file, image in zip_longest(sources, files or (), color or ())
        ]
    viewing.show(views, out, min_score, Viewpoint(azimuth, elevation))
    if out:
        print(_written(out))


def summarise(
    data: Annotated[str, Argument(help="A name from `bench list`, or file.py:Class.")],
    root: Root = None,
    split: Annotated[str | None, Option(help="[default: all]")] = None,
    sets: Sets = None,
    boxes: Annotated[
        Path | None, Option(help="Write the ground truth to this .json or .csv file.")
    ] = None,
    out: Annotated[
        Path | None, Option(help="Draw augmented training scenes in this .png, .pdf or .html file.")
    ] = None,
    method: Annotated[str | None, Option(help="With --out: as this method gets them.")] = None,
    preset: Annotated[str | None, Option(help="That method's. [default: the first]")] = None,
    as_json: Json = False,
) -> None:
    """Check a dataset, fill its cache and summarise it."""
    from bench.config import assignments
    from bench.data import export_boxes, open_splits, own_settings, summarise
    from bench.reports import terminal

    if (method or preset) and not out:
        raise UserError("--method and --preset are for a figure. Give --out scenes.png too.")
    settings, views = assignments(sets or ()), []
    with stdout_kept_clear():
        if out:
            from bench import viewing

            viewing.checked_output(out)
            views = viewing.view_training(data, root, method, preset, settings)
        splits = open_splits(data, root, split, own_settings(settings) if out else settings)
    if boxes:
        export_boxes(boxes, splits)
    if out:
        viewing.show(views, out)
    summaries = {each.name: summarise(each) for each in splits}
    if as_json:
        print_json(summaries)
    else:
        terminal.show_dataset(summaries)
        if out:
            print(_written(out))


def _written(out: Path) -> str:
    return f"The {'page' if out.suffix.lower() == '.html' else 'figure'} is {out}"
