import numpy as np
import pytest

from bench.geometry.storeys import levels, room_height, storey_floors, storeys_of
from tests.rooms import about_x, cuboid, dining_room, dining_set

ROOM = dining_room()


def found(*parts):
    """Each level's floor, and the first percentile of its heights, as a method would take it."""
    points = np.vstack(parts).astype(np.float32)
    own = [(each.floor, np.percentile(points[each.rows, 2], 1)) for each in levels(points)]
    return np.array(own, float)


@pytest.mark.parametrize(
    "under",
    [
        cuboid((7, -2, -3), (14, 8, -3), 300),
        cuboid((6.1, 0, -0.6), (9, 3, -0.6)),
        cuboid((2, 2, -0.5), (4, 4, -0.5)),
        cuboid((0, 0, -0.12), (6, 5, -0.12)),
        ROOM[ROOM[:, 2] > 0.1][::20] * [1, 1, -1],
    ],
    ids=["street", "landing", "pit", "underside", "reflection"],
)
def test_what_lies_under_the_floor_is_left_out(under):
    np.testing.assert_allclose(found(ROOM, under), [[0, 0]], atol=0.03)


@pytest.mark.parametrize("tilt", [0, 4])
def test_a_clean_room_keeps_every_point(tilt):
    [level] = levels((ROOM @ about_x(tilt).T).astype(np.float32))
    assert len(level.rows) == len(ROOM)


@pytest.mark.parametrize("rise", [2.8, 3.3])
def test_storeys_begin_at_their_floors_and_not_at_the_ceilings_below(rise):
    floors = np.arange(3) * rise
    storeys = found(*(ROOM + np.array([0, 0, each]) for each in floors))
    np.testing.assert_allclose(storeys, np.column_stack([floors, floors]), atol=0.03)


def test_a_furnished_part_some_steps_down_has_its_own_floor_in_the_same_storey():
    lower = np.vstack([cuboid((0, 0, 0), (4, 4, 0)), dining_set()]) + np.array([6.3, 0, -0.5])
    own = found(ROOM, lower)
    np.testing.assert_allclose(own, [[-0.5, -0.5], [0, 0]], atol=0.03)
    assert len(storey_floors(own[:, 0].tolist())) == 1


def test_a_bed_a_wardrobe_and_shelves_in_a_tall_room_are_no_floors():
    shelves = [cuboid((0.1, 3, z), (5, 4, z)) for z in (2.2, 4)]
    furniture = cuboid((0, 0, 0), (2, 2, 0.5)), cuboid((4, 0, 0), (6, 0.7, 2.2))
    hall = cuboid((0, 0, 0), (6, 5, 6))
    np.testing.assert_allclose(found(hall, *furniture, *shelves), [[0, 0]], atol=0.03)


@pytest.mark.parametrize("points", [cuboid((0, 0, 0), (4, 0, 2)), np.eye(3), np.zeros((0, 3))])
def test_without_a_floor_everything_is_kept(points):
    [level] = levels(points.astype(np.float32))
    assert (level.floor, len(level.rows)) == (None, len(points))


def test_an_object_is_on_the_storey_whose_floor_is_under_it():
    assert storeys_of(np.array([-0.4, 0.4, 2.5, 3.0, 3.4]), [0, 3]).tolist() == [1, 1, 1, 2, 2]
    points = np.vstack([ROOM, ROOM + np.array([0, 0, 3])])
    assert room_height(points, [0, 3]) == pytest.approx(2.6, abs=0.03)


@pytest.mark.parametrize("step", [-0.7, 0.7])
def test_an_upper_storey_may_have_two_levels(step):
    wing = ROOM[ROOM[:, 0] < 4] + np.array([6.3, 0, 0])
    own = found(ROOM, wing, ROOM + np.array([0, 0, 3.6]), wing + np.array([0, 0, 3.6 + step]))
    assert sorted(own[:, 1]) == pytest.approx(sorted([0, 3.6, 3.6 + step]), abs=0.03)


def test_a_furnished_gallery_in_a_hall_is_a_storey():
    gallery = np.vstack([cuboid((0, 0, 0), (4.5, 4.5, 0)), dining_set()]) + np.array([0, 0, 3])
    own = found(cuboid((0, 0, 0), (16, 12, 7), 300), gallery)
    np.testing.assert_allclose(own, [[0, 0], [3, 3]], atol=0.05)
