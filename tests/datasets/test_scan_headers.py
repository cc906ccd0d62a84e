"""What a header says of units and of the range of colours."""

import numpy as np
import pytest

from bench.datasets.formats.by_suffix import read_raw
from bench.errors import UserError
from tests.datasets.scan_files import POINTS, RGB, e57, las


def table(path, header):
    separator = "," if "," in header else " "
    np.savetxt(
        path,
        np.c_[POINTS, np.ones(4)],
        "%g",
        separator,
        header=header,
        comments="",
        encoding="utf-8",
    )
    return path


@pytest.mark.parametrize(
    ("header", "units"),
    [
        ("X (feet),Y (feet),Z (feet),i", "ft"),
        ("X [US survey feet] Y [ftUS] Z [ft] i", "ft"),
        ("x (Metres),y (meters),z (m),angle (deg)", "m"),
        ("//x_mm y_mm z_mm i", "mm"),
        ("X in inches,Y in inches,Z (in),i", "in"),
        ('"x/cm","y/cm","z centimeters","i"', "cm"),
        ("# Units: millimeters\nx y z i", "mm"),
        ("x\uff08mm\uff09,y,z,i", "mm"),
        ("x,y,z,range (mm)", None),
        ("X Y Z M", None),
    ],
)
def test_a_text_header_states_its_unit(header, units, tmp_path):
    scan = read_raw(table(tmp_path / "a.csv", header))
    assert (scan.units, scan.points.tolist()) == (units, POINTS.tolist())


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("x (m),y (m),z (feet),i", "different units, m and ft"),
        ("x (°),y (°),z (m),i", "degrees"),
        ("x (km),y (km),z (km),i", "says km"),
    ],
)
def test_a_text_header_with_other_units_is_named(header, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_raw(table(tmp_path / "a.csv", header))


def wkt(code, version="WKT1_GDAL"):
    return pytest.importorskip("pyproj").CRS(code).to_wkt(version)


@pytest.mark.parametrize(
    ("keys", "units"),
    [
        ({1024: 1, 3072: 32767, 3076: 9003, 4099: 9002}, "ft"),
        ({3072: 2263}, "ft"),
        ({3072: 26918, 3076: 9002}, "ft"),
        ({3072: 25832, 4096: 5783}, "m"),
        ({1024: 1}, None),
        ({1024: 2, 2048: 4326}, None),
        (None, None),
    ],
)
def test_a_las_states_its_unit_in_keys(keys, units, tmp_path):
    las(path := tmp_path / "a.las", keys=keys)
    assert read_raw(path).units == units


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("version", ["WKT1_GDAL", "WKT1_ESRI", "WKT2_2019"])
def test_a_las_states_its_unit_as_wkt(name, extended, version, tmp_path):
    las(path := tmp_path / name, wkt=wkt("EPSG:2263+6360", version), extended=extended)
    assert read_raw(path).units == "ft"


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ({3076: 9001, 4099: 9003}, "different units, m and ft"),
        ("EPSG:2263+5703", "different units, ft and m"),
        ({2048: 4326}, "degrees"),
        ("EPSG:4326", "degrees"),
    ],
)
def test_a_las_in_mixed_units_or_degrees_is_named(system, message, tmp_path):
    stated = {"keys": system} if isinstance(system, dict) else {"wkt": wkt(system)}
    las(path := tmp_path / "a.las", POINTS * [0.001, 0.001, 1] + [8, 47, 0], **stated)
    with pytest.raises(UserError, match=message):
        read_raw(path)


@pytest.mark.parametrize(("top", "scale"), [(1023, 1023), (100, 255)])
def test_an_e57_is_in_metres_and_keeps_to_its_colour_limits(top, scale, tmp_path, monkeypatch):
    library = pytest.importorskip("pye57").libe57
    node = library.IntegerNode
    with monkeypatch.context() as patch:
        # pye57 always writes a limit of 255.
        patch.setattr(
            library, "IntegerNode", lambda file, *v: node(file, *((top,) if v == (255,) else v))
        )
        e57(path := tmp_path / "a.e57")
    scan = read_raw(path)
    np.testing.assert_allclose(scan.colors, RGB / scale, atol=1e-6)
    assert scan.units == "m"
