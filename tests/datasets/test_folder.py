import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.folder import Folder, FolderSettings
from bench.geometry.boxes import points_in_boxes
from tests.damage import assert_survives

POINTS = np.array([[0, 0, 0], [4, 3, 0], [1, 1, 0.5], [2.5, 2, 0.4], [0, 3, 2.5]])
CSV = (
    "scan,label,cx,cy,cz,dx,dy,dz,yaw\n"
    "büro,chaise pliée,1,1,0.5,0.5,0.6,1,0\n"
    "büro,desk,2.5,2,0.4,1.5,0.75,0.8,0.5\n"
    "hall,desk,2.5,2,0.4,1.5,0.75,0.8,-0.25\n"
)
EXPECTED = {
    "büro": [
        ["chaise pliée", 1, 1, 0.5, 0.5, 0.6, 1, 0],
        ["desk", 2.5, 2, 0.4, 1.5, 0.75, 0.8, 0.5],
    ],
    "hall": [["desk", 2.5, 2, 0.4, 1.5, 0.75, 0.8, -0.25]],
}
DATA = "data", "folder", "--root", "."


@pytest.fixture(autouse=True)
def scans(bench):
    Path("scans").mkdir()
    for name in EXPECTED:
        np.savetxt(f"scans/{name}.xyz", POINTS)


def labelled(**settings):
    splits = open_splits("folder", ".", settings={f"dataset.{k}": v for k, v in settings.items()})
    return {
        id: [
            [split.dataset.classes[k].lower(), *box]
            for k, box in zip(truth.labels, truth.boxes.round(4).tolist(), strict=True)
        ]
        for split in splits
        for id, truth in split.truths().items()
    }


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n\r\n"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ";").replace(".", ",") + ";;;;;;;;\n",
        CSV.replace(",", ", "),
        CSV.partition("\n")[2],
        "Survey of 3 May,,,,,,,,\n\n" + CSV,
        CSV.replace("scan,label,cx,cy,cz,dx,dy,dz", "File,Class,X,Y,Z,Length,Width,Height"),
        CSV.replace("hall,desk", "scans/HALL.xyz,Desk "),
        CSV.replace(",0\n", ",\n"),
        CSV.replace("cx", "cx (m)").replace("yaw", "yaw [rad]"),
        CSV.replace("yaw", "yaw (°)").replace(",0.5\n", ",28.6479\n").replace("-0.25", "-14.3239"),
        CSV.replace("yaw", "Yaw (deg)")
        .replace(",0.5\n", ",28.6479\n")
        .replace("-0.25", "-14.3239"),
        unicodedata.normalize("NFD", CSV.replace("chaise pliée", "X")).replace("X", "chaise pliée"),
        "".join(f'{k},{line},"a note, with a comma"\n' for k, line in enumerate(CSV.splitlines())),
    ],
)
def test_a_table_as_people_save_it(text):
    Path("labels.csv").write_bytes(text.encode())
    assert labelled() == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV + "hall,desk,1,1,1", "line 5: it has 5 columns"),
        (CSV + "hall,desk,1,1,1,1,one,1,0", "line 5: 'one' is not a number"),
        (CSV + "hall,,1,1,1,1,1,1,0", "line 5: its label is empty"),
        (CSV + "hall,desk,1,1,1,1,-1,1,0", "line 5: a size is negative"),
        (CSV + "hall,desk,1,1,1,1,1,1,90", "name the column yaw_degrees"),
        (CSV.replace("yaw", "rotation"), "unclear or repeated column 'rotation'"),
        (CSV.replace("yaw", "rz"), "unclear or repeated column 'rz'"),
        ('hall,desk,"1,200",850,450,550,"2,000",900', "thousands separator"),
        (CSV.replace("dz", "depth"), "no column 'dz'"),
        (CSV.replace("hall", "hal"), "Did you mean 'hall'"),
        (CSV.replace("hall,desk,2.5", "hall,desk,2500"), "scan's own coordinates and units"),
        ("", "no header"),
    ],
)
def test_a_bad_or_ambiguous_table_names_the_cause(text, message, bench):
    Path("labels.csv").write_text(text)
    assert bench(*DATA).refused(message)


@pytest.mark.parametrize("name", ["gt.json", "gt.csv"])
def test_exported_boxes_are_labels_again(name, bench):
    Path("labels.csv").write_text(CSV.replace("desk", "=1+1"))
    before = labelled()
    bench(*DATA, "--boxes", name)
    assert ",=1+1" not in Path(name).read_text()
    assert bench(*DATA).refused("Keep one kind")
    Path("labels.csv").unlink()
    assert labelled() == before


def write_labelcloud(scale, tilt=0):
    Path("labels").mkdir()
    for id, rows in EXPECTED.items():
        objects = [
            {
                "name": name,
                "centroid": dict(zip("xyz", box[:3], strict=True)),
                "dimensions": dict(zip(("length", "width", "height"), box[3:6], strict=True)),
                "rotations": {"x": tilt, "y": 0, "z": box[6] % (2 * np.pi) * scale},
            }
            for name, *box in rows
        ]
        Path(f"labels/{id}.json").write_text(json.dumps({"objects": objects}))


@pytest.mark.parametrize(
    ("form", "scale"), [(None, 180 / np.pi), ("centroid_abs", 180 / np.pi), ("centroid_rel", 1)]
)
def test_labelclouds_angles_follow_its_format(form, scale):
    write_labelcloud(scale)
    if form:
        Path("labels/_classes.json").write_text(json.dumps({"format": form}))
    assert labelled() == EXPECTED


def test_labelclouds_tilted_boxes_are_refused(bench):
    write_labelcloud(1, tilt=20)
    assert bench(*DATA).refused("object 1 is tilted")


def test_millimetres_with_y_up_become_metres_with_z_up(bench):
    rows = [
        f"{id},{name},{x * 1e3},{z * 1e3},{-y * 1e3},{a * 1e3},{c * 1e3},{b * 1e3},{yaw}"
        for id, own in EXPECTED.items()
        for name, x, y, z, a, b, c, yaw in own
    ]
    Path("labels.csv").write_text("\n".join(rows))
    for name in EXPECTED:
        np.savetxt(f"scans/{name}.xyz", POINTS[:, [0, 2, 1]] * [1e3, 1e3, -1e3])
    assert bench(*DATA).refused("--set dataset.units=mm")
    assert labelled(units="mm", up="y") == EXPECTED


def test_the_split_is_stable_and_announced_and_nothing_is_left_out_silently(bench):
    def split(count):
        for k in range(count):
            np.savetxt(f"scans/room{k}.xyz", POINTS)
        Path("labels.csv").write_text(CSV + "".join(f"room{k},,,,,,,,\n" for k in range(count)))
        return {
            each.name: {entry.id for entry in each.entries} for each in open_splits("folder", ".")
        }

    assert [len(ids) for ids in split(0).values()] == [1, 1]
    few, more = split(12), split(15)
    assert few["val"] <= more["val"]
    assert few["train"] <= more["train"]
    assert 1 < len(more["val"]) < 7
    Path("README.txt").write_text("Our survey.")
    said = bench(*DATA).err
    assert said.count("has no splits/val.txt") == 1
    assert "without labels are left out: README.txt" in said

    Path("splits").mkdir()
    Path("splits/val.txt").write_text("Hall.xyz")
    listed = split(15)
    assert (listed["val"], len(listed["train"])) == ({"hall"}, 16)
    assert "splits/val.txt" not in bench(*DATA).err
    Path("splits/test.txt").write_text("room1")
    assert "room1" not in split(15)["train"]
    Path("splits/train.txt").write_text("room2")
    assert "14 scenes are in no list" in bench(*DATA).err


def test_changed_labels_refresh_the_cache():
    Path("labels.csv").write_text(CSV)
    labelled()
    Path("labels.csv").write_text(CSV.replace("-0.25", "-0.125"))
    assert labelled()["hall"][0][-1] == -0.125


def test_the_real_labelcloud_box_holds_its_cart(real_data):
    [[scene]] = open_splits("folder", real_data / "scans")
    box = scene.truth.boxes
    assert box[0, 6] == pytest.approx(np.radians(236 - 360))
    raised = scene.points[scene.points[:, 2] > 0.05]
    held, mirrored = points_in_boxes(raised, np.vstack([box, box * [1, 1, 1, 1, 1, 1, -1]]))[1]
    assert held > mirrored > 100


def test_any_damage_to_labelclouds_files_gives_one_message(bench):
    write_labelcloud(1)
    assert_survives(bench, min(Path("labels").iterdir()), DATA, 30)


def default_split(names):
    for name in names:
        np.savetxt(f"scans/{name}.xyz", POINTS)
    Path("labels.csv").write_text("".join(f"{name},desk,1,1,0.5,1,1,1\n" for name in names))
    return Folder(Path(), FolderSettings()).splits()


def test_the_scans_of_a_room_stay_on_one_side_as_others_are_added():
    held_out = {}
    for rooms, scans in (2, 3), (20, 1), (20, 3), (40, 3):
        split = default_split([f"scene{k:04}_{n:02}" for k in range(rooms) for n in range(scans)])
        train, val = ({int(id[5:9]) for id in split[name]} for name in ("train", "val"))
        assert (bool(train and val), train & val) == (True, set())
        held_out[rooms, scans] = val & set(range(20))
    assert held_out[20, 1] == held_out[20, 3] == held_out[40, 3]


def test_other_names_are_split_one_by_one():
    assert default_split([f"office_{k:02}" for k in range(20)])["val"] == ["office_00", "office_12"]


def test_scans_of_one_room_leave_none_for_validation(bench):
    assert default_split(["scene0001_00", "scene0001_01"])["val"] == []
    assert "are of one room" in bench(*DATA).err
