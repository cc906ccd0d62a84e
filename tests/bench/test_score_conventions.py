import json
from pathlib import Path

import numpy as np
import pytest

from bench.geometry.boxes import corners
from bench.geometry.coordinates import Coordinates
from bench.metrics.formats.box_files import read_boxes, write_boxes
from bench.metrics.formats.named_boxes import BoxFile, NamedBoxes

SCORE = "score", "--pred", "pred.json", "--gt", "gt.json", "--json"
FOLDER = "score", "--pred", "pred.json", "--data", "folder", "--root", ".", "--json"
HEADER = "scan,label,cx,cy,cz,dx,dy,dz,yaw"


def at_bottom(boxes):
    return boxes - boxes[:, 5:6] * [0, 0, 0.5, 0, 0, 0, 0]


MISTAKES = {
    "the bottom centre": at_bottom,
    "two opposite corners": lambda b: np.c_[
        b[:, :3] - b[:, 3:6] / 2, b[:, :3] + b[:, 3:6] / 2, b[:, 6]
    ],
    "half sizes": lambda b: b * [1, 1, 1, 0.5, 0.5, 0.5, 1],
    "dx and dy swapped": lambda b: b[:, [0, 1, 2, 4, 3, 5, 6]],
    "dy and dz swapped": lambda b: b[:, [0, 1, 2, 3, 5, 4, 6]],
    "a clockwise (negated) yaw": lambda b: b * [1, 1, 1, 1, 1, 1, -1],
    "lengths in mm": Coordinates("mm").own_boxes,
    "y up": Coordinates("m", "y").own_boxes,
    "lengths in ft and y up": Coordinates("ft", "y").own_boxes,
    "the bottom centre for the centre and a clockwise": lambda b: at_bottom(b) * ([1] * 6 + [-1]),
}
IN_THE_SCANS_FRAME = list(MISTAKES)[:6]


def rooms(noise=0.0):
    """Six rooms of six long, turned objects on the floor."""
    rng, jitter = np.random.default_rng(0), np.random.default_rng(1)
    places = [(x, y) for x in (2, 5, 8) for y in (2, 5)]
    scenes = {}
    for k in range(6):
        sizes = rng.uniform([1.5, 0.3, 0.9], [2, 0.4, 1.2], (6, 3))
        boxes = np.c_[places, sizes[:, 2] / 2, sizes, rng.uniform(0.5, 1, 6)]
        scenes[f"room{k}"] = np.abs(boxes + jitter.normal(0, noise, boxes.shape))
    return scenes


def write(name, scenes, change=lambda boxes: boxes, **head):
    content = {
        id: {"boxes": change(each).tolist(), "labels": ["bed"] * 6, "scores": [0.9] * 6}
        for id, each in scenes.items()
    }
    Path(name).write_text(json.dumps({"scenes": content, **head}))


def write_scans(units="m", up="z"):
    """The floor and the upright faces of each room's objects."""
    rng = np.random.default_rng(0)
    for id, boxes in rooms().items():
        shares = rng.random((600, 3))
        shares[:, 1] = shares[:, 1].round()
        ends = corners(boxes * [1, 1, 1, 0.98, 0.98, 0.98, 1])
        faces = [each[0] + shares @ (each[[4, 2, 1]] - each[0]) for each in ends]
        points = np.vstack([*faces, rng.random((2000, 3)) * [10, 7, 0]])
        rows = Coordinates(units, up).own_boxes(np.pad(points, ((0, 0), (0, 4))))
        np.save(f"{id}.npy", rows[:, :3])
    Path("splits").mkdir()
    Path("splits/val.txt").write_text("\n".join(rooms()))


@pytest.mark.parametrize("faulty", ["pred.json", "gt.json"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_convention_that_scores_far_better_is_named(mistake, faulty, bench):
    scenes = {"pred.json": rooms(noise=0.02), "gt.json": rooms()}
    for name, own in scenes.items():
        write(name, own)
    write(faulty, scenes[faulty], MISTAKES[mistake])
    done = bench(*SCORE)
    assert done.json["mAP50"] < 0.2
    assert f"{faulty} seems to have {mistake}" in done.err
    assert "would be about 1.00" in done.err


@pytest.mark.parametrize("noise", [0, 0.05, 0.1, 0.2, 0.5, 2])
def test_a_weak_detector_gets_no_hint(noise, bench):
    write("gt.json", rooms())
    write("pred.json", rooms(noise))
    done = bench(*SCORE)
    assert (done.status, done.err) == (0, "")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_boxes_near_the_largest_float_are_only_scored(bench):
    write("gt.json", rooms())
    write("pred.json", rooms(), lambda boxes: boxes * ([1e307] * 6 + [1]))
    assert bench(*SCORE).json["mAP25"] == 0


def test_predictions_are_questioned_against_a_dataset(bench):
    few = "--split", "test", "--set", "dataset.rooms=2"
    bench("data", "demo", *few, "--boxes", "pred.json")
    content = json.loads(Path("pred.json").read_text())
    for scene in content["scenes"].values():
        scene["boxes"] = at_bottom(np.array(scene["boxes"])).tolist()
        scene["scores"] = [1] * len(scene["boxes"])
    Path("pred.json").write_text(json.dumps(content))
    said = bench("score", "--pred", "pred.json", "--data", "demo", *few).err
    assert "pred.json seems to have the bottom centre for the centre: " in said


@pytest.mark.parametrize("mistake", IN_THE_SCANS_FRAME)
def test_a_folders_labels_are_questioned_by_points_and_predictions(mistake, bench):
    write_scans()
    write("gt.json", rooms(), MISTAKES[mistake])
    write("pred.json", rooms())
    said = bench("data", "folder", "--root", ".").err
    assert f"read as having {mistake}" in said
    if "None of the boxes" not in said:
        assert f"the ground truth in . seems to have {mistake}" in bench(*FOLDER).err


def test_a_folders_labels_in_other_units_than_its_scans_are_named(bench):
    write_scans()
    write("gt.json", rooms(), MISTAKES["lengths in mm"])
    assert bench("data", "folder", "--root", ".").refused("read as having lengths in mm")


@pytest.mark.parametrize(("units", "up"), [("m", "z"), ("mm", "z"), ("m", "y"), ("ft", "y")])
def test_predictions_are_in_the_coordinates_of_a_folders_scans(units, up, bench):
    own = Coordinates(units, up).own_boxes
    write_scans(units, up)
    write("gt.json", rooms(), own)
    command = *FOLDER, "--set", f"dataset.units={units}", "--set", f"dataset.up={up}"
    for head in {}, {"units": units}, {"up": up}:
        write("pred.json", rooms(), own, **head)
        done = bench(*command)
        assert (done.json["mAP50"], done.err) == (1, "")
    for head in {"units": "m", "up": "z"}, {}:
        write("pred.json", rooms(), **head)
        done = bench(*command)
        assert done.json["mAP50"] == 1
        assert ("is read in m with z up" in done.err) == (not head and (units, up) != ("m", "z"))


def test_each_scan_of_a_folder_keeps_its_own_up_axis(bench):
    import trimesh

    write_scans()
    trimesh.PointCloud(np.load("room0.npy")[:, [0, 2, 1]] * [1, 1, -1]).export("room0.glb")
    Path("room0.npy").unlink()
    scenes = rooms() | {"room0": MISTAKES["y up"](rooms()["room0"])}
    write("gt.json", scenes)
    write("pred.json", scenes)
    assert bench(*FOLDER).json["mAP50"] == 1


@pytest.mark.parametrize("faulty", ["pred.json", "gt.json"])
def test_degrees_in_json_are_refused_unless_stated(faulty, bench):
    write_scans()
    write("gt.json", rooms())
    write("pred.json", rooms())
    degrees = {id: each * ([1] * 6 + [180 / np.pi]) for id, each in rooms().items()}
    write(faulty, degrees)
    for command in SCORE, FOLDER:
        assert bench(*command).refused(faulty, "is not in radians", '"angles": "degrees"')
    write(faulty, degrees, angles="degrees")
    assert bench(*SCORE).json["mAP50"] == bench(*FOLDER).json["mAP50"] == 1
    write(faulty, degrees, angles="deg")
    assert bench(*SCORE).refused('"radians" or "degrees"')


def test_radians_somewhat_over_a_full_turn_are_read(bench):
    write("gt.json", rooms())
    write("pred.json", rooms(), lambda boxes: boxes + np.array([0] * 6 + [2 * np.pi]))
    assert bench(*SCORE).json["mAP50"] == 1


def test_corners_with_a_negative_coordinate_are_named(bench):
    write("gt.json", rooms())
    write("pred.json", rooms(), lambda boxes: MISTAKES["two opposite corners"](boxes) - 5)
    assert bench(*SCORE).refused("negative size", "not two corners")


@pytest.mark.parametrize("faulty", ["pred.json", "gt.json"])
def test_boxes_without_volume_are_counted(faulty, bench):
    write("gt.json", rooms())
    write("pred.json", rooms())
    write(faulty, rooms(), lambda boxes: boxes * [1, 1, 1, 1, 1, 0, 1])
    assert f"36 of the 36 boxes in {faulty} have a size of zero" in bench(*SCORE).err


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("note", ['"two\nlines"', '"a ""b""\n\nc,1,2,3,4,5,6"', '24" wide', '""'])
def test_a_quoted_field_may_span_lines(note, separator, tmp_path):
    text = f"{HEADER},size,note\n" + f'a,bed,0,0,0.5,2,1,1,0,6",{note}\n' * 2
    (tmp_path / "gt.csv").write_text(text.replace(",", separator))
    scenes = read_boxes(tmp_path / "gt.csv").scenes
    assert {id: each.names for id, each in scenes.items()} == {"a": ["bed", "bed"]}


@pytest.mark.parametrize("line", ["```", "-----", "# checked on Monday"])
def test_a_comment_or_a_rule_is_no_scene(line, tmp_path):
    (tmp_path / "gt.csv").write_text(f"{line}\n{HEADER}\na,bed,0,0,0.5,2,1,1,0\n{line}\nhall\n")
    assert list(read_boxes(tmp_path / "gt.csv").scenes) == ["a", "hall"]


@pytest.mark.parametrize("footer", ["End of report", "\nExported on 3 May.\nPage 1 of 1\n"])
def test_a_footer_is_no_scene(footer, tmp_path):
    rows = f"{HEADER}\nold hall\na,bed,0,0,0.5,2,1,1,0\nnew hall,,,,,,,,\n"
    (tmp_path / "gt.csv").write_text(rows + footer)
    assert list(read_boxes(tmp_path / "gt.csv").scenes) == ["old hall", "a", "new hall"]


@pytest.mark.parametrize("name", ["NA", "None", "null", "nan", "007", "1e3", "True"])
def test_names_in_a_table_stay_as_they_are_written(name, tmp_path):
    (tmp_path / "gt.csv").write_text(f"{HEADER}\n{name},{name},0,0,0.5,2,1,1,0\n")
    scenes = read_boxes(tmp_path / "gt.csv").scenes
    assert {id: each.names for id, each in scenes.items()} == {name: [name]}


@pytest.mark.parametrize("later", ["", '"short'])
def test_an_open_quote_swallows_no_rows(later, bench):
    row = "a,bed,0,0,0.5,2,1,1,0"
    Path("gt.csv").write_text(f'{HEADER},note\n{row},"long\n{row},\n{row},{later}\n')
    assert bench("score", "--pred", "gt.csv", "--gt", "gt.csv").refused("line 2: a quote")


@pytest.mark.parametrize("name", ["boxes.csv", "boxes.json"])
@pytest.mark.parametrize(("empty", "full"), [(0, 0), (1, 0), (300, 0), (300, 1)])
def test_our_own_files_are_read_with_any_number_of_detections(name, empty, full, tmp_path):
    none = NamedBoxes(np.zeros((0, 7)), [], np.zeros(0))
    one = NamedBoxes(np.array([[0, 0, 0, 2, 1, 1, 20.0]]), ["bed"], np.ones(1), {"yaw": np.ones(1)})
    scenes = {f"floor {k} room 2": none for k in range(empty)} | dict.fromkeys("a" * full, one)
    write_boxes(BoxFile(tmp_path / name, scenes, None, "m", "z"))
    read = read_boxes(tmp_path / name)
    assert list(read.scenes) == list(scenes)
    assert all(each.scores is not None for each in read.scenes.values())
    turns = [np.cos(box[6]) for each in read.scenes.values() for box in each.boxes]
    assert turns == pytest.approx([np.cos(20)] * full)
