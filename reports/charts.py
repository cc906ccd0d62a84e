"""The numbers behind a method's charts, as means over its seeds. NaN becomes None."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bench.metrics import diagnosis
from bench.metrics.box_ap import THRESHOLDS
from bench.metrics.ranking import class_mean
from bench.metrics.record import Record
from bench.reports.comparison import Entry, Measure
from bench.reports.leaderboard import costs
from bench.results.result import Result

_CURVE_POINTS = 120


def method_charts(entry: Entry) -> dict[str, Any]:
    records, measured = [run.record for run in entry.runs], entry.measured(Measure("25"))
    interval = measured and measured.interval()
    classes, aps, curves = entry.classes(None), {}, {}
    for suffix, threshold in THRESHOLDS.items():
        by_seed = [[run.content.box["AP" + suffix][name] for name in classes] for run in entry.runs]
        aps[str(threshold)] = _plain(np.array(by_seed, float).mean(0))
        by_class = np.mean([diagnosis.precision_curves(each, threshold) for each in records], 0)
        curves[str(threshold)] = _plain(np.vstack([class_mean(by_class), by_class]))

    def averaged(figures: Callable[[Record], Mapping[str, float | None]]) -> dict[str, Any]:
        by_seed = [figures(record) for record in records]
        return {
            name: _plain(class_mean(np.array([each.get(name) for each in by_seed], float)))
            for name in by_seed[0]
        }

    return {
        "name": entry.name,
        "mean": measured and float(measured.values.mean()),
        "interval": interval and [interval.low, interval.high],
        "costs": costs(entry)[0],
        "aps": aps,
        "curves": curves,
        "errors": averaged(diagnosis.error_costs),
        "sizes": averaged(diagnosis.ap_by_size),
        "confusion": sum(map(diagnosis.confusion, records), np.zeros(1, int)).tolist(),
        "calibration": _plain(diagnosis.calibration(records)),
        "doubts": averaged(diagnosis.doubt_aurocs) if records[0].uncertainty else {},
        "training": [training_curves(run) for run in entry.runs],
    }


def training_curves(run: Result) -> dict[str, dict[str, list[list[float]]]]:
    """Returns the steps and values of each metric in each stage. A long curve is averaged down."""
    points: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for stage, step, _, name, value in run.training_log():
        if value is not None:
            points.setdefault(name, {}).setdefault(stage, []).append((step, value))
    return {
        name: {stage: _shortened(own) for stage, own in stages.items()}
        for name, stages in points.items()
    }


def _shortened(points: list[tuple[int, float]]) -> list[list[float]]:
    parts = np.array_split(np.array(points, float), min(len(points), _CURVE_POINTS))
    return _plain(np.array([part.mean(0) for part in parts]).T, 7)


def _plain(values: np.ndarray, digits: int = 4) -> Any:
    rounded = np.round(values, digits)
    return np.where(np.isfinite(rounded), rounded, np.array(None)).tolist()
