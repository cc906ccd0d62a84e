import numpy as np
import pytest

from bench.metrics.classification import (
    accuracies,
    balanced_accuracy,
    overall_accuracy,
    precisions,
    recalls,
)

# The thesis prints the given class in rows.
TABLE_6 = np.array(
    [
        [110, 0, 3, 2, 15, 13],
        [14, 141, 0, 8, 6, 11],
        [4, 0, 204, 0, 8, 8],
        [9, 10, 2, 99, 2, 5],
        [26, 2, 10, 0, 176, 3],
        [22, 4, 1, 3, 9, 173],
    ]
).T


def test_the_thesis_confusion_matrix_gives_its_published_measures():
    assert recalls(TABLE_6) == pytest.approx([0.595, 0.898, 0.927, 0.884, 0.815, 0.812], abs=5e-4)
    assert precisions(TABLE_6) == pytest.approx([0.769, 0.783, 0.911, 0.78, 0.811, 0.816], abs=5e-4)
    assert accuracies(TABLE_6) == pytest.approx([0.902, 0.95, 0.967, 0.963, 0.927, 0.928], abs=5e-4)
    assert overall_accuracy(TABLE_6) == pytest.approx(0.819, abs=5e-4)


def test_a_measure_without_cases_is_none():
    counts = np.array([[0, 0], [3, 0]])
    assert (balanced_accuracy(counts), balanced_accuracy(counts + np.eye(2, dtype=int))) == (
        None,
        0.625,
    )
    assert (recalls(counts), precisions(counts)) == ([None, 0], [0, None])
    assert (accuracies(0 * counts), overall_accuracy(0 * counts)) == ([None, None], None)
