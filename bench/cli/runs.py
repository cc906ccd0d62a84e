"""The commands that train and evaluate."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.options import (
    Data,
    Device,
    Epochs,
    Json,
    MethodFile,
    Out,
    Root,
    Sets,
    Wandb,
    Workers,
    listed,
    print_json,
    stdout_kept_clear,
)
from bench.cli.scores import show_comparison
from bench.errors import UserError


def run(
    context: typer.Context,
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
    epochs: Epochs = None,
    device: Device = "auto",
    devices: Annotated[
        int, Option(min=1, max=64, help="GPUs, or CPU processes, that share each batch.")
    ] = 1,
    config: Annotated[Path | None, Option(help="A YAML file, such as a run's config.yaml.")] = None,
    sets: Sets = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Train with each of these values. May be repeated."),
    ] = None,
    continued: Annotated[
        Path | None,
        Option(
            "--continue", metavar="RUN", help="Train a finished run on to --epochs, as a new run."
        ),
    ] = None,
    keep_best: Annotated[
        bool, Option("--keep-best", help="Keep and score the best weights on val too, in best/.")
    ] = False,
    init: Annotated[Path | None, Option(help="Start from this finished run's weights.")] = None,
    stages: Annotated[
        str | None, Option(help="With --init, train only these, with commas between.")
    ] = None,
    name: Annotated[str | None, Option(help="The run's name. [default: METHOD-PRESET]")] = None,
    out: Out = Path("runs"),
    workers: Workers = None,
    wandb: Wandb = None,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Write the log for TensorBoard too.")
    ] = False,
    checkpoint_seconds: Annotated[float, Option(min=0, help="Time between checkpoints.")] = 30,
) -> None:
    """Train methods and score them. The same command again resumes."""
    from bench.config import RunOptions, assignments, configure, variations
    from bench.reports import terminal

    settings = assignments([*(sets or ()), *(more_sets or ())])
    settings |= {} if epochs is None else {"train.epochs": epochs}
    settings |= {} if init is None else {"train.init": str(init)}
    settings |= {} if stages is None else {"train.stages": listed(stages)}
    settings |= {"train.keep_best": True} if keep_best else {}
    if continued and init:
        raise UserError("--continue and --init each name the first weights. Keep one.")
    settings |= {"train.init": str(continued), "train.continued": True} if continued else {}
    varied = variations(vary or ())
    methods, presets, seeds = map(_choices, (method, preset, seed))
    options = RunOptions(root, out, name, device, workers, wandb, checkpoint_seconds, tensorboard)
    if len(methods) * len(presets) * len(seeds) == 1 and not varied:
        from bench import running
        from bench.devices import launch, ranks

        settings |= {} if seeds[0] is None else {"seed": seeds[0]}
        chosen = configure(methods[0], data, presets[0], settings, config)
        with launch.as_main_process(devices, device, context.obj):
            result = running.run(chosen, options)
            if ranks.launched().is_main:
                terminal.show_results(result)
        return

    from bench.files.outputs import free_name
    from bench.grid import run_grid
    from bench.reports.documents import COMPARISON
    from bench.reports.stored import find_results

    outcome = run_grid(methods, data, presets, seeds, settings, config, options, devices, varied)
    if outcome.finished:
        page = outcome.finished[0].folder.parents[1] / "report.html"
        results = find_results(each.folder for each in outcome.finished)
        show_comparison(results, None, free_name(page, COMPARISON))
    if outcome.failed:
        print(f"Error: these runs failed: {', '.join(map(str, outcome.failed))}", file=sys.stderr)
        raise typer.Exit(1)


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
    """Score a trained run on any split or dataset, or with other test-time settings."""
    from bench.config import assignments
    from bench.reports import terminal
    from bench.trained import evaluate_run

    choices = data, root, split, assignments(sets or ()), method, device
    if submission:
        from bench.submission import write_submission

        with stdout_kept_clear():
            scans = write_submission(run, submission, *choices)
        summary = {"submission": str(submission), "scans": scans}
        print(json.dumps(summary) if as_json else f"The masks of {scans} scans are in {submission}")
        return
    with stdout_kept_clear():
        result = evaluate_run(run, *choices)
    if as_json:
        print_json(result.results)
    else:
        terminal.show_results(result)


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="A file of VoteNet, TR3D or MMDetection3D.")],
    data: Annotated[str | None, Option(help="Its dataset. [default: what its tensors fit]")] = None,
    name: Annotated[str | None, Option(help="The run's name. [default: the file's]")] = None,
    out: Out = Path("runs"),
    clockwise: Annotated[
        bool | None,
        Option("--clockwise/--counterclockwise", help="A VoteNet's heading. [default: its code's]"),
    ] = None,
) -> None:
    """Make a finished run of a checkpoint that the authors' code or MMDetection3D trained."""
    from bench import importing

    folder = importing.import_checkpoint(checkpoint, data, name, out, clockwise)
    print(f"The run is {folder}\nScore it with: bench eval {shlex.quote(str(folder))}")


def _choices(text: str | None) -> Sequence[str | None]:
    return listed(text) or (None,)
