import pytest

from bench.reports.published import published_for


@pytest.mark.parametrize("labels", ["v1", "v2", "not recorded"])
def test_a_figure_without_a_label_version_says_so(labels):
    protocol = {"dataset": "sunrgbd", "official": True, "split": "val", "labels": labels}
    marked = {
        each.method.split()[0]: "label version not stated" in each.measure
        for each in published_for(protocol)
    }
    methods = {"v1": ["VoteNet"], "v2": ["VoteNet", "FCAF3D", "TR3D"]}.get(labels, [])
    stated = dict.fromkeys(methods, False)
    assert marked == dict.fromkeys(("DEST", "DBSCAN", "Multi-scale"), True) | stated
