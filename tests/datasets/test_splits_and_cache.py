import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.s3dis.dataset import S3DIS
from tests.datasets.trees import s3dis_room

ROWS = b"0 0 0 1 2 3\n1 1 1 4 5 6\n"


@pytest.fixture
def root(tmp_path):
    for area, name in (1, "a_1"), (1, "b_1"), (5, "c_1"):
        s3dis_room(tmp_path / "s3dis", area, name, {"chair_1": ROWS})
    return tmp_path / "s3dis"


def ids(root):
    return {
        split.name: [entry.id for entry in split.entries] for split in open_splits("s3dis", root)
    }


def list_split(root, name, text):
    (root / "splits").mkdir(exist_ok=True)
    (root / "splits" / f"{name}.txt").write_bytes(text.encode())


def test_a_partial_copy_says_so(root, bench):
    done = bench("data", "s3dis", "--root", root, "--json")
    assert done.json["train"]["protocol"]["official"] is False
    assert done.json["train"]["classes"]["chair"] == {"objects": 2, "median_size": [1, 1, 1]}
    assert "2 of the official 204" in done.err


def test_scenes_listed_for_validation_leave_the_training_split(root):
    list_split(root, "val", "\ufeff# mine\r\nAREA_1_b_1; \r\n\r\n")
    assert ids(root) == {"train": ["Area_1_a_1"], "val": ["Area_1_b_1"]}


def test_a_list_of_another_name_leaves_the_official_splits_whole(root):
    list_split(root, "favourites", "Area_1_b_1\nArea_5_c_1")
    assert ids(root) == {
        "train": ["Area_1_a_1", "Area_1_b_1"],
        "val": ["Area_5_c_1"],
        "favourites": ["Area_1_b_1", "Area_5_c_1"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [("Area_1_b1", "Did you mean 'Area_1_b_1'"), ("Area_1_b_1\narea_1_b_1", "lines 1 and 2")],
)
def test_a_bad_list_is_named(text, message, root, bench):
    list_split(root, "val", text)
    assert bench("data", "s3dis", "--root", root).refused("val.txt", message)


def test_the_root_comes_from_the_environment(root, monkeypatch):
    monkeypatch.setenv("BENCH_DATA", str(root.parent))
    assert ids(None) == ids(root)


def test_scenes_are_parsed_once_and_nothing_is_written_in_the_root(root, monkeypatch):
    before = sorted(root.rglob("*"))
    ids(root)
    monkeypatch.setattr(S3DIS, "read", lambda *_: pytest.fail("parsed again"))
    np.testing.assert_allclose(
        open_splits("s3dis", root)[0][0].colors * 255, [[1, 2, 3], [4, 5, 6]]
    )
    assert sorted(root.rglob("*")) == before


def test_a_changed_or_added_source_refreshes_its_entry(root):
    ids(root)
    (root / "Area_1/a_1/Annotations/chair_1.txt").write_bytes(ROWS * 2)
    (root / "Area_1/b_1/Annotations/sofa_1.txt").write_bytes(ROWS)
    training = open_splits("s3dis", root, "train")[0]
    assert [(len(scene.points), len(scene.truth)) for scene in training] == [(4, 1), (4, 2)]


def test_a_damaged_entry_is_parsed_again(root):
    [entry] = open_splits("s3dis", root, "val")[0].entries
    entry.path.write_bytes(entry.path.read_bytes()[:100])
    assert len(open_splits("s3dis", root, "val")[0][0].points) == 2


@pytest.mark.slow
def test_parsing_in_several_processes_keeps_the_order_and_names_a_bad_file(root, bench):
    for k in range(40):
        s3dis_room(root, 2, f"room_{k:02}", {"chair_1": ROWS * (k + 1)})
    file = root / "Area_2/room_30/Annotations/chair_1.txt"
    file.write_bytes(b"broken")
    assert bench("data", "s3dis", "--root", root).refused(file, "line 1")
    file.write_bytes(ROWS * 31)
    counts = [entry.point_count for entry in open_splits("s3dis", root, "train")[0].entries]
    assert counts == [2, 2, *range(2, 82, 2)]
