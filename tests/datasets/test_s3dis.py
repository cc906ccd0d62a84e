import numpy as np
import pytest

from bench.data import open_splits
from tests.datasets.trees import s3dis_room

CHAIR = b"0 0 0 1 2 3\n1 1 1 185 187 182\n"


def only_scene(root):
    [split] = open_splits("s3dis", root)
    [scene] = split
    return scene


def test_control_bytes_are_repaired_or_dropped_and_reported(tmp_path, bench):
    damaged = b"0 0 0 1 2 3\n1 1 1 185\x00187 182\n0.5 0.\x160 0.5 9 9 9\n"
    file = s3dis_room(tmp_path, 5, "office_1", {"chair_1": damaged}) / "chair_1.txt"
    scene = only_scene(tmp_path)
    assert (scene.colors * 255).round().tolist() == [[1, 2, 3], [185, 187, 182]]
    assert scene.truth.boxes.tolist() == [[0.5, 0.5, 0.5, 1, 1, 1, 0]]
    assert file.read_bytes() == damaged
    from_the_cache = bench("data", "s3dis", "--root", tmp_path).err
    assert f"{file}, line 2: read a control byte as a space" in from_the_cache
    assert f"{file}, line 3: dropped" in from_the_cache


@pytest.mark.parametrize(
    ("folder", "angles", "release"),
    [
        ("mine", True, "v1.2"),
        ("mine", False, "v1.2_aligned"),
        ("Stanford3dDataset_v1.2", True, "v1.2"),
        ("Stanford3dDataset_v1.2_Aligned_Version", False, "v1.2_aligned"),
    ],
)
def test_both_releases_load_despite_stray_files(folder, angles, release, tmp_path):
    tree = tmp_path / folder
    annotations = s3dis_room(tree, 6, "copyRoom_1", {"chair_1": CHAIR, "chair_1 (1)": CHAIR})
    for stray in "../../.DS_Store", "../copy_Room_1.txt", "._chair_1.txt":
        (annotations / stray).write_bytes(b"\xff\x00")
    if angles:
        (tree / "Area_6/Area_6_alignmentAngle.txt").write_text("## a\n## b\ncopyRoom_1 90\n")
    [split] = open_splits("s3dis", tree if folder == "mine" else tmp_path)
    assert (split.name, split.protocol()["release"]) == ("train", release)
    assert (split[0].id, len(split[0].truth)) == ("Area_6_copyRoom_1", 1)
    assert "chair_1 (1).txt is left out" in split[0].notes[0]


def test_rooms_start_at_the_origin_and_only_the_seven_classes_have_boxes(tmp_path):
    def rows(*points):
        return np.c_[points, np.zeros((len(points), 3))]

    objects = {
        "Board_1": rows([1e6 + 1, 21, 1], [1e6 + 1.01, 23, 2]),
        "sofa_1": b"",
        "stairs_1": rows([1e6, 20, -1]),
    }
    s3dis_room(tmp_path, 1, "hall_1", objects)
    scene = only_scene(tmp_path)
    truth = scene.truth
    assert scene.notes[0].endswith("sofa_1.txt is left out: it has no points.")
    np.testing.assert_allclose(truth.boxes, [[1.005, 2, 2.5, 0.01, 2, 1, 0]], atol=1e-9)
    assert (truth.labels.tolist(), truth.instances.tolist()) == ([6], [0, 0, -1])


@pytest.mark.parametrize(
    "text",
    [
        CHAIR.replace(b"\n", b"\r\n"),
        CHAIR.replace(b"\n", b" \n\n"),
        CHAIR.replace(b" ", b"\t"),
        CHAIR.replace(b"185", b"185.000000").strip(),
        b"\xef\xbb\xbf" + CHAIR,
        CHAIR + b"nan 0 0 0 0 0\n",
    ],
)
def test_other_ways_of_writing_rows_give_the_same_scene(text, tmp_path):
    s3dis_room(tmp_path, 1, "office_1", {"chair_1": text})
    scene = only_scene(tmp_path)
    assert np.c_[scene.points, scene.colors * 255].round().tolist() == [
        [0, 0, 0, 1, 2, 3],
        [1, 1, 1, 185, 187, 182],
    ]


@pytest.mark.parametrize("last", [b"2 2 2 9", b"2,5 2 2 9 9 9", b"2 2 2 9 9 900"])
def test_a_bad_row_is_named_with_its_line(last, tmp_path, bench):
    s3dis_room(tmp_path, 1, "office_1", {"chair_1": CHAIR + last})
    assert bench("data", "s3dis", "--root", tmp_path).refused("chair_1.txt, ", " 3: ")


def test_the_real_room_has_33_objects(real_data):
    scene = only_scene(real_data / "s3dis_raw")
    assert np.bincount(scene.truth.labels).tolist() == [2, 2, 9, 8, 1, 10, 1]
    assert scene.points.min(0).tolist() == [0, 0, 0]


def test_without_the_data_the_makers_form_is_named(bench):
    form = (
        "https://docs.google.com/forms/d/e/1FAIpQLScDimvNMCGhy_rmBA2gHfDu3naktRm6A8BPwAWWDv-Uhm6Shw"
    )
    assert bench("data", "s3dis").refused(f"{form}/viewform ")
