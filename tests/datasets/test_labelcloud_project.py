import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.formats.labelcloud_project import check_project, write_project
from bench.errors import UserError
from bench.geometry.scene import Scene
from bench.metrics.formats.named_boxes import NamedBoxes
from tests.damage import versions

PROJECT, CLASSES = Path("project"), ["bed", "chair", "shower curtain"]
SETTINGS = PROJECT / "labels/_classes.json"
POINTS = np.array([[0, 0, 0], [4, 3, 0], [1, 1, 0.5], [2.5, 2, 0.4], [0, 3, 2.5]])
SCENE = Scene("", POINTS, np.arange(15).reshape(5, 3) / 255 * 17, origin=np.array([5e5, 4e6, 0]))
BOXES = NamedBoxes(
    np.array([[1, 1, 0.5, 0.5, 0.6, 1, 0.03], [2.5, 2, 0.4, 1.5, 0.1, 0.8, -2]]), CLASSES[1:]
)

pytestmark = pytest.mark.usefixtures("bench")


def add(*names, scene=SCENE, boxes=BOXES):
    check_project(PROJECT, names)
    write_project(PROJECT, CLASSES, ((name, scene, boxes) for name in names))


def scenes():
    return {scene.id: scene for split in open_splits("folder", PROJECT) for scene in split}


def contents():
    return {path: path.read_bytes() for path in PROJECT.rglob("*") if path.is_file()}


def test_a_project_is_a_folder_to_train_on():
    add("hall")
    add("empty", scene=replace(SCENE, colors=None), boxes=BOXES[np.zeros(2, bool)])
    hall, empty = scenes()["hall"], scenes()["empty"]
    np.testing.assert_array_equal(hall.points, SCENE.points)
    np.testing.assert_allclose(hall.colors, SCENE.colors, atol=1e-6)
    np.testing.assert_allclose(hall.truth.boxes, BOXES.boxes)
    assert (len(empty.truth), empty.colors) == (0, None)
    settings = json.loads(SETTINGS.read_text())
    assert [each["name"] for each in settings.pop("classes")] == CLASSES
    assert settings == {"type": "object_detection", "format": "centroid_abs", "default": 0}


@pytest.mark.parametrize("form", ["centroid_abs", "centroid_rel", "vertices"])
def test_an_existing_project_keeps_its_classes_and_its_format(form):
    own = [{"name": "Chair", "id": 4, "color": "#010203"}, {"name": "lamp", "id": 2}]
    SETTINGS.parent.mkdir(parents=True)
    SETTINGS.write_text(json.dumps({"classes": own, "default": 2, "format": form}))
    add("hall")
    settings = json.loads(SETTINGS.read_text())
    assert (settings["classes"][:2], settings["default"], settings["format"]) == (own, 2, form)
    assert [each["id"] for each in settings["classes"]] == [4, 2, 5, 6]
    first = json.loads((PROJECT / "labels/hall.json").read_text())["objects"][0]
    assert (first["name"], "vertices" in first) == ("Chair", form == "vertices")
    np.testing.assert_allclose(scenes()["hall"].truth.boxes, BOXES.boxes)


def test_radians_without_a_classes_file_stay_radians():
    SETTINGS.parent.mkdir(parents=True)
    SETTINGS.write_text('{"format": "centroid_rel"}')
    add("first")
    SETTINGS.unlink()
    add("second")
    np.testing.assert_allclose([s.truth.boxes for s in scenes().values()], [BOXES.boxes] * 2)


def test_any_name_stays_in_the_project_and_is_read_back():
    add("a/room.ply", "../b/room.ply", "room.las", "_classes", "büro 1.5", "C:\\x")
    assert set(scenes()) == {"a_room_ply", "b_room_ply", "room_las", "classes", "büro 1.5", "C_x"}
    assert list(Path().iterdir()) == [PROJECT]


def test_a_flat_box_keeps_a_size_that_labelcloud_does_not_replace():
    add("hall", boxes=NamedBoxes(np.array([[1, 1, 0.5, 1, 0, 1, 0]]), ["bed"]))
    assert scenes()["hall"].truth.boxes[0, 4] == 1e-3


@pytest.mark.parametrize(
    ("file", "text", "names", "phrase"),
    [
        ("notes.md", "", ["new", "HALL"], "nothing in a labelCloud project is replaced"),
        ("pointclouds/own.pcd", "", ["own"], "own.pcd exists"),
        ("notes.md", "", ["a/b", "a_b"], "would have one name"),
        ("labels.csv", "", ["new"], "another form"),
        ("labels/other.json", "[]", ["new"], "another form"),
        ("labels/_classes.json", '{"format": "kitti"}', ["new"], "another form"),
    ],
)
def test_a_refusal_changes_nothing(file, text, names, phrase):
    add("hall")
    (PROJECT / file).write_text(text)
    before = contents()
    with pytest.raises(UserError, match=phrase):
        add(*names)
    assert contents() == before


def test_labels_that_appear_during_the_work_are_not_replaced():
    add("hall")
    before = contents()
    with pytest.raises(UserError, match="exists"):
        write_project(PROJECT, CLASSES, [("hall", SCENE, BOXES[np.array([0])])])
    assert contents() == before


def test_a_file_is_no_project():
    PROJECT.touch()
    with pytest.raises(UserError, match="is a file"):
        add("hall")


def test_any_damage_to_the_classes_gives_a_message():
    add("hall")
    refusals = 0
    for k, _ in enumerate(versions(SETTINGS, 30)):
        try:
            add(f"scan{k}")
        except UserError:
            refusals += 1
    assert refusals
