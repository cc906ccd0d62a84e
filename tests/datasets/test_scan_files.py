import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from bench.datasets.demo import Demo
from bench.datasets.formats.by_suffix import read_raw
from bench.errors import UserError
from tests.datasets.scan_files import (
    POINTS,
    RGB,
    ROWS,
    STATED,
    SURVEY,
    WRITERS,
    pcd,
    ply,
    read_scan,
)


@pytest.fixture(params=WRITERS)
def name(request):
    return request.param


def assert_is_the_scan(scene, offset=0, colored=True):
    np.testing.assert_allclose(scene.points + scene.origin, POINTS + offset, rtol=0, atol=1e-4)
    if colored:
        np.testing.assert_allclose(scene.colors, RGB / 255, atol=1e-6)
    else:
        assert scene.colors is None


@pytest.mark.parametrize("offset", [0, SURVEY], ids=["local", "survey"])
def test_every_format_gives_the_same_points_and_colours(name, offset, tmp_path):
    WRITERS[name](tmp_path / name, POINTS + offset)
    assert_is_the_scan(read_scan(tmp_path / name, STATED), offset)


@pytest.mark.parametrize("cut", [0, 5, -30])
def test_a_truncated_file_is_named(name, cut, tmp_path):
    WRITERS[name](path := tmp_path / name)
    # OBJ states no count and may lack colour, so only a cut within x, y and z can show.
    path.write_bytes(path.read_bytes()[: -45 if (name, cut) == ("a.obj", -30) else cut])
    with pytest.raises(UserError, match=name):
        read_scan(path, STATED)


@pytest.mark.parametrize("name", ["dark.ply", "dark.xyz"])
def test_a_dark_cloud_stays_dark(name, tmp_path):
    ply(tmp_path / "dark.ply", colors=RGB.clip(0, 1))
    np.savetxt(tmp_path / "dark.xyz", np.c_[POINTS, RGB.clip(0, 1)], "%.3f %.3f %.3f %d %d %d")
    assert read_scan(tmp_path / name, STATED).colors.max() == pytest.approx(1 / 255)


def columns(template):
    return "".join(template.format(*line.split()) + "\n" for line in ROWS.splitlines())


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".txt", "\ufeff" + ROWS.replace("\n", "\r\n")),
        (".txt", ROWS.replace("\n", "\r")),
        (".txt", ROWS.replace(" ", "\t").replace("\n", "\n\n")),
        (".txt", ROWS.replace(" ", "   ").replace(".", ",").strip()),
        (".txt", "Büro 12, floor 3\n# exported 2024\n\n" + ROWS),
        (".txt", "//X,Y,Z,Rf,Gf,Bf\n4\n" + ROWS.replace(" ", ",")),
        (
            ".CSV",
            "X [m];Y [m];Z [m];Red;Green;Blue;;\n"
            + columns("{};{};{};{};{};{};;").replace(".", ",")
            + ";;;;;;;\n",
        ),
        (".csv", "id,b,g,r,z,y,x,kind\n" + columns("P1,{5},{4},{3},{2},{1},{0},desk")),
        (
            ".csv",
            '"x","y","z","r","g","b"\n'
            + columns('"{}","{}","{}","{}","{}","{}"').replace(".", ","),
        ),
        (".csv", ",x,y,z,r,g,b\n" + columns("9, {}, {}, {}, {}, {}, {}")),
        (".csv", "0,1,2,3,4,5\n" + ROWS.replace(" ", ",")),
        (".csv", ",0,1,2,3,4,5\n" + columns("7,{},{},{},{},{},{}")),
        (".asc", "//X Y Z R G B Scalar field\n" + columns("{} {} {} {} {} {} 3")),
        (".txt", "Point East North Elev R G B\n" + columns("12 {} {} {} {} {} {}")),
        (".pts", "2\n" + columns("{} {} {} 200 {} {} {}").replace("\n3.5", "\n2\n3.5")),
        (".xyz", columns("{} {} {} 0.37 {} {} {}")),
        (".xyz", columns("{} {} {} {} {} {} 0.6 0 -0.8")),
        (".xyz", columns("{} {} {} 0.6 0 -0.8 {} {} {}")),
    ],
)
def test_text_as_people_save_it(suffix, text, tmp_path):
    (path := tmp_path / f"scan{suffix}").write_bytes(text.encode())
    assert_is_the_scan(read_scan(path, STATED))


@pytest.mark.parametrize("template", ["{} {} {}", "{} {} {} 0.5", "{} {} {} 0.6 0 0.8"])
def test_intensity_or_normals_are_no_colour(template, tmp_path):
    (path := tmp_path / "scan.xyz").write_text(columns(template))
    assert_is_the_scan(read_scan(path, STATED), colored=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "1 2 3 4", "line 5: it has 4 columns, not 6"),
        (ROWS + "1 2 x 4 5 6", "line 5: 'x' is not a number"),
        (ROWS + "1,234 2 3 4 5 6", "line 5.*decimal mark"),
        ("1 2 oops 4 5 6\n" + ROWS, "line 1"),
        ("5\n" + ROWS, "announces 5 points but has 4"),
        (columns("{} {} {} 9 {} {} {}"), "columns 4–6 or 5–7"),
        ("n,a,b,c\n" + columns("1,{},{},{}"), "must name the columns"),
        (ROWS + "#DIV/0! 2 3 4 5 6", "line 5: '#DIV/0!' is not a number"),
        ("66;3.253;3.651\n850;1.200;2.000\n", "thousands separator"),
        ("".join(f"{k} 0.5 {k / 7} 1.5\n" for k in range(30)), "looks like a counter"),
        ("1 2\n3 4\n", "needs x, y and z"),
        ("Notes on the survey.\n", "no rows"),
        ("nan nan nan\n", "no points that are finite"),
    ],
)
def test_damaged_or_ambiguous_text_names_the_cause(text, message, tmp_path):
    (path := tmp_path / "scan.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        read_scan(path, STATED)


def test_an_intensity_and_return_numbers_are_no_colour(tmp_path):
    rows = np.c_[np.tile(POINTS, (6, 1)), np.arange(24) * 40, np.ones((24, 2))]
    np.savetxt(path := tmp_path / "scan.txt", rows, "%g")
    assert read_scan(path, STATED).colors is None


def test_survey_coordinates_survive_as_text_but_are_refused_as_float32(tmp_path):
    ply(path := tmp_path / "scan.ply", POINTS + SURVEY, form="ascii")
    path.write_text(path.read_text().replace("double", "float").replace("\n", "\r\n"))
    assert_is_the_scan(read_scan(path, STATED), SURVEY)
    pcd(path := tmp_path / "scan.pcd", POINTS + SURVEY)
    path.write_text(path.read_text().replace("8 8 8", "4 4 4"))
    assert_is_the_scan(read_scan(path, STATED), SURVEY)
    np.save(path := tmp_path / "scan.npy", np.float32(POINTS + SURVEY))
    with pytest.raises(UserError, match=r"rounds them to 0\.5 m"):
        read_scan(path, STATED)


def test_a_bad_line_of_a_ply_is_named(tmp_path):
    ply(path := tmp_path / "scan.ply", form="ascii")
    path.write_text(path.read_text().replace(" 20 30", ""))
    with pytest.raises(UserError, match="line 13: expected 7 numbers"):
        read_scan(path, STATED)


@pytest.mark.parametrize("form", ["little", "big"])
def test_binary_ply_with_mixed_polygons_and_other_elements(form, tmp_path):
    ply(path := tmp_path / "scan.ply", form=f"binary_{form}_endian")
    more = (
        "element none 0\nelement face 2\nproperty uchar flag\nproperty list uchar int "
        "vertex_indices\nproperty list uchar float texcoord\n"
        "element camera 1\nproperty float focal\nend_header"
    )
    index = "<i4" if form == "little" else ">i4"
    faces = [
        b"\7%c%b\1abcd" % (len(f), np.array(f, index).tobytes()) for f in ([0, 1, 2], [3, 2, 1, 0])
    ]
    path.write_bytes(
        path.read_bytes().replace(b"end_header", more.encode()) + b"".join(faces) + b"1234"
    )
    assert read_raw(path).faces.tolist() == [[0, 1, 2], [3, 2, 1], [3, 1, 0]]
    assert_is_the_scan(replace(read_scan(path, ("cm", "z")), points=POINTS))


TRIANGLE = "v 0 0 0{0}\nv 1 0 0{0}\nv 0 1 0{0}\nvt 0.5 0.5\nusemtl a\nf 1/1 2/1 3/1\n"


@pytest.mark.parametrize(
    ("own", "material", "expected"),
    [
        ("", "Kd 1 0.2 0", [1, 0.2, 0]),
        ("", "Kd 0 0 1\nmap_Kd a.png", [1, 0.2, 0]),
        ("", "Kd 1 0.2 0\nmap_Kd lost.png", [1, 0.2, 0]),
        (" 1 0.2 0", "Kd 1 1 1", [1, 0.2, 0]),
        (" 255 51 0", None, [1, 0.2, 0]),
        ("", None, None),
    ],
)
def test_an_objs_colour_is_its_vertices_or_its_texture_or_its_material(
    own, material, expected, tmp_path
):
    (path := tmp_path / "a.obj").write_text("mtllib a.mtl\n" + TRIANGLE.format(own))
    Image.new("RGB", (4, 4), (255, 51, 0)).save(tmp_path / "a.png")
    if material:
        (tmp_path / "a.mtl").write_text(f"newmtl a\n{material}\n")
    colors = read_raw(path).colors
    assert colors is None if expected is None else np.allclose(colors, expected)


@pytest.mark.parametrize(
    ("base", "own"), [([255, 51, 0, 255], None), ([255] * 4, [255, 51, 0, 255]), (None, None)]
)
def test_a_glbs_colour_is_its_vertices_or_its_material(base, own, tmp_path):
    box = trimesh.creation.box()
    box.visual = trimesh.visual.TextureVisuals(
        material=trimesh.visual.material.PBRMaterial(baseColorFactor=base)
    )
    if own:
        box.visual.vertex_attributes["color"] = np.tile(np.uint8(own), (8, 1))
    box.export(path := tmp_path / "a.glb")
    colors = read_raw(path).colors
    assert colors is None if base is None else np.allclose(colors, [1, 0.2, 0])


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    (tmp_path / "clean.txt").write_text(ROWS)
    (tmp_path / "scan.txt").write_text("Büro\n" + ROWS, "cp1252")
    clean, titled = (read_scan(tmp_path / name, STATED) for name in ("clean.txt", "scan.txt"))
    np.testing.assert_array_equal(titled.points, clean.points)


def test_utf_16_is_named_as_the_cause(tmp_path):
    (path := tmp_path / "scan.txt").write_text(ROWS, "utf-16")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        read_scan(path, STATED)


def test_points_that_are_not_finite_are_dropped_and_counted(tmp_path):
    (path := tmp_path / "scan.csv").write_text(
        ("nan 0 0 1 1 1\n" + ROWS + "0 inf 0 1 1 1\n1  1 1 1 1\n").replace(" ", ",")
    )
    assert_is_the_scan(scene := read_scan(path, STATED))
    assert "3 points that are not finite" in scene.notes[0]


@pytest.mark.parametrize("stray", [[3.4e38] * 3, [0, 0, -99_999]])
def test_a_point_very_far_from_the_rest_is_dropped_and_counted(stray, tmp_path):
    room = Demo(Path(), Demo.defaults).read("val_0000").points
    np.save(path := tmp_path / "scan.npy", np.float32([stray, *room]))
    scene = read_scan(path)
    np.testing.assert_array_equal(scene.points, room)
    assert "1 points over 10 km" in scene.notes[0]


def test_a_face_that_reaches_a_stray_vertex_is_not_sampled(tmp_path):
    room = Demo(Path(), Demo.defaults).read("val_0000").points
    mesh = trimesh.Trimesh([[0, 0, 1e6], *room], [[0, 1, len(room)]], process=False)
    mesh.export(path := tmp_path / "scan.ply")
    np.testing.assert_array_equal(read_scan(path).points, room)


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".glb"])
def test_a_sparse_mesh_is_sampled_where_its_parts_stand(suffix, tmp_path):
    box = trimesh.creation.box([4000, 3000, 2500])
    box.visual.vertex_colors = [255, 51, 0, 255]
    model = trimesh.Scene()
    model.add_geometry(box, transform=trimesh.transformations.translation_matrix([10_000, 0, 0]))
    model.export(path := tmp_path / f"room{suffix}")
    scene = read_scan(path, ("mm", "z"))
    assert len(scene.points) == pytest.approx(59 / 0.025**2, rel=0.01)
    np.testing.assert_allclose(
        (np.abs(scene.points - [10, 0, 0]) / [2, 1.5, 1.25]).max(1), 1, atol=1e-5
    )
    np.testing.assert_allclose(scene.colors - [1, 0.2, 0], 0, atol=1e-5)


@pytest.mark.parametrize("faces", [[(0, 1, 2, 3)], [(0, 1, 2), (0, 1, 2, 3)]])
def test_polygons_are_sampled_but_a_fine_mesh_keeps_its_vertices(faces, tmp_path):
    ply(path := tmp_path / "mesh.ply", form="ascii", faces=faces)
    assert len(read_scan(path, STATED).points) > 1000
    assert len(read_scan(path, ("cm", "z")).points) == 4


@pytest.mark.parametrize(
    ("suffix", "module", "extra"),
    [(".las", "laspy", "las"), (".e57", "pye57", "e57")],
)
def test_a_missing_extra_gives_its_install_command(suffix, module, extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (path := tmp_path / f"scan{suffix}").write_text("anything")
    with pytest.raises(UserError, match=rf"pip install '\.\[{extra}\]'"):
        read_scan(path)


@pytest.mark.parametrize(
    ("file", "count", "colored"),
    [
        ("exemplary.ply", 86_357, True),
        ("input_pc_sunrgbd.ply", 20_000, False),
        ("pumpAVisualReferenceImage.e57", 155_201, True),
        ("room_scan1.pcd", 112_586, False),
    ],
)
def test_real_scan_files_load_without_options(file, count, colored, real_data):
    if file.endswith(".e57"):
        pytest.importorskip("pye57")
    scene = read_scan(real_data / "scans" / file)
    assert (len(scene.points), scene.colors is not None, scene.notes) == (count, colored, ())
