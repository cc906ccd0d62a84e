from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.visual.color import linear_to_srgb

from bench.errors import UserError
from bench.files import outputs
from bench.geometry.boxes import corners
from bench.reports.box_geometry import WRITERS, write_geometry
from bench.reports.pages import PALETTE

CLASSES = ["bed", "chair"]
BOX = corners(np.array([[0, 0, 0, 2, 1, 0.5, 0]]))
TURN = Rotation.from_euler("xyz", [0.3, -1, 2]).as_matrix()
EACH = pytest.mark.parametrize("suffix", WRITERS)

pytestmark = pytest.mark.usefixtures("bench")


def written(suffix, boxes, names=("chair",), classes=CLASSES):
    write_geometry(path := Path(f"boxes{suffix}"), boxes, names, classes)
    return trimesh.load_scene(path, process=False, split_objects=True)


@EACH
@pytest.mark.parametrize(("unit", "place"), [(1, [512345.678, 5412345.678, 312.5]), (1000, 0)])
def test_a_frame_follows_the_edges_of_its_box_to_a_millimetre(suffix, unit, place):
    mesh = written(suffix, BOX @ TURN * unit + place).to_mesh()
    own = (mesh.vertices - place) / unit @ TURN.T
    beyond = np.abs(own) - [1, 0.5, 0.25]
    np.testing.assert_allclose(np.abs(beyond), 0.0137, atol=2e-4)
    assert len(np.unique(np.sign(own), axis=0)) == 8
    # Twelve closed bars that face outwards, and no sides.
    volume = trimesh.Trimesh(own, mesh.faces, process=False).volume
    assert volume == pytest.approx(0.0275**2 * (4 * 3.5 + 12 * 0.0275), rel=0.01)


@EACH
def test_flat_and_mirrored_boxes_have_solid_bars(suffix):
    for box in BOX * [1, 0, 1], BOX * [1, 1, -1]:
        assert written(suffix, box).to_mesh().volume > 0.005


@EACH
def test_a_frame_has_the_colour_of_its_class(suffix):
    [mesh] = written(suffix, BOX).geometry.values()
    if suffix == ".glb":
        color = 255 * linear_to_srgb(mesh.visual.material.baseColorFactor[:3] / 255)
    else:
        color = mesh.visual.vertex_colors[0, :3]
    np.testing.assert_allclose(color, list(bytes.fromhex(PALETTE[1][1:])), atol=2)


def test_each_box_is_an_object_whose_name_is_only_text():
    names = ["büro chair", "büro chair", "x\nv 9 9 9 # \\"]
    expected = ["büro_chair_1", "büro_chair_2", "x_v_9_9_9__1"]
    assert sorted(written(".glb", BOX[[0, 0, 0]], names, names).graph.nodes_geometry) == expected
    assert written(".obj", BOX[[0, 0, 0]], names, names).bounds.max() < 2
    lines = Path("boxes.obj").read_text(encoding="utf-8").splitlines()
    assert [line[2:] for line in lines if line[0] == "o"] == expected


@EACH
def test_no_boxes_make_a_file_that_opens(suffix):
    assert all(each.is_empty for each in written(suffix, BOX[:0], []).geometry.values())


@EACH
def test_only_an_unedited_output_is_replaced(suffix):
    def detect(boxes):
        with outputs.output(path, "detections") as draft:
            write_geometry(draft, boxes, ["bed"] * len(boxes), CLASSES)

    path = Path(f"boxes{suffix.upper()}")
    for boxes in BOX[:0], BOX, 2 * BOX:
        detect(boxes)
    assert trimesh.load_scene(path).extents[0] == pytest.approx(4, abs=0.1)
    path.write_bytes(edited := path.read_bytes() + b"\n")
    with pytest.raises(UserError, match="not an unedited file"):
        detect(BOX)
    assert path.read_bytes() == edited
