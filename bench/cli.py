"""The `bench` command. Each command imports only what it needs, so that it starts quickly."""

import json
import logging
import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bench import __version__
from bench.errors import UserError

if TYPE_CHECKING:
    from bench.reports.comparison import Board
    from bench.reports.stored import Result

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
Wandb = Annotated[str | None, Option(metavar="PROJECT", help="Send it to Weights & Biases too.")]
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
    more_sets: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Like --set, for sweep agents.")
    ] = None,
    method: Annotated[
        str | None, Option(help="Names from `bench list` or file.py:Class, with commas between.")
    ] = None,
    data: Data = None,
    root: Root = None,
    preset: Annotated[str | None, Option(help="Such as paper,quick. [default: the first]")] = None,
    seed: Annotated[str | None, Option(help="Such as 0,1,2. [default: 0]")] = None,
    epochs: Annotated[int | None, Option(help="Epochs of each stage.")] = None,
    device: Device = "auto",
    config: Annotated[Path | None, Option(help="A YAML file, such as a run's config.yaml.")] = None,
    sets: Sets = None,
    name: Annotated[str | None, Option(help="The run's name. [default: METHOD-PRESET]")] = None,
    out: Annotated[Path, Option(help="The folder that holds runs.")] = Path("runs"),
    workers: Annotated[
        int | None, Option(min=0, max=256, help="Loader processes. [default: up to 8 on CUDA]")
    ] = None,
    wandb: Wandb = None,
) -> None:
    """Train methods and score them. The same command again resumes."""
    from bench.config import assignments, configure
    from bench.reports import terminal

    settings = assignments([*(sets or ()), *(more_sets or ())])
    settings |= {} if epochs is None else {"train.epochs": epochs}
    methods, presets, seeds = map(_listed, (method, preset, seed))
    placement = root, out, name, device, workers, wandb
    if len(methods) * len(presets) * len(seeds) == 1:
        from bench import running

        settings |= {} if seeds[0] is None else {"seed": seeds[0]}
        result = running.run(configure(methods[0], data, presets[0], settings, config), *placement)
        terminal.show_results(result.results, result.folder)
        return

    from bench.grid import run_grid

    outcome = run_grid(methods, data, presets, seeds, settings, config, *placement)
    if outcome.finished:
        _compare(outcome.finished, None, outcome.finished[0].folder.parents[1] / "report.html")
    if outcome.failed:
        print(f"Error: these runs failed: {', '.join(map(str, outcome.failed))}", file=sys.stderr)
        raise typer.Exit(1)


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN_OR_PARENT...", help="Folders with runs.")],
    baseline: Annotated[str | None, Option(help="Compare with it. [default: the leader]")] = None,
    out: Annotated[Path, Option(help="An .html, .md, .csv or .tex file.")] = Path("report.html"),
    wandb: Wandb = None,
) -> None:
    """Rank finished runs, with intervals, paired comparisons and a diagnosis."""
    from bench.reports.documents import checked_document
    from bench.reports.stored import find_results

    boards = _compare(find_results(runs), baseline, checked_document(out))
    if wandb:
        from bench.reports.wandb_export import publish, require_login

        require_login()
        publish(boards, wandb)


def _compare(results: list["Result"], baseline: str | None, out: Path) -> list["Board"]:
    from bench.reports import comparison, documents, terminal

    boards = comparison.compare(results, baseline)
    documents.write_document(out, boards)
    terminal.show_boards(boards)
    print(f"\nThe report is {out}")
    return boards


def _listed(text: str | None) -> list[str | None]:
    return [*dict.fromkeys(filter(None, map(str.strip, (text or "").split(","))))] or [None]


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
    out: Annotated[Path | None, Option(help="Keep it among the runs in this folder.")] = None,
    name: Annotated[str | None, Option(help="Its name there.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Its seed there. [default: 0]")] = None,
    as_json: Json = False,
) -> None:
    """Score anyone's predictions with the official box AP or mask AP."""
    from bench import scoring
    from bench.reports import terminal

    if gt and (data or root or split or sets):
        raise UserError("With --gt, leave out --data, --root, --split and --set.")
    if (out or name or seed is not None) and (masks or not (out and name)):
        raise UserError("To keep box predictions for `bench compare`, give both --out and --name.")
    row = scoring.Row(out, name, seed or 0) if out and name else None
    with _stdout_kept_clear():
        if gt:
            scores = scoring.score_masks(pred, gt) if masks else scoring.score_boxes(pred, gt, row)
        elif data and not masks:
            from bench.config import assignments

            scores = scoring.score_boxes_on(
                pred, data, root, split or "val", assignments(sets or ()), row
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


plugins = typer.Typer(help="Start a method of your own, and check it.", no_args_is_help=True)
app.add_typer(plugins, name="plugin")


@plugins.command("new")
def new_plugin(name: Annotated[str, Argument(help="Such as my_detector.")]) -> None:
    """Write an installable package with a working detector and its test."""
    from bench import scaffold

    folder = scaffold.new_plugin(name)
    print(
        f"Wrote {folder}/. Next:\n  pip install -e ./{folder}\n"
        f"  bench run --method {name} --data demo"
    )


@plugins.command("check")
def check_plugin(
    name: Annotated[str, Argument(help="A method from `bench list`, or file.py:Class.")],
) -> None:
    """Check that each of a method's presets trains, resumes, saves, loads and detects."""
    from bench import contract, registry

    logging.getLogger("bench").setLevel(logging.ERROR)
    for preset in registry.load("method", name, allow_file=True).cls.presets:
        contract.check_method(name, preset)
        print(f"{name} ({preset}) keeps the contract.")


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
