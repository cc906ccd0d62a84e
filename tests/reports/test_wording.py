import pytest

from bench.reports.comparison import compare
from bench.reports.leaderboard import shown
from bench.reports.leaders import leaders
from bench.reports.stored import find_results
from tests.reports.test_compare import add  # noqa: F401


def test_a_gap_near_zero_shows_its_side():
    gaps = [shown(value, "+.3f") for value in (-0.0003, 0.0, 0.0216)]
    assert gaps == ["-0.0003", "+0.000", "+0.022"]


@pytest.mark.parametrize(
    ("found", "seeds", "words"),
    [
        (2, 1, "a leads with 0.800. Its lead over b holds across rooms, but may change with"),
        (2, 2, "a leads with 0.800. Its lead over b is more than noise."),
        ([10] * 7 + [0] * 3, 1, "a leads with 0.800. Its lead over b is within noise."),
        (8, 1, "a and b tie for the lead at 0.800."),
    ],
)
def test_a_sentence_names_the_leader(add, found, seeds, words):  # noqa: F811
    for seed in range(seeds):
        add("a", 8, seed)
        add("b", found, seed)
    [board] = compare(find_results(["runs"]))
    assert leaders(board)[0].startswith(f"At mAP@0.25, {words}")
