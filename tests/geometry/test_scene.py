import numpy as np
import pytest

from bench.geometry.scene import Detections, GroundTruth, Scene

BOX = [0, 0, 0, 1, 1, 1, 0]


def test_fields_of_detections_filter_together():
    masks = [np.array([k]) for k in range(3)]
    found = Detections(np.arange(21).reshape(3, 7), [4, 5, 6], [0.1, 0.9, 0.5], masks)
    best = found[found.scores > 0.3]
    assert best.boxes[:, 0].tolist() == [7, 14]
    assert best.labels.tolist() == [5, 6]
    assert [mask.item() for mask in best.masks] == [1, 2]
    assert found[found.scores > 1].boxes.shape == Detections([], [], []).boxes.shape == (0, 7)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Detections([BOX[:6]], [0], [1]), "boxes must have the shape"),
        (lambda: Detections([BOX], [0, 1], [1]), "labels must have the shape"),
        (lambda: Detections([BOX], [0], [np.nan]), r"scores\[0\] is not finite"),
        (lambda: Detections([BOX], [0], [1], []), "0 masks for 1 boxes"),
        (lambda: GroundTruth([BOX, [0, 0, 0, 1, -1, 1, 0]], [0, 0]), r"boxes\[1\] has a negative"),
        (lambda: GroundTruth([BOX], [0], [1]), "indices of boxes"),
        (lambda: Scene("a", [[0, 5.4e6, 0]]), "Scene.from_source"),
        (lambda: Scene("a", [[0, 0, 0]], [[255, 0, 0]]), "between 0 and 1"),
        (lambda: Scene("a", [[0, 0, 0]], truth=GroundTruth([BOX], [0], [0, 0])), "instances must"),
    ],
)
def test_malformed_fields_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
