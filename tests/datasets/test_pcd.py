import numpy as np
import pytest

from bench.datasets.formats.by_suffix import read_raw
from bench.errors import UserError
from tests.datasets.scan_files import PACKED, POINTS, RGB, pcd

XYZ = list(zip("xyz", np.float32(POINTS.T), strict=True))
FORMS = pytest.mark.parametrize("form", ["ascii", "binary", "binary_compressed"])


def assert_is_the_scan(path):
    scan = read_raw(path)
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_allclose(scan.colors, RGB / 255, atol=1e-6)


@FORMS
@pytest.mark.parametrize(
    "colors",
    [
        [("rgb", PACKED.view("f4"))],
        [("rgba", PACKED | 0xFF000000)],
        [("rgb", (PACKED | 0xFF000000).view("i4"))],
        list(zip("rgb", np.uint8(RGB.T), strict=True)),
    ],
    ids=["float", "rgba", "signed", "apart"],
)
def test_colour_is_found_among_padding_and_descriptors(form, colors, tmp_path):
    padding, descriptor = ("_", np.zeros((4, 4), "u1")), ("fpfh", np.ones((4, 33), "f4"))
    fields = [descriptor, *XYZ, padding, *colors, padding]
    pcd(path := tmp_path / "a.pcd", form=form, fields=fields, height=2)
    assert_is_the_scan(path)


def test_integers_in_text_are_colours_even_under_the_type_of_floats(tmp_path):
    pcd(path := tmp_path / "a.pcd", fields=[*XYZ, ("rgb", PACKED | 0xFF000000)])
    path.write_text(path.read_text().replace("F F F U", "F F F F"))
    assert_is_the_scan(path)


@pytest.mark.parametrize("ending", ["\r\n", "\r", "\n\n"])
def test_text_as_editors_save_it(ending, tmp_path):
    pcd(path := tmp_path / "a.pcd")
    path.write_bytes(("\ufeff# Büro\n" + path.read_text()).replace("\n", ending).encode())
    assert_is_the_scan(path)


@FORMS
def test_an_organised_cloud_loses_its_pixels_at_the_origin(form, tmp_path):
    pcd(path := tmp_path / "a.pcd", POINTS * [[1], [0], [1], [1]], form, height=2)
    np.testing.assert_array_equal(read_raw(path).points, POINTS[[0, 2, 3]])


@FORMS
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"4\nHEIGHT 1\nPOINTS 4", b"3\nHEIGHT 1\nPOINTS 3", "3 points"),
        (b"4\nHEIGHT 1\nPOINTS 4", b"5\nHEIGHT 1\nPOINTS 5", "5 points"),
        (b"POINTS 4", b"POINTS 5", "5 POINTS, but WIDTH 4"),
        (b"POINTS 4", b"POINTS 300000000", "more than the limit"),
        (b"SIZE 8 8 8 4", b"SIZE 8 8 4", "each list its 4 FIELDS"),
        (b"F F F U", b"F F X U", "unknown TYPE X"),
        (b"x y z", b"x y w", "no x, y and z"),
    ],
)
def test_a_wrong_header_is_named(form, old, new, message, tmp_path):
    pcd(path := tmp_path / "a.pcd", form=form)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(UserError, match=message):
        read_raw(path)


@pytest.mark.parametrize("options", [{}, {"write_ascii": True}, {"compressed": True}])
def test_what_open3d_writes(options, open3d, tmp_path):
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(POINTS))
    cloud.colors = open3d.utility.Vector3dVector(RGB / 255)
    open3d.io.write_point_cloud(str(path := tmp_path / "a.pcd"), cloud, **options)
    assert_is_the_scan(path)


@pytest.mark.parametrize("name", ["office1", "capture0001", "tracer_map"])
def test_real_files_match_open3d(name, real_data, open3d):
    scan = read_raw(path := real_data / "wild" / f"{name}.pcd")
    cloud = open3d.io.read_point_cloud(str(path))
    np.testing.assert_array_equal(scan.points, cloud.points)
    colors = np.zeros((0, 3)) if scan.colors is None else scan.colors
    np.testing.assert_allclose(colors, cloud.colors, atol=1e-6)
