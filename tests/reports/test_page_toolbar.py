import pytest

from tests.bench.runs import RELEASED


@pytest.mark.slow
def test_no_button_offers_to_upload_a_scene(bench, open_page):
    assert bench("compare", RELEASED).status == 0
    buttons = open_page("report.html").locator(".modebar-btn")
    buttons.first.wait_for(state="attached")
    titles = buttons.evaluate_all("all => all.map(each => each.dataset.title)")
    assert [title.split()[0] for title in titles] == [
        "Zoom",
        "Pan",
        "Orbital",
        "Turntable",
        "Reset",
    ]
