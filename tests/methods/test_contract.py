from pathlib import Path

import pytest

from bench import registry
from bench.contract import check_method
from bench.errors import UserError

PLUGINS = Path(__file__).parents[1] / "bench/plugins.py"
EVERY_PRESET = [
    (entry.name, preset)
    for entry in registry.installed("method")
    for preset in entry.load().presets
]


@pytest.mark.parametrize(("method", "preset"), EVERY_PRESET)
def test_every_registered_method_keeps_the_contract(method, preset):
    assert check_method(method, preset) is None


def test_averaging_resumes_in_its_midst():
    assert check_method(f"{PLUGINS}:Averaged", "default") is None


@pytest.mark.parametrize(
    ("method", "message"),
    [("Forgetful", "after saving and loading"), ("Stateful", "does not resume")],
)
def test_a_broken_promise_is_found(method, message):
    with pytest.raises(UserError, match=message):
        check_method(f"{PLUGINS}:{method}", "default")
