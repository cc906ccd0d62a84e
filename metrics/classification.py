"""Measures of a confusion matrix, whose rows are the true classes and columns the given ones."""

import numpy as np

from bench.metrics.scores import mean


def recalls(confusion: np.ndarray) -> list[float | None]:
    """Each class's recall, or None for a class that never occurs."""
    return _shares(confusion.diagonal(), confusion.sum(1))


def precisions(confusion: np.ndarray) -> list[float | None]:
    """Each class's precision, or None for a class that is never predicted."""
    return recalls(confusion.T)


def accuracies(confusion: np.ndarray) -> list[float | None]:
    """Each class's one-against-the-rest accuracy."""
    wrong = confusion.sum(0) + confusion.sum(1) - 2 * confusion.diagonal()
    return _shares(confusion.sum() - wrong, np.full(len(confusion), confusion.sum()))


def balanced_accuracy(confusion: np.ndarray) -> float | None:
    """The mean recall, or None unless every class occurs."""
    return mean(recalls(confusion)) if confusion.any(1).all() else None


def overall_accuracy(confusion: np.ndarray) -> float | None:
    return float(confusion.trace() / confusion.sum()) if confusion.any() else None


def _shares(parts: np.ndarray, wholes: np.ndarray) -> list[float | None]:
    return [a / b if b else None for a, b in zip(parts.tolist(), wholes.tolist(), strict=True)]
