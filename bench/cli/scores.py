"""The commands that score and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bench.cli.options import Data, Json, Root, Sets, Wandb, print_json, stdout_kept_clear
from bench.errors import UserError

if TYPE_CHECKING:
    from bench.reports.comparison import Board
    from bench.results.result import Result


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
    with stdout_kept_clear():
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
        print_json(scores)
    else:
        terminal.show_scores({"mask" if masks else "box": scores})


def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN_OR_PARENT...", help="Folders with runs.")],
    baseline: Annotated[str | None, Option(help="Compare with it. [default: the leader]")] = None,
    out: Annotated[
        Path, Option(help="An .html page, tables in .md, .csv or .tex, or charts in .png or .pdf.")
    ] = Path("report.html"),
    wandb: Wandb = None,
    wandb_points: Annotated[
        bool, Option("--wandb-points", help="Send W&B points and boxes of your own scenes too.")
    ] = False,
) -> None:
    """Rank finished runs, with intervals and a diagnosis."""
    from bench.reports.documents import checked_document
    from bench.reports.stored import find_results

    if wandb_points and not wandb:
        raise UserError("--wandb-points needs --wandb PROJECT.")
    boards = show_comparison(find_results(runs), baseline, checked_document(out))
    if wandb:
        from bench.reports.wandb_export import publish, require_login

        require_login(wandb)
        publish(boards, wandb, wandb_points)


def show_comparison(results: list[Result], baseline: str | None, out: Path) -> list[Board]:
    from bench.reports import comparison, documents, terminal

    boards = comparison.compare(results, baseline)
    documents.write_document(out, boards)
    terminal.show_boards(boards)
    print(f"\nThe report is {out}")
    return boards
