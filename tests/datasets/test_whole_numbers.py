from pathlib import Path

import numpy as np
import pytest

from bench.datasets.formats.by_suffix import read_raw
from bench.errors import UserError

pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.usefixtures("bench")]

NOT_WHOLE = pytest.mark.parametrize("value", ["1e30", "-1e30", "inf", "nan", "0.5"])


def write_ply(red=1, label=1, corner=2):
    kinds = dict.fromkeys("xyz", "float") | dict.fromkeys(("red", "green", "blue", "id"), "int")
    lines = ["ply", "format ascii 1.0", "element vertex 3"]
    lines += [f"property {kind} {name}" for name, kind in kinds.items()]
    lines += ["element face 1", "property list uchar int vertex_indices", "end_header"]
    lines += ["0 0 0 1 1 1 1", f"1 0 0 {red} 1 1 {label}", "0 1 0 1 1 1 1", f"3 0 1 {corner}"]
    Path("a.ply").write_text("\n".join(lines) + "\n")
    return Path("a.ply")


@NOT_WHOLE
def test_a_plys_integers_are_checked_where_they_are_used(value):
    with pytest.raises(UserError, match=r"the red of vertex 2 is .* whole number"):
        read_raw(write_ply(red=value))
    with pytest.raises(UserError, match=r"a corner of triangle 1 is .* whole number"):
        read_raw(write_ply(corner=value))
    assert read_raw(write_ply(label=value)).points[1].tolist() == [1, 0, 0]


def test_a_huge_index_in_an_obj_is_named():
    Path("a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 1e30\n")
    with pytest.raises(UserError, match="each `f` line whole numbers"):
        read_raw(Path("a.obj"))


def test_a_huge_colour_in_a_text_scan_is_named():
    Path("a.xyz").write_text("x y z r g b\n0 0 0 1 2 3\n1 1 1 1e30 2 3\n")
    with pytest.raises(UserError, match=r"the colour of point 2 is 1e\+30"):
        read_raw(Path("a.xyz"))


@NOT_WHOLE
@pytest.mark.parametrize("name", ["gt/a.txt", "pred/masks/0.txt"])
def test_a_mask_file_holds_whole_numbers(name, value, bench):
    files = {
        "gt/a.txt": "5001\n5001\n",
        "pred/a.txt": "masks/0.txt 5 1",
        "pred/masks/0.txt": "1\n1\n",
    }
    for path, text in (files | {name: f"1\n{value}\n"}).items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    assert bench("score", "--masks", "--pred", "pred", "--gt", "gt").refused(name, "value 2 is")


@NOT_WHOLE
def test_label_arrays_hold_whole_numbers(value, bench):
    ids, room = [1, float(value)], Path("Area_5/office_1")
    room.mkdir(parents=True)
    arrays = {"coord": np.eye(2, 3), "color": np.eye(2, 3), "segment": [8, 8], "instance": ids}
    for kind, array in arrays.items():
        np.save(room / f"{kind}.npy", array)
    assert bench("data", "s3dis", "--root", ".").refused("instance.npy", "value 2 is")
    arrays = {"vert": np.eye(2, 6), "bbox": np.zeros((0, 7)), "sem_label": [5, 5], "ins_label": ids}
    for kind, array in arrays.items():
        np.save(f"scene0011_00_{kind}.npy", array)
    assert bench("data", "scannet", "--root", ".").refused("ins_label.npy", "value 2 is")
