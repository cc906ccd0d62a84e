import io

import numpy as np
import pytest

from bench.files.dialects import Dialect
from bench.files.tables import read_numbers


def refuse(number, line):
    raise AssertionError(f"pandas should have read line {number}: {line}")


# Before version 3.1, pandas may be a few units in the last place off beyond 15 digits.
@pytest.mark.parametrize(
    ("form", "tolerance"), [("%.3f", 0), ("%+.9f", 0), ("%d", 0), ("%.6E", 3e-16), ("%.18e", 5e-16)]
)
def test_numbers_equal_pythons(form, tolerance):
    rng = np.random.default_rng(0)
    fields = [
        [form % each for each in row]
        for row in rng.normal(size=(3000, 4)) * 10.0 ** rng.integers(-9, 5, (3000, 4))
    ]
    rows = read_numbers(io.StringIO("\n".join(map(" ".join, fields))), 4, refuse)
    np.testing.assert_allclose(
        rows, [list(map(float, row)) for row in fields], rtol=tolerance, atol=0
    )


@pytest.mark.parametrize("before", [0, 2, 200_000])
@pytest.mark.parametrize(
    "line",
    ["1", "1 2 3", "1 x", "1-2", "1 2x", "- 2", ". 2", "1e 2", "1,5 2", "1.2.3 4", "1 2\x003",
     "NA 1", "True False", "1_0 2", '1 "2', '1 ""2'],
)  # fmt: skip
def test_a_line_that_is_not_just_the_numbers_is_named(line, before):
    with pytest.raises(ValueError, match=f"line {before + 1}: expected 2 numbers"):
        read_numbers(io.StringIO("1 2\n" * before + f"{line}\n" * 2), 2)


def test_the_caller_repairs_or_drops_rows_that_are_short_or_not_finite():
    repairs = {(3, "7"): [7, 7], (4, "inf 2"): None, (5, "nan 1"): [0, 1]}
    text = io.StringIO("1 2\n\n7\ninf 2\nnan 1\n .5\t-3. \n  ")
    rows = read_numbers(text, 2, lambda *line: repairs[line])
    assert rows.tolist() == [[1, 2], [7, 7], [0, 1], [0.5, -3]]


def test_a_tab_as_separator_never_skips_an_empty_cell():
    tabs = Dialect("\t", ",")
    assert read_numbers(io.StringIO("1,5\t 2"), 2, refuse, tabs).tolist() == [[1.5, 2]]
    for line in "1\t\t2", "\t1\t2":
        assert read_numbers(io.StringIO(line), 2, lambda *_: [9, 9], tabs).tolist() == [[9, 9]]
