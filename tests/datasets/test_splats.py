import numpy as np
import pytest

from bench.datasets.formats.by_suffix import read_raw
from bench.errors import UserError
from tests.datasets.scan_files import POINTS, RGB, splats

HARMONICS = {f"f_dc_{k}": (RGB[:, k] / 255 - 0.5) / 0.2820948 for k in range(3)}
PLAIN = dict(zip(("red", "green", "blue"), RGB.T, strict=True)) | {"scale_0": np.ones(4)}


@pytest.mark.parametrize("colors", [HARMONICS, PLAIN])
@pytest.mark.parametrize("opacity", [[4, -6, 0, -1], [1, 0.01, 0.5, 0.3]])
def test_splats_have_their_colour_and_lose_their_floaters(colors, opacity, tmp_path):
    scan = read_raw(splats(tmp_path / "a.ply", opacity=opacity, **colors))
    np.testing.assert_array_equal(scan.points, POINTS[[0, 2, 3]])
    np.testing.assert_allclose(scan.colors, RGB[[0, 2, 3]] / 255, atol=1e-6)
    assert scan.notes == ("1 nearly transparent Gaussian splats were dropped",)


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("a.ply", "packed_position", "compressed Gaussian splats"),
        ("a.spz", "other", "compressed Gaussian splats"),
        ("a.ply", "f_offset_0", "Scaffold-GS"),
        ("a.ply", "other", "all of its Gaussian splats"),
    ],
)
def test_other_splats_are_named(name, column, message, tmp_path):
    path = splats(tmp_path / name, opacity=[-9] * 4, **PLAIN, **{column: np.ones(4)})
    with pytest.raises(UserError, match=message):
        read_raw(path)
