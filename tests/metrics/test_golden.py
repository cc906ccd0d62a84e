import json
import tarfile
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parents[1] / "golden"


def assert_matches(found, expected_file):
    expected = json.loads(expected_file.read_text())
    assert set(found) == set(expected) - {"source", "note"}
    for key, values in found.items():
        if isinstance(values, dict):
            assert list(values) == list(expected[key])
            for name, value in values.items():
                assert value == pytest.approx(expected[key][name], abs=1e-6), (key, name)
        else:
            assert values == pytest.approx(expected[key], abs=1e-6), key


@pytest.mark.parametrize("case", sorted(GOLDEN.glob("box/*")), ids=lambda path: path.name)
def test_box_scores_equal_the_official_programs(case, bench):
    done = bench("score", "--pred", case / "pred.json", "--gt", case / "gt.json", "--json")
    assert_matches(done.json, case / "expected.json")


@pytest.mark.parametrize("archive", sorted(GOLDEN.glob("mask/*")), ids=lambda path: path.name)
def test_mask_scores_equal_the_official_script(archive, bench, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    case = tmp_path / archive.name.removesuffix(".tar.gz")
    done = bench("score", "--masks", "--pred", case / "pred", "--gt", case / "gt", "--json")
    assert_matches(done.json, case / "expected.json")
