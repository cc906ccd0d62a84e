"""The command that reruns the publications' experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli.options import Data, Device, Epochs, Out, Root, Sets, Workers, listed

_NAMES = "box-ceiling, anchors, proposals, classifier, signals, uncertainty, merge-radius or epn."


def study(
    name: Annotated[str, Argument(help=_NAMES)],
    data: Data = None,
    root: Root = None,
    preset: Annotated[str | None, Option(help="Of the study's method. [default: paper]")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    epochs: Epochs = None,
    split: Annotated[str, Option(help="What to measure on, such as train,val.")] = "val",
    objects: Annotated[
        str, Option(help="The classifier study's single objects, such as shapenet.")
    ] = "demo_objects",
    objects_root: Annotated[Path | None, Option(help="That dataset's folder.")] = None,
    sets: Sets = None,
    out: Out = Path("runs"),
    device: Device = "auto",
    workers: Workers = None,
) -> None:
    """Rerun a published experiment. The same command again resumes."""
    from bench.config import assignments
    from bench.reports import terminal
    from bench.studies import run_study

    given = {"seed": seed, "train.epochs": epochs}
    settings = assignments(sets or ())
    settings |= {key: each for key, each in given.items() if each is not None}
    splits = listed(split) or ["val"]
    done = run_study(
        name, data, preset, settings, root, splits, objects, objects_root, out, device, workers
    )
    terminal.show_tables(done.title, [sheet.as_table() for sheet in done.findings.sheets])
    terminal.console.print(f"\nThe tables and the figure are in {done.folder}")
