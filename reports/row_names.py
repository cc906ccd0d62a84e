"""Names the rows of a comparison by the settings in which they differ."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from bench.results.content import Results
from bench.settings import assignments_of


def row_names(runs: Iterable[Results]) -> dict[str, str]:
    """Returns a name for each `Results.label`, such as `tr3d-quick nms_iou=0.3`. All differ.

    A name that the user gave stays, followed by any test-time settings.
    """
    rows = {run.label: run for run in runs}
    trained = [run for run in rows.values() if run.preset]
    shown = {label: _telling(run, trained) for label, run in rows.items()}
    keys = {key for settings in shown.values() for key in settings}

    def name(label: str, remark: str = "") -> str:
        short = {_shortened(key, keys): value for key, value in shown[label].items()}
        return " ".join([_stem(rows[label]), *assignments_of(short)]) + remark + rows[label].origin

    names = {label: name(label) for label in rows}
    # One row may have been trained with the setting that another was only scored with.
    names |= {label: name(label, " at test time") for label in _alike(names) if rows[label].edited}
    while alike := [label for label in _alike(names) if names[label] != label]:
        names |= {label: label for label in alike}
    return names


def _stem(run: Results) -> str:
    """Its name, without the hash that a default name has for changed settings."""
    plain = f"{run.method}-{run.preset}"
    hashed = run.overrides and re.fullmatch(re.escape(plain) + "-[0-9a-f]{6}", run.name)
    return plain if hashed else run.name


def _telling(run: Results, rows: Sequence[Results]) -> dict[str, Any]:
    """The settings that tell it from the other rows of its preset or, without any, from all."""
    if _stem(run) != f"{run.method}-{run.preset}":
        return run.edited
    kin = [each for each in rows if _stem(each) == _stem(run)]
    others = kin if any(each.name != run.name for each in kin) else rows
    # In an ablation, the row that has the preset's own value shows it too.
    settings = {
        key: value
        for each in kin
        if (each.trained_on, each.preset_version) == (run.trained_on, run.preset_version)
        for key, value in each.overridden.items()
        if key not in each.edited and not key.startswith("train.") and value is not None
    } | run.overrides
    settings = {
        key: value
        for key, value in settings.items()
        if any((key, value) not in each.overrides.items() for each in others)
    }
    settings.pop("train.continued", None)
    continued_from = {each.overrides.get("train.init") for each in others if _is_continued(each)}
    if _is_continued(run) and len(continued_from) == 1:
        settings.pop("train.init", None)
    return settings | run.edited


def _is_continued(run: Results) -> bool:
    return bool(run.overrides.get("train.continued"))


def _shortened(key: str, keys: Collection[str]) -> str:
    """The shortest end of a dotted name that no other of `keys` has."""
    parts = key.split(".")
    # `enabled` or `scale` alone would not say of what.
    lengths = () if parts[0] == "augment" else range(1, len(parts))
    ends = (".".join(parts[-length:]) for length in lengths)
    return next((end for end in ends if sum(f".{k}".endswith(f".{end}") for k in keys) == 1), key)


def _alike(names: Mapping[str, str]) -> list[str]:
    counts = Counter(names.values())
    return [label for label, name in names.items() if counts[name] > 1]
