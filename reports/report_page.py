"""The page of one run or of a comparison."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from bench.metrics import diagnosis
from bench.metrics.scores import mean
from bench.reports.charts import method_charts
from bench.reports.comparison import Board
from bench.reports.leaderboard import Table, preamble, shown, tables
from bench.reports.leaders import leaders
from bench.reports.pages import write_page
from bench.reports.scene_view import Layer, View, packed
from bench.results.samples import Sample

_MOST_SCENES = 15
_POINTS = 30_000
_BOOKKEEPING = "steps", "seconds"


def write_report(
    path: Path, boards: Sequence[Board], with_scenes: Callable[[Board], bool] = lambda _: True
) -> None:
    sections, charts = [], []
    for board in boards:
        methods = [method_charts(entry) for entry in board.entries]
        classes = board.protocol["classes"]
        charts.append({"title": board.title, "classes": classes, "methods": methods})
        details = [table for table in (_doubts(methods), _stages(board)) if table.rows]
        heading = {"title": board.title, "preamble": preamble(board), "leaders": leaders(board)}
        sections.append({**heading, "tables": tables(board), "details": details})
    share = max(1, _MOST_SCENES // len(boards))
    views = [
        view
        for board in filter(with_scenes, boards)
        for view in telling_views(board, len(boards) > 1)[:share]
    ]
    data = {
        "boards": charts,
        "recalls": diagnosis.RECALLS.round(2).tolist(),
        "scenes": [packed(view, _POINTS) for view in views],
        "least_score": None,
    }
    names = {entry.name for board in boards for entry in board.entries}
    title = names.pop() if len(names) == 1 else f"{len(names)} detectors compared"
    write_page(path, "report.html", title, data, sections=sections)


def telling_views(board: Board, with_title: bool = False) -> list[View]:
    """Returns each method's best, median and worst scene, with the boxes of all first seeds."""
    firsts = [(entry.name, entry.runs[0]) for entry in board.entries]
    holders: dict[str, list[tuple[str, Sample]]] = {}
    # The methods take turns, so that a limit on the scenes costs each of them alike.
    for place, (name, run) in product(range(3), firsts):
        for sample in run.samples[place : place + 1]:
            holders.setdefault(sample.scene.id, []).append((name, sample))
    views = []
    for id, samples in holders.items():
        scene = samples[0][1].scene
        layers = [Layer("ground truth", firsts[0][1].record.true_boxes(id), None)]
        for k, (name, run) in enumerate(firsts):
            layers.append(Layer.of(name, run.record.found_boxes(id), k, run.thresholds))
        values = {
            f"{name}: {kind}": own
            for name, sample in samples
            for kind, own in sample.point_values.items()
            if len(own) == len(scene.points)
        }
        roles = ", ".join(f"{sample.role} for {name}" for name, sample in samples)
        title = f"{id}: {roles}" + f", on {board.title}" * with_title
        views.append(View(title, scene, layers, values))
    return views


def _doubts(methods: Sequence[dict[str, Any]]) -> Table:
    rows = [
        [each["name"], name, shown(value)]
        for each in methods
        for name, value in each["doubts"].items()
    ]
    note = (
        "AUROC is the chance that a false detection is more uncertain than a right one: 1 is "
        f"perfect, and 0.5 is guessing. Scores under {diagnosis.LEAST_SCORE} are left out."
    )
    header = "method", "signal", "AUROC"
    return Table("Does uncertainty predict errors?", header, rows, [note], range(2, 3))


def _stages(board: Board) -> Table:
    rows = []
    for entry in board.entries:
        for stage, figures in entry.first.stages.items():
            values = {
                name: mean(run.content.stages.get(stage, {}).get(name) for run in entry.runs)
                for name in figures
                if name not in _BOOKKEEPING
            }
            if listed := [f"{name.replace('_', ' ')} {shown(values[name])}" for name in values]:
                rows.append([entry.name, stage, ", ".join(listed)])
    note = (
        "These show where a method loses accuracy. An oracle figure had help from the ground "
        "truth, so it cannot be compared with the scores above."
    )
    header = "method", "stage", "measures"
    return Table("Each stage's own measures", header, rows, [note], range(0))
