"""Starts runs in Weights & Biases, and publishes a comparison there."""

import logging
import os
import secrets
import sys
from collections.abc import Iterable, Sequence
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
from bench.reports.scene_view import View, layer_color

log = logging.getLogger(__name__)

GENERATED = frozenset({"demo", "demo_frames", "demo_objects", "synthetic"})
"""The datasets whose scenes show nobody's rooms."""
_SECONDS_TO_UPLOAD = 600
# By itself, the client records the command line, host, paths, git remote, packages and console.
_DISCREET: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "host": "",
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


def require_login(project: str) -> None:
    """Checks the W&B login and the project's name. An outage is not an error here."""
    # A caller who has imported the client has chosen its settings.
    if "wandb" not in sys.modules:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    try:
        wandb.Settings(project=project)
    except (wandb.Error, ValueError) as error:
        raise UserError(
            f"{error}. --wandb takes a project's name; a team goes in WANDB_ENTITY."
        ) from error
    # Within a run of the caller's, `wandb.login` only warns and returns False.
    if not is_online() or wandb.run is not None:
        return
    try:
        known = wandb.login(prompt=False, verify=False)
    except wandb.errors.CommError:
        return
    except wandb.Error as error:
        raise UserError(
            f"W&B refused the login ({error}). Run `wandb login`, or set WANDB_MODE=offline."
        ) from error
    if not known:
        raise UserError("--wandb needs a login. Run `wandb login`, or set WANDB_MODE=offline.")


def is_online() -> bool:
    import wandb

    return wandb.setup().settings.mode in ("online", "run", "shared")


def start_run(project: str, seconds: float, id: str | None = None, **options: Any) -> Any:
    """Starts a W&B run beside any that the caller has. `options` are those of `wandb.init`.

    Starting and finishing each raise after `seconds`. With `id` it continues that run, or raises
    `wandb.errors.UsageError` if the server has none.
    """
    import wandb

    settings = wandb.Settings(
        init_timeout=seconds, finish_timeout=seconds, finish_timeout_raises=True, **_DISCREET
    )
    if is_online():
        options["resume"] = "must" if id else "allow"
    return wandb.init(
        project=project,
        # Left to itself, the client would take the caller's WANDB_RUN_ID.
        id=id or secrets.token_hex(8),
        reinit="create_new",
        settings=settings,
        **options,
    )


def publish(boards: Sequence[Board], project: str, points: bool = False) -> None:
    """Uploads one W&B run with the tables, curves, scenes and page, and the results as an artifact.

    Scenes of data that is not generated go only with `points`.
    """
    import wandb

    def with_scenes(board: Board) -> bool:
        return points or board.protocol["dataset"] in GENERATED

    if not all(map(with_scenes, boards)):
        log.info("The scenes of your data stay on this machine. --wandb-points sends them too.")
    try:
        with (
            TemporaryDirectory() as scratch,
            start_run(project, _SECONDS_TO_UPLOAD, name="comparison", job_type="comparison") as run,
        ):
            write_report(page := Path(scratch, "report.html"), boards, with_scenes)
            media: dict[str, Any] = {"page": wandb.Html(page.read_text("utf-8"), inject=False)}
            artifact = wandb.Artifact("comparison", "results")
            artifact.add_file(str(page))
            for k, board in enumerate(boards, 1):
                own = _charts(board) | (_scenes(board) if with_scenes(board) else {})
                media |= {f"protocol {k}/{name}": each for name, each in own.items()}
                for place, entry in enumerate(board.entries, 1):
                    for each in entry.runs:
                        name = f"protocol{k}/method{place}/seed{each.content.seed}.json"
                        artifact.add_file(str(each.paths.results), name)
            run.log(media)
            run.log_artifact(artifact)
    except (wandb.Error, OSError, ValueError) as error:
        raise UserError(
            f"Publishing to W&B failed ({error}). The local results are unharmed."
        ) from error


def _charts(board: Board) -> dict[str, Any]:
    import wandb

    rows, methods = list(numbers(board)), [method_charts(entry) for entry in board.entries]
    names = [each["name"] for each in methods]

    def table(columns: Iterable[str], values: Iterable[Any]) -> Any:
        data: list[Any] = [[name, *own] for name, own in zip(names, values, strict=True)]
        return wandb.Table(["method", *columns], data)

    leaderboard = wandb.Table(list(rows[0]), [list(row.values()) for row in rows])
    media: dict[str, Any] = {"leaderboard": leaderboard}
    for title, key in ("error costs", "errors"), ("AP by size", "sizes"):
        media[title] = table(methods[0][key], [each[key].values() for each in methods])
    classes = [f"AP {name}" for name in board.protocol["classes"]]
    for threshold in methods[0]["aps"]:
        aps = [each["aps"][threshold] for each in methods]
        media[f"AP by class at {threshold}"] = table(classes, aps)
        curves = [each["curves"][threshold][0] for each in methods]
        title = f"Precision at IoU {threshold}"
        media[f"precision at {threshold}"] = wandb.plot.line_series(
            RECALLS.tolist(), curves, names, title, "recall"
        )
    return media


def _scenes(board: Board) -> dict[str, Any]:
    import wandb

    return {
        f"scene {k}": wandb.Object3D(_cloud(view), caption=view.name)
        for k, view in enumerate(telling_views(board), 1)
    }


def _cloud(view: View) -> dict[str, Any]:
    """Encodes a view for W&B, with our own corners, since `wandb.box3d` loses the yaw's sign."""
    scene, boxes = view.scene, []
    colors = (
        np.full(scene.points.shape, 160) if scene.colors is None else (scene.colors * 255).round()
    )
    for layer in view.layers:
        own = layer.boxes[layer.shown()]
        # Its viewer is dark, so the ground truth is white there.
        color = [255] * 3 if layer.colour is None else layer_color(layer)
        for k, outline in enumerate((corners(own.boxes) - scene.origin).tolist()):
            score = {} if own.scores is None else {"score": float(own.scores[k])}
            label = f"{layer.name}: {own.names[k]}"
            boxes.append({"corners": outline, "label": label, "color": color, **score})
    points = np.column_stack([scene.points.astype(float).round(4), colors])
    return {"type": "lidar/beta", "points": points, "boxes": np.array(boxes)}
