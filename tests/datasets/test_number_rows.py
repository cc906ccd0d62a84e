import numpy as np
import pytest

from bench.datasets.formats.number_rows import parse_rows


def parse(text, columns, **options):
    odd = []
    rows = parse_rows(
        np.frombuffer(bytearray(text), np.uint8), columns, lambda *line: odd.append(line), **options
    )
    return rows, odd


@pytest.mark.parametrize(
    ("form", "tolerance"), [("%.3f", 0), ("%+.9f", 0), ("%d", 0), ("%.6E", 3e-16), ("%.18e", 5e-16)]
)
def test_numbers_equal_pythons(form, tolerance):
    rng = np.random.default_rng(0)
    fields = [
        [form % each for each in row]
        for row in rng.normal(size=(3000, 4)) * 10.0 ** rng.integers(-9, 5, (3000, 4))
    ]
    rows, odd = parse("\n".join(map(" ".join, fields)).encode(), 4)
    assert odd == []
    np.testing.assert_allclose(
        rows, [list(map(float, row)) for row in fields], rtol=tolerance, atol=0
    )


@pytest.mark.parametrize(
    "line",
    [
        "1",
        "1 2 3",
        "1 x",
        "1-2",
        "1 2x",
        "- 2",
        ". 2",
        "1e 2",
        "1e400 2",
        "1,5 2",
        "1.2.3 4",
        "1 " + "9" * 20,
        "nan 1",
    ],
)
def test_anything_else_goes_back_to_the_caller_with_its_number(line):
    rows, odd = parse(f"1 2\r\n\n{line}\r\n .5\t-3. \n".encode(), 2)
    assert (rows.tolist(), odd) == ([[1, 2], [0.5, -3]], [(3, line)])


def test_a_tab_as_separator_never_skips_an_empty_cell():
    rows, odd = parse(b"1,5\t 2\n1\t\t2\n\t1\t2", 2, separator="\t", decimal=",")
    assert (rows.tolist(), [number for number, _ in odd]) == ([[1.5, 2]], [2, 3])


def test_random_words_are_read_as_python_reads_them_or_handed_back():
    rng = np.random.default_rng(0)
    words = [
        "".join(rng.choice(list("00112357899..-+e:/é"), rng.integers(1, 11))) for _ in range(20_000)
    ]
    rows, odd = parse("".join(f"{word} {k}\n" for k, word in enumerate(words)).encode(), 2)
    assert len(rows) + len(odd) == len(words)
    assert len(rows) > 3000
    np.testing.assert_allclose(rows[:, 0], [float(words[int(k)]) for k in rows[:, 1]], rtol=3e-16)
