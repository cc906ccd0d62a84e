import math
from pathlib import Path

import pytest
import torch

from bench.datasets.demo import Demo
from bench.geometry.boxes import points_in_boxes
from bench.geometry.walls import wall_heading

ROOM = Demo(Path(), Demo.defaults).read("val_0003")


@pytest.mark.parametrize(("yaw", "heading"), [(0, 0), (17, 17), (-44, -44), (60, -30), (185, 5)])
def test_it_finds_the_turn_of_a_furnished_room(yaw, heading):
    points = torch.tensor(ROOM.turned(math.radians(yaw)).points)
    assert math.degrees(wall_heading(points)) == pytest.approx(heading, abs=0.3)


def test_without_upright_surface_it_is_zero():
    floor = torch.rand(500, 3) * torch.tensor([1, 1, 0])
    assert (wall_heading(floor), wall_heading(floor[:0])) == (0, 0)


def test_a_turned_scene_s_boxes_hold_the_same_points():
    before, after = (
        points_in_boxes(each.points, each.labelled.boxes)[0] for each in (ROOM, ROOM.turned(0.7))
    )
    assert before.tolist() == after.tolist()
