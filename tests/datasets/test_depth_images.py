import numpy as np
import pytest
from PIL import Image

from bench.datasets.formats.by_suffix import READERS, read_raw
from bench.datasets.formats.depth import IMAGE_SUFFIXES, Camera, parse_intrinsics
from bench.datasets.formats.point_arrays import from_array
from bench.errors import UserError

DEPTH = np.uint16([[2000, 0, 0], [0, 1000, 4000]])
INTRINSICS = 2, 4, 1, 0.5
SEEN = np.array([[-1, -0.25, 2], [0, 0.125, 1], [2, 0.5, 4]])
CAMERA = Camera(INTRINSICS)


def image(path, pixels=DEPTH):
    Image.fromarray(pixels).save(path)
    return path


WRITERS = {
    "a.png": image,
    "saturated.PNG": lambda path: image(path, np.where(DEPTH, DEPTH, 65535)),
    "a.pgm": image,
    "12bit.pgm": lambda path: path.write_bytes(b"P5 3 2 4095\n" + DEPTH.astype(">u2").tobytes()),
    "text.pgm": lambda path: path.write_text("P2\n# depth\n3 2\n4000\n2000 0 0\n0 1000 4000\n"),
    "a.tif": image,
    "float.tiff": lambda path: image(path, np.float32(np.where(DEPTH, DEPTH / 1000, np.nan))),
    "a.npy": lambda path: np.save(path, DEPTH[..., None]),
    "float.npy": lambda path: np.save(path, np.float16(np.where(DEPTH, DEPTH / 1000, np.inf))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_reading_becomes_a_point_in_metres(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    scan = read_raw(path, CAMERA)
    np.testing.assert_allclose(scan.points, SEEN)
    assert (scan.units, scan.up, scan.colors, scan.notes) == ("m", "-y", None, ())


def test_a_unit_replaces_millimetres():
    np.testing.assert_allclose(from_array(DEPTH, Camera(INTRINSICS, unit=0.0002)).points, SEEN / 5)


@pytest.mark.parametrize("scale", [1, 3])
def test_colour_comes_from_an_image_of_the_same_aspect(scale, tmp_path):
    pixels = np.arange(18, dtype="u1").reshape(2, 3, 3)
    color = image(tmp_path / "color.png", pixels.repeat(scale, 0).repeat(scale, 1))
    scan = read_raw(image(tmp_path / "a.png"), Camera(INTRINSICS, color))
    np.testing.assert_allclose(scan.colors * 255, pixels[DEPTH > 0], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "pixels", "camera", "message"),
    [
        ("a.png", DEPTH, None, "--intrinsics FX,FY,CX,CY"),
        ("a.png", np.uint8(DEPTH), None, "--color"),
        ("a.jpg", np.zeros((2, 3, 3), "u1"), CAMERA, "--color"),
        ("a.png", DEPTH * 0, CAMERA, "none of its pixels"),
        ("a.tif", np.float32(DEPTH), CAMERA, "--units mm"),
        ("a.png", DEPTH, Camera((525, 525, 320, 240)), "do not suit its 3 × 2 pixels"),
    ],
)
def test_a_wrong_image_or_camera_is_named(name, pixels, camera, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_raw(image(tmp_path / name, pixels), camera)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(np.zeros((3, 3), "u1"), "has 3 × 3"), (DEPTH, "like a depth image"), (None, "No such file")],
)
def test_a_wrong_colour_image_is_named(pixels, message, tmp_path):
    color = tmp_path / "color.png"
    if pixels is not None:
        image(color, pixels)
    with pytest.raises(UserError, match=rf"color\.png.*{message}"):
        read_raw(image(tmp_path / "a.png"), Camera(INTRINSICS, color))


def test_a_folders_pictures_are_not_taken_for_scans():
    assert READERS.keys().isdisjoint(IMAGE_SUFFIXES)


@pytest.mark.parametrize(
    "typed",
    [
        "518,519,325.5,253.5",
        " 518, 519, 325.5, 253.5 ",
        "(518 519\t325.5 253.5)",
        "518;519;325,5;253,5",
        "cx=325.5, cy=253.5, FX = 518, FY: 519",
        '{"fx": 518, "fy": 519, "cx": 325.5, "cy": 253.5, "width": 640}',
        "[[518, 0, 325.5], [0, 519, 253.5], [0, 0, 1]]",
        "K = [518 0 325.5; 0 519 253.5; 0 0 1]",
        "518,0,0,0,519,0,325.5,253.5,1",
        "518 0 325.5 0\n0 519 253.5 0\n0 0 1 0\n0 0 0 1\n",
        [518, 519, 325.5, 253.5],
        np.array([[518, 0, 325.5], [0, 519, 253.5], [0, 0, 1]]),
    ],
)
def test_intrinsics_as_people_type_them(typed):
    assert parse_intrinsics(typed) == (518, 519, 325.5, 253.5)


@pytest.mark.parametrize(
    "typed", ["", "1,2,3", "518,519,325,5,253,5", "0,1,2,3", "1,1,nan,1", "a,b,c,d", range(1, 10)]
)
def test_other_intrinsics_are_refused(typed):
    with pytest.raises(UserError, match="FX,FY,CX,CY"):
        Camera(typed)


def test_a_real_frame(real_data):
    camera = Camera((518, 519, 325.5, 253.5), real_data / "wild/dining_color.png")
    scan = read_raw(real_data / "wild/dining_depth.pgm", camera)
    assert scan.points.shape == scan.colors.shape == (209_236, 3)
