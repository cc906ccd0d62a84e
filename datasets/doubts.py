"""What is doubtful about a split's labels, to be said before any training."""

from collections.abc import Iterator, Sequence

import numpy as np

from bench.datasets.cache import Entry

_RUG = 0.1
"""Flatter objects, in metres, may well have their centres on the floor."""


def doubts(entries: Sequence[Entry], classes: Sequence[str]) -> Iterator[str]:
    labelled = [(entry, entry.truth) for entry in entries if entry.truth]
    if not labelled:
        return
    boxes = np.concatenate([truth.boxes for _, truth in labelled])
    labels = np.concatenate([truth.labels for _, truth in labelled])
    scenes = np.arange(len(labelled)).repeat([len(truth) for _, truth in labelled])

    def some(chosen: np.ndarray) -> str:
        first = chosen.argmax()
        example = f"{classes[labels[first]]} in {labelled[scenes[first]][0].id}"
        return f"{chosen.sum()} of {len(boxes)} boxes, such as the {example},"

    if (flat := boxes[:, 3:6].min(1) == 0).any():
        yield (
            f"{some(flat)} have a side of 0. No detection can overlap them, so they always count "
            "as missed. Give them a thickness."
        )
    above = boxes[:, 2] - np.array([entry.floor for entry, _ in labelled])[scenes]
    sunk = (boxes[:, 5] > _RUG) & (np.abs(above) < 0.1 * boxes[:, 5])
    # A single view can hide the floor, and make a few boxes look so.
    if sunk.mean() > 0.25:
        yield (
            f"{some(sunk)} lie half under the floor. cz must be the height of a box's middle, not "
            "of its bottom: add dz / 2."
        )
