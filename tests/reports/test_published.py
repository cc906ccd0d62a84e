import pytest

from bench.reports.published import published_for


@pytest.mark.parametrize("labels", ["v1", "v2", "not recorded"])
def test_a_figure_without_a_label_version_says_so(labels):
    protocol = {"dataset": "sunrgbd", "official": True, "split": "val", "labels": labels}
    marked = {
        each.method.split()[0]: "label version not stated" in each.measure
        for each in published_for(protocol)
    }
    stated = dict.fromkeys(("VoteNet", "FCAF3D", "TR3D"), False) if labels == "v2" else {}
    assert marked == dict.fromkeys(("DEST", "DBSCAN", "Multi-scale"), True) | stated
