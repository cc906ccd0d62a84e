import pytest

from bench.contract import check_method
from bench.errors import UserError
from tests.bench.runs import PLUGINS
from tests.methods.registered import EVERY_PRESET


@pytest.mark.parametrize(("method", "preset"), EVERY_PRESET)
def test_every_registered_method_keeps_the_contract(method, preset):
    check_method(method, preset)


def test_averaging_resumes_in_its_midst():
    check_method(f"{PLUGINS}:Averaged", "default")


@pytest.mark.parametrize(
    ("method", "message"),
    [("Forgetful", "after saving and loading"), ("Stateful", "does not resume")],
)
def test_a_broken_promise_is_found(method, message):
    with pytest.raises(UserError, match=message):
        check_method(f"{PLUGINS}:{method}", "default")
