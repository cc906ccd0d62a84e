import numpy as np
import pytest

from bench.datasets.formats.by_suffix import read_raw
from bench.datasets.formats.depth import Camera
from bench.datasets.formats.point_arrays import from_array
from bench.errors import UserError
from tests.datasets.scan_files import PACKED, POINTS, RGB, room_rows

ROOM = room_rows()


@pytest.mark.parametrize("camera", [None, Camera((2, 2, 1, 1))])
@pytest.mark.parametrize("shape", [(600, 6), (20, 30, 6), (1, 600, 6)])
def test_rows_and_organised_clouds_need_no_camera(shape, camera):
    scan = from_array(ROOM.reshape(shape), camera)
    np.testing.assert_array_equal(scan.points, ROOM[:, :3])
    np.testing.assert_allclose(scan.colors, ROOM[:, 3:] / 255)
    assert not np.shares_memory(scan.points, ROOM)


def test_an_organised_cloud_loses_its_pixels_at_the_origin():
    organised = np.stack([np.zeros((4, 3)), POINTS])
    np.testing.assert_array_equal(from_array(organised).points, POINTS)


def test_named_fields_with_a_packed_colour_as_ros_has_them():
    scan = from_array(np.rec.fromarrays([*POINTS.T, PACKED.view("f4")], names="x,y,z,rgb"))
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_allclose(scan.colors, RGB / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((480, 640), "u2"), "--intrinsics FX,FY,CX,CY"),
        (np.ones((48, 64, 3), "u1"), "--color"),
        (np.ones((3, 1000)), "a row of numbers for each point"),
        (np.ones(9), "a row of numbers for each point"),
        ([["a", "b", "c"]], "a row of numbers for each point"),
        (np.broadcast_to(1.0, (20_000, 20_000, 3)), "more than the limit"),
    ],
)
def test_other_arrays_are_refused(array, message):
    with pytest.raises(ValueError, match=message):
        from_array(array)


@pytest.mark.parametrize(("width", "top"), [(3, 1), (4, 1), (5, 255), (6, 1), (6, 255)])
def test_a_bins_width_is_told_from_its_numbers(width, top, tmp_path):
    np.float32(ROOM * ([1] * 3 + [top / 255] * 3))[:, :width].tofile(path := tmp_path / "a.bin")
    scan = read_raw(path)
    np.testing.assert_array_equal(scan.points, ROOM[:, :3])
    assert np.allclose(scan.colors, ROOM[:, 3:] / 255) if width == 6 else scan.colors is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROOM.tobytes()[:-12], "rows of 6 numbers, but the last is cut short"),
        (np.float64(ROOM).tobytes(), "not rows of float32"),
        (np.arange(600).tobytes(), "not rows of float32"),
        (ROOM[:, 0].tobytes(), "do not show how many columns"),
        (b"CCB2" + bytes(20), "CloudCompare"),
    ],
    ids=["cut", "float64", "mask", "alike", "cloudcompare"],
)
def test_another_bin_is_named(content, message, tmp_path):
    (path := tmp_path / "a.bin").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_raw(path)


@pytest.mark.parametrize("width", [3, 4, 6])
@pytest.mark.parametrize("file", ["wild/000017.bin", "scannet_mmdet3d/points/scene0000_00.bin"])
def test_real_bins_at_each_width(file, width, real_data, tmp_path):
    rows = np.fromfile(real_data / file, "f4").reshape(-1, 6)
    rows[:, :width].tofile(path := tmp_path / "a.bin")
    np.testing.assert_array_equal(read_raw(path).points, rows[:, :3])
