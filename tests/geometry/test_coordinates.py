import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bench.errors import InvalidData
from bench.geometry.boxes import corners, turned_about_origin, turned_axes
from bench.geometry.coordinates import AXES, Coordinates, levelling, parse_units

BOXES = np.array([[1, 2, 0.5, 2, 1, 0.8, 0.3], [-3, 0, 1, 0.4, 0.5, 2, -2]])
TURN = Rotation.random(rng=1).as_matrix()


@pytest.mark.parametrize("up", [*AXES.values(), TURN[:, 2], np.array([1e-4, 0, -1])])
def test_levelling_is_a_rotation_that_takes_z_to_up(up):
    matrix = Coordinates(rotation=levelling(up / np.linalg.norm(up))).axes
    np.testing.assert_allclose(matrix[:, 2], up, atol=1e-6)
    np.testing.assert_allclose(matrix.T @ matrix, np.eye(3), atol=1e-9)


def test_a_levelled_box_has_its_centre_in_the_scan_and_its_sides_along_the_rotation():
    frame = Coordinates("cm", rotation=TURN)
    own = frame.own_boxes(BOXES)
    np.testing.assert_allclose(own[:, :3], 100 * BOXES[:, :3] @ TURN.T)
    np.testing.assert_allclose(own[:, 3:], BOXES[:, 3:] * [100, 100, 100, 1])
    np.testing.assert_allclose(frame.standard_boxes(own), BOXES, atol=1e-12)
    np.testing.assert_allclose(frame.own_corners(own), 100 * corners(BOXES) @ TURN.T)


def test_boxes_pass_between_level_frames_of_other_headings():
    other = Coordinates(rotation=TURN @ turned_axes(0.7).T)
    passed = Coordinates(rotation=TURN).relevelled(BOXES, other)
    np.testing.assert_allclose(passed, turned_about_origin(BOXES, -0.7))


@pytest.mark.parametrize(
    ("typed", "meant"), [(" MM", "mm"), ("0.001", "mm"), ("2.5", 2.5), (1, "m")]
)
def test_units_are_a_name_or_a_length(typed, meant):
    assert parse_units(typed) == meant


@pytest.mark.parametrize(
    "rotation", [np.diag([1, 1, -1]), 2 * np.eye(3), [0.5], np.eye(3) * np.nan]
)
def test_a_mirror_or_a_stretch_is_no_rotation(rotation):
    with pytest.raises(InvalidData, match="rotation matrix"):
        Coordinates(rotation=rotation)
