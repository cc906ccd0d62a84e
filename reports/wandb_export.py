"""Publishes a comparison to Weights & Biases."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bench.errors import UserError
from bench.geometry.boxes import corners
from bench.metrics.diagnosis import RECALLS
from bench.reports.charts import method_charts
from bench.reports.comparison import Board
from bench.reports.leaderboard import numbers
from bench.reports.report_page import telling_views, write_report
from bench.reports.scene_view import MIN_SCORE, View, layer_color


def require_login(project: str) -> None:
    """Also refuses a name that W&B would."""
    import wandb

    try:
        wandb.Settings(project=project)
    except (wandb.Error, ValueError) as error:
        raise UserError(
            f"{error}. --wandb takes a project's name; a team goes in WANDB_ENTITY."
        ) from error
    if wandb.setup().settings.mode not in ("online", "shared"):
        return
    try:
        known = wandb.login(prompt=False)
    except wandb.Error as error:
        raise UserError(
            f"W&B refused the login ({error}). Run `wandb login`, or set WANDB_MODE=offline."
        ) from error
    if not known:
        raise UserError("--wandb needs a login. Run `wandb login`, or set WANDB_MODE=offline.")


def publish(boards: Sequence[Board], project: str) -> None:
    """One W&B run with the tables, curves and scenes, the page, and the results as an artifact."""
    import wandb

    try:
        with (
            TemporaryDirectory() as scratch,
            wandb.init(
                project=project, name="comparison", job_type="comparison", reinit="create_new"
            ) as run,
        ):
            write_report(page := Path(scratch, "report.html"), boards)
            media: dict[str, Any] = {"page": wandb.Html(page.read_text("utf-8"), inject=False)}
            artifact = wandb.Artifact("comparison", "results")
            artifact.add_file(str(page))
            for k, board in enumerate(boards, 1):
                media |= {f"protocol {k}/{name}": each for name, each in _media(board).items()}
                for place, entry in enumerate(board.entries, 1):
                    for each in entry.runs:
                        name = f"protocol{k}/method{place}/seed{each.results['seed']}.json"
                        artifact.add_file(str(each.folder / "results.json"), name)
            run.log(media)
            run.log_artifact(artifact)
    except (wandb.Error, OSError, ValueError) as error:
        raise UserError(
            f"Publishing to W&B failed ({error}). The local results are unharmed."
        ) from error


def _media(board: Board) -> dict[str, Any]:
    import wandb

    rows, methods = list(numbers(board)), [method_charts(entry) for entry in board.entries]
    names = [each["name"] for each in methods]

    def table(columns: Sequence[str], values: Sequence[Any]) -> Any:
        return wandb.Table(
            ["method", *columns], [[name, *own] for name, own in zip(names, values, strict=True)]
        )

    media = {
        "leaderboard": wandb.Table(list(rows[0]), [list(row.values()) for row in rows]),
        "error costs": table(
            list(methods[0]["errors"]), [each["errors"].values() for each in methods]
        ),
        "AP by size": table(
            list(methods[0]["sizes"]), [each["sizes"].values() for each in methods]
        ),
    }
    for threshold in methods[0]["aps"]:
        classes = [f"AP {name}" for name in board.protocol["classes"]]
        media[f"AP by class at {threshold}"] = table(
            classes, [each["aps"][threshold] for each in methods]
        )
        curves = [each["curves"][threshold][0] for each in methods]
        title = f"Precision at IoU {threshold}"
        media[f"precision at {threshold}"] = wandb.plot.line_series(
            RECALLS.tolist(), curves, names, title, "recall"
        )
    for k, view in enumerate(telling_views(board), 1):
        media[f"scene {k}"] = wandb.Object3D(_cloud(view), caption=view.name)
    return media


def _cloud(view: View) -> dict[str, Any]:
    """Corners are our own, because `wandb.box3d` loses the sign of the yaw."""
    scene, boxes = view.scene, []
    colors = (
        np.full(scene.points.shape, 160) if scene.colors is None else (scene.colors * 255).round()
    )
    for layer in view.layers:
        own = (
            layer.boxes
            if layer.boxes.scores is None
            else layer.boxes[layer.boxes.scores >= MIN_SCORE]
        )
        # Its viewer is dark, so the ground truth is white there.
        color = [255] * 3 if layer.colour is None else layer_color(layer)
        for k, outline in enumerate((corners(own.boxes) - scene.origin).tolist()):
            score = {} if own.scores is None else {"score": float(own.scores[k])}
            boxes.append(
                {
                    "corners": outline,
                    "label": f"{layer.name}: {own.names[k]}",
                    "color": color,
                    **score,
                }
            )
    points = np.column_stack([scene.points.astype(float).round(4), colors])
    return {"type": "lidar/beta", "points": points, "boxes": np.array(boxes)}
