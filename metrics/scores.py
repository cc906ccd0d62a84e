"""The layout that box and mask scores share: each measure by class, and its mean."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

type ByClass = dict[str, float | None]
type Scores = dict[str, Any]
type Subsets = Mapping[str, Sequence[str]]

MEASURES = {"box": ("AP25", "AP50", "AR25", "AR50"), "mask": ("AP25", "AP50", "AP")}


def summarise(measures: Mapping[str, ByClass], subsets: Subsets | None = None) -> Scores:
    """`measures`, the mean `m<name>` of each, and under `subsets` the means over class lists.

    A class without ground truth is None and counts in no mean.
    """

    def means(classes: Iterable[str] | None) -> ByClass:
        return {
            f"m{name}": mean(values[each] for each in classes or values)
            for name, values in measures.items()
        }

    scores: Scores = {**measures, **means(None)}
    if subsets:
        scores["subsets"] = {
            name: {"classes": list(classes), **means(classes)} for name, classes in subsets.items()
        }
    return scores


def mean(values: Iterable[float | None]) -> float | None:
    """The mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
