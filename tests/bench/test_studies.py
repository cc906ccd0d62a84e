import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench.cli import studies
from bench.studies import STUDIES

TINY = (
    "--preset",
    "quick",
    "--epochs",
    1,
    "--set",
    "dataset.rooms=2",
    "--set",
    "train.validations=0",
)
OUR_ROWS = {
    "box-ceiling": 2,
    "anchors": 4,
    "proposals": 1,
    "classifier": 6,
    "signals": 4,
    "uncertainty": 10,
    "merge-radius": 5,
    "epn": 6,
}


def stored(name):
    [file] = Path("runs/studies").glob(f"*/{name}-*/seed0/study.json")
    return file.parent, json.loads(file.read_text(), parse_constant=pytest.fail)


def values(name):
    return [row["values"] for row in stored(name)[1]["tables"][0]["rows"]]


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_writes_our_rows_beside_the_published_ones_and_a_figure(bench, name):
    done = bench("study", name, "--data", "demo_frames", *TINY)
    assert done.status == 0, done.err
    folder, study = stored(name)
    sources = [row["data"] for row in study["tables"][0]["rows"]]
    ours = [source for source in sources if source.startswith("demo")]
    assert len(ours) == OUR_ROWS[name] < len(sources)
    for source in sources[len(ours) :]:
        assert source.startswith(("ScanNet", "ShapeNet", "S3DIS", "SUN RGB-D"))
        assert source in done.out
        assert source in (folder / "study.md").read_text()
    assert np.array(Image.open(folder / "figure.png")).std() > 5
    assert name in studies.study.__annotations__["name"].__metadata__[0].help


def test_studies_share_stages_with_each_other_and_with_a_run(bench):
    def trained(*command):
        done = bench(*command, "--data", "demo_frames", *TINY)
        assert done.status == 0, done.err
        return [
            line.split()[2].strip(",")
            for line in done.err.splitlines()
            if line.startswith("Training:")
        ]

    assert trained("study", "uncertainty") == ["foreground"]
    first = values("uncertainty")
    assert trained("study", "merge-radius") == ["instances"]
    assert trained("run", "--method", "dbscan_epn") == ["epn"]
    assert trained("study", "uncertainty") == []
    assert values("uncertainty") == first
    bench("run", "--method", "dbscan_epn", "--data", "demo_frames", *TINY, "--name", "whole")
    assert len({path.read_bytes() for path in Path("runs").rglob("model.safetensors")}) == 1


def test_the_ceiling_of_real_scans_falls_when_they_are_turned(bench, real_data):
    root = real_data / "scannet_votenet"
    done = bench(
        "study", "box-ceiling", "--data", "scannet", "--root", root, "--split", "train,val"
    )
    assert "23 scenes" in done.out
    aligned, turned, thesis = values("box-ceiling")
    assert thesis == {"AP": 0.458, "AP50": 0.784, "AP25": 0.952}
    assert 0.3 < turned["AP"] < aligned["AP"] - 0.05


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("anchor", "--data", "demo"), "Did you mean 'anchors'"),
        (("anchors",), "Give --data"),
        (("epn", "--data", "demo", "--set", "model.rpn.nms_iou=0.1"), "Unknown setting"),
        (("epn", "--data", "demo", *TINY, "--set", "train.init=x"), "Leave them out"),
        (("classifier", "--data", "demo", *TINY, "--objects", "shapenet"), "shapenet.org"),
        (("proposals", "--data", "demo", *TINY, "--split", "vall"), "Did you mean 'val'"),
    ],
)
def test_a_mistake_is_refused_before_any_training(bench, options, phrase):
    assert bench("study", *options).refused(phrase)
    assert not Path("runs").exists()
