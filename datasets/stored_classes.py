"""The classes in a preprocessed folder, which may have been made for other data."""

from collections.abc import Collection, Sequence

import numpy as np


def other_classes(others: Sequence[str], known: Collection[object]) -> ValueError:
    listed = ", ".join(others[:24]) + (f" and {len(others) - 24} more" if len(others) > 24 else "")
    return ValueError(
        f"it has the classes {listed}, which are not among this dataset's "
        f"({', '.join(map(str, known))}). Export it with those alone, or use `--data folder` for "
        "classes of your own"
    )


def check_class_ids(ids: np.ndarray, known: Collection[int]) -> None:
    if len(others := np.setdiff1d(ids, list(known))):
        raise other_classes([f"{id:g}" for id in others], known)
