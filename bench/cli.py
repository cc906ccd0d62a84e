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
    method: Annotated[str | None, Option(help="file.py:Class, if the run used one.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Score a trained run on any split or dataset."""
    from bench.config import assignments
    from bench.reports import terminal
    from bench.trained import evaluate_run

    with _stdout_kept_clear():
        result = evaluate_run(run, data, root, split, assignments(sets or ()), method, device)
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
    from bench.data import open_splits, summarise, write_boxes
    from bench.reports import terminal

    with _stdout_kept_clear():
        splits = open_splits(data, root, split, assignments(sets or ()))
    if boxes:
        write_boxes(boxes, splits)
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
    def emit(self, record: logging.LogRecord) -> None:
        from bench.progress import console

        console.print(("Note: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("bench")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="bench")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
