from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.augmentation import Augmentation
from bench.datasets.generator.rays import Solids
from bench.datasets.generator.synthetic.catalogue import CATALOGUE
from bench.datasets.generator.synthetic.groups import GROUPS, group
from bench.datasets.generator.synthetic.plans import PLANS, lived_in_room
from bench.datasets.synthetic import Synthetic
from bench.engine.batches import Batches
from bench.geometry.boxes import instance_bounds

DATA = Synthetic(Path(), Synthetic.defaults)


@pytest.fixture(scope="module")
def rooms():
    return [DATA.read(id) for id in DATA.splits()["val"][:40]]


def test_a_room_depends_on_its_id_alone(rooms):
    assert np.array_equal(DATA.read("val_0003").points, rooms[3].points)
    assert len({len(DATA.read(ids[0]).points) for ids in DATA.splits().values()}) == 3


def test_every_class_occurs_and_boxes_bound_what_was_seen(rooms):
    assert {label for room in rooms for label in room.truth.labels} == set(range(18))
    for room in rooms:
        bounds = instance_bounds(room.points, room.truth.instances, len(room.truth))
        np.testing.assert_allclose(room.truth.boxes, bounds)


def test_training_gets_new_rooms_and_any_step_can_be_repeated():
    [split] = open_splits("synthetic", None, "train", {"dataset.rooms": 2, "dataset.repeats": 2})
    batches = Batches(split, Augmentation(enabled=False), 2, seed=0)
    sizes = [sorted(len(scene.points) for scene in batches[step]) for step in (0, 1, 2, 4, 3)]
    assert (sizes[0], sizes[2]) == (sizes[1], sizes[4])
    assert len({size for step in sizes for size in step}) == 6


def test_whatever_a_plan_names_can_be_made_with_positive_sizes():
    rng = np.random.default_rng(0)
    kinds = {kind for plan in PLANS.values() for kind in plan.contents}
    assert kinds <= {*GROUPS, *CATALOGUE}
    parts = (p for kind in sorted(kinds) * 20 for item in group(kind, rng) for p in item.parts)
    assert min(min(part.size) for part in parts) > 0


def test_items_outside_a_view_s_cone_are_ones_that_no_ray_hits():
    rng = np.random.default_rng(0)
    solids, eye, ahead = Solids.of(lived_in_room(rng).items), np.array([0, 0, 1.5]), np.eye(3)[0]
    directions = ahead + rng.uniform(-0.4, 0.4, (3000, 3)) * [0, 1, 1]
    seen = solids.in_cone(eye, ahead, 0.52)
    assert len(seen) < len(solids.bounds)
    assert np.array_equal(solids.cast(eye, directions, seen)[0], solids.cast(eye, directions)[0])
