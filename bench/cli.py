"""The `bench` command. Each command imports only what it needs, so that it starts quickly."""

import json
import logging
import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench import __version__
from bench.errors import UserError

app = typer.Typer(
    help="Train, score and compare 3D object detectors on indoor point clouds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Method = Annotated[str | None, Option(help="A name from `bench list`, or file.py:Class.")]
Data = Annotated[str | None, Option(help="A name from `bench list`, or file.py:Class.")]
Root = Annotated[
    Path | None, Option(help="The dataset's folder. [default: $BENCH_DATA/NAME or data/NAME]")
]
MethodFile = Annotated[str | None, Option(help="file.py:Class, if the run used one.")]
Units = Annotated[str | None, Option(help="m, cm, mm, in or ft. [default: m, which is checked]")]
Up = Annotated[str | None, Option(help="z or y. [default: z, or y for GLB, which is checked]")]
MinScore = Annotated[float | None, Option(help="Leave out weaker detections. [default: 0.35]")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting; `bench list NAME` shows them."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"scanbench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None: ...


@app.command()
def run(
    method: Method = None,
    data: Data = None,
    root: Root = None,
    preset: Annotated[
        str | None, Option(help="paper or quick. [default: the method's first]")
    ] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    epochs: Annotated[int | None, Option(help="Epochs of each stage.")] = None,
    device: Device = "auto",
    config: Annotated[Path | None, Option(help="A YAML file, such as a run's config.yaml.")] = None,
    sets: Sets = None,
    name: Annotated[str | None, Option(help="The run's name. [default: METHOD-PRESET]")] = None,
    out: Annotated[Path, Option(help="The folder that holds runs.")] = Path("runs"),
    workers: Annotated[
        int | None, Option(min=0, max=256, help="Loader processes. [default: up to 8 on CUDA]")
    ] = None,
) -> None:
    """Train a method and score it. The same command again resumes."""
    from bench import running
    from bench.config import assignments, configure
    from bench.reports import terminal

    flags = {"seed": seed, "train.epochs": epochs}
    settings = assignments(sets or ()) | {key: v for key, v in flags.items() if v is not None}
    chosen = configure(method, data, preset, settings, config)
    result = running.run(chosen, root, out, name, device, workers)
    terminal.show_results(result.results, result.folder)


@app.command("eval")
def evaluate(
    run: Annotated[Path, Argument(help="A run's folder, such as runs/DATA/NAME/seed0.")],
    data: Data = None,
    root: Root = None,
    split: str = "val",
    sets: Sets = None,
    method: MethodFile = None,
    device: Device = "auto",
    submission: Annotated[
        Path | None,
        Option(help="Do not score: write the ScanNet benchmark's files to this folder."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a trained run on any split or dataset."""
    from bench.config import assignments
    from bench.reports import terminal
    from bench.trained import evaluate_run

    choices = data, root, split, assignments(sets or ()), method, device
    if submission:
        from bench.submission import write_submission

        with _stdout_kept_clear():
            scans = write_submission(run, submission, *choices)
        summary = {"submission": str(submission), "scans": scans}
        print(json.dumps(summary) if as_json else f"The masks of {scans} scans are in {submission}")
        return
    with _stdout_kept_clear():
        result = evaluate_run(run, *choices)
    if as_json:
        _print_json(result.results)
    else:
        terminal.show_results(result.results, result.folder)


@app.command()
def score(
    pred: Annotated[Path, Option(help="pred.json, or with --masks a folder.")],
    gt: Annotated[Path | None, Option(help="gt.json, or with --masks a folder.")] = None,
    data: Data = None,
    root: Root = None,
    split: Annotated[str | None, Option(help="[default: val]")] = None,
    sets: Sets = None,
    masks: Annotated[bool, Option("--masks", help="The ScanNet benchmark's mask AP.")] = False,
    as_json: Json = False,
) -> None:
    """Score anyone's predictions with the official box AP or mask AP."""
    from bench import scoring
    from bench.reports import terminal

    if gt and (data or root or split or sets):
        raise UserError("With --gt, leave out --data, --root, --split and --set.")
    with _stdout_kept_clear():
        if gt:
            scores = (scoring.score_masks if masks else scoring.score_boxes)(pred, gt)
        elif data and not masks:
            from bench.config import assignments

            scores = scoring.score_boxes_on(
                pred, data, root, split or "val", assignments(sets or ())
            )
        else:
            raise UserError(f"Give the ground truth with --gt{'' if masks else ' or --data'}.")
    if as_json:
        _print_json(scores)
    else:
        terminal.show_scores({"mask" if masks else "box": scores})


@app.command()
def detect(
    scans: Annotated[list[Path], Argument(help="PLY, PCD, LAS, LAZ, E57, OBJ, GLB, NPY or text.")],
    model: Annotated[Path, Option(help="A run's folder, such as runs/DATA/NAME/seed0.")],
    out: Annotated[Path, Option(help="A .json, .csv or .html file.")] = Path("boxes.json"),
    units: Units = None,
    up: Up = None,
    min_score: MinScore = None,
    method: MethodFile = None,
    device: Device = "auto",
) -> None:
    """Find objects in scan files. Boxes come back in each scan's own coordinates."""
    from bench import detecting
    from bench.reports import terminal

    detecting.checked_output(out)
    least = detecting.MIN_SCORE if min_score is None else min_score
    findings = detecting.detect_scans(scans, model, units, up, least, method, device)
    findings.write(out)
    terminal.show_findings({id: each.names for id, each in findings.scans.items()}, least, out)


@app.command()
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


@app.command("data")
def summarise(
    data: Annotated[str, Argument(help="A name from `bench list`, or file.py:Class.")],
    root: Root = None,
    split: Annotated[str | None, Option(help="[default: all]")] = None,
    sets: Sets = None,
    boxes: Annotated[Path | None, Option(help="Write the ground truth to this gt.json.")] = None,
    as_json: Json = False,
) -> None:
    """Check a dataset, fill its cache and summarise it."""
    from bench.config import assignments
    from bench.data import export_boxes, open_splits, summarise
    from bench.reports import terminal

    with _stdout_kept_clear():
        splits = open_splits(data, root, split, assignments(sets or ()))
    if boxes:
        export_boxes(boxes, splits)
    summaries = {each.name: summarise(each) for each in splits}
    if as_json:
        _print_json(summaries)
    else:
        terminal.show_dataset(summaries)


@app.command("list")
def list_plugins(
    name: Annotated[str | None, Argument(help="A method or dataset to describe.")] = None,
) -> None:
    """List methods and datasets, or show one's presets and settings."""
    from bench import catalogue

    if name:
        catalogue.show_plugin(name)
    else:
        catalogue.show_installed()


def _stdout_kept_clear() -> AbstractContextManager[object]:
    """Whatever a plugin prints goes to standard error, so that JSON output stays JSON."""
    return redirect_stdout(sys.stderr)


def _print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


class _Notices(logging.Handler):
    """Says each thing once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from bench.progress import console

        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            console.print(("Note: " if record.levelno >= logging.WARNING else "") + message)


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("bench")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="bench")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
