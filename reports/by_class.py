"""A board's AP by class, as tables of text and as rows of numbers."""

from collections.abc import Iterator, Sequence
from itertools import batched, product
from statistics import stdev
from typing import Any

from bench.metrics.box_ap import THRESHOLDS
from bench.metrics.scores import mean
from bench.reports.comparison import Board, Entry, Measure
from bench.reports.leaderboard import Table, has_seeds, of_subset, row_identity, shown, subsets

type ByClass = dict[str, list[float | None]]
"""By name, each entry's mean over its seeds. It is None without ground truth."""


def class_aps(board: Board, suffix: str) -> ByClass:
    return {
        name: [mean(_seeds(entry, suffix, name)) for entry in board.entries]
        for name in board.protocol["classes"]
    }


def mean_aps(board: Board, suffix: str) -> ByClass:
    """Returns the mAP of all classes, and then of each subset."""
    return {
        "mAP" + of_subset(subset): [
            mean(Measure(suffix, subset).of(run.content.box) for run in entry.runs)
            for entry in board.entries
        ]
        for subset in subsets(board)
    }


def class_notes(board: Board) -> list[str]:
    absent = any(None in aps for aps in class_aps(board, "25").values())
    notes = ["Means over seeds."] * has_seeds(board)
    return notes + ["n/a: the class has no ground truth here, and counts in no mean."] * absent


def class_tables(board: Board, most_methods: int = 8) -> Iterator[Table]:
    """Yields tables with a row for each class, and a column for each of at most so many methods."""
    notes = class_notes(board)
    for suffix, threshold in THRESHOLDS.items():
        scores = [*class_aps(board, suffix).items(), *mean_aps(board, suffix).items()]
        for part in even_parts(range(len(board.entries)), most_methods):
            header = "class", *(board.entries[k].name for k in part)
            rows = [[name, *(shown(aps[k]) for k in part)] for name, aps in scores]
            yield Table(f"AP@{threshold} by class", header, rows, notes)


def class_numbers(board: Board) -> Iterator[dict[str, Any]]:
    """Yields one row of unrounded numbers for each method, threshold and class."""
    for entry, suffix, name in product(board.entries, THRESHOLDS, board.protocol["classes"]):
        aps = _seeds(entry, suffix, name)
        yield {
            **row_identity(board, entry),
            "measure": f"AP@{THRESHOLDS[suffix]}, {name}",
            "mean": mean(aps),
            "deviation": stdev(aps) if len(aps) > 1 else None,
            "best_seed": max(aps, default=None),
            "class": name,
        }


def even_parts[T](items: Sequence[T], most: int) -> list[tuple[T, ...]]:
    """Splits `items` into the fewest parts of at most `most`, so that the last is no stub."""
    count = -(-len(items) // most)
    return list(batched(items, -(-len(items) // count), strict=False)) if items else []


def _seeds(entry: Entry, suffix: str, name: str) -> list[float]:
    aps = (run.content.box["AP" + suffix][name] for run in entry.runs)
    return [ap for ap in aps if ap is not None]
