from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from bench.datasets.demo import Demo
from bench.datasets.generator.parts import Item, Shape, slab
from bench.datasets.generator.rays import Solids
from bench.geometry.boxes import instance_bounds
from bench.geometry.iou import box_iou

DEMO = Demo(Path(), Demo.defaults)


@pytest.fixture(scope="module")
def rooms():
    return [DEMO.read(id) for id in DEMO.splits()["train"][:60]]


def test_a_room_depends_on_its_id_alone(rooms):
    assert np.array_equal(DEMO.read("train_0003").points, rooms[3].points)
    sizes = {len(DEMO.read(ids[0]).points) for ids in DEMO.splits().values()}
    assert len(sizes) == 3


def test_boxes_are_the_bounds_of_what_was_seen(rooms):
    for room in rooms[:5]:
        truth = room.truth
        np.testing.assert_allclose(
            truth.boxes, instance_bounds(room.points, truth.instances, len(truth))
        )


def test_rooms_are_crowded_and_have_chairs_under_tables(rooms):
    def has_tucked_chair(truth):
        chairs, tables = (
            truth.boxes[truth.labels == Demo.classes.index(n)] for n in ("chair", "table")
        )
        return (box_iou(chairs, tables) > 0.03).any()

    assert np.mean([has_tucked_chair(room.truth) for room in rooms]) > 0.5
    assert np.mean([len(room.truth) > 15 for room in rooms]) > 0.15


def test_neither_colour_nor_size_gives_the_class_away(rooms):
    objects = [(room, k) for room in rooms for k in range(len(room.truth))]
    labels = [room.truth.labels[k] for room, k in objects]
    colors = [room.colors[room.truth.instances == k].mean(0) for room, k in objects]
    sizes = [[*sorted(room.truth.boxes[k, 3:5]), room.truth.boxes[k, 5]] for room, k in objects]
    forest = RandomForestClassifier(30, min_samples_leaf=3, class_weight="balanced", random_state=0)
    assert np.bincount(labels).min() >= 30
    assert cross_val_score(forest, colors, labels, scoring="balanced_accuracy").mean() < 0.25
    assert cross_val_score(forest, sizes, labels, scoring="balanced_accuracy").mean() < 0.65


@pytest.mark.parametrize(
    ("shape", "distance"),
    [(Shape.BLOCK, 4), (Shape.CYLINDER, 5 - 0.75**0.5), (Shape.BALL, 5 - 0.5**0.5)],
)
def test_rays_stop_at_the_nearest_surface(shape, distance):
    item = Item("thing", [slab(2, 2, -1, 1, shape=shape)], np.zeros((3, 3)))
    solids = Solids.of([item.at([9, 0, 0], 0), item.at([5, 0, 0], 0)])
    ranges, parts = solids.cast(
        np.array([0, 0.5, 0.5]), np.array([[1, 1e-9, 1e-9], [-1, 0.1, 0.1]])
    )
    assert ranges.tolist() == [pytest.approx(distance), np.inf]
    assert parts[0] == 1
