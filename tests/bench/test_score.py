import json
import subprocess
import sys
from pathlib import Path

import pytest

BOX = [0, 0, 0, 1, 1, 1, 0]
SCENE = {"boxes": [BOX], "labels": ["chair"], "scores": [0.9]}
SCORE = "score", "--pred", "pred.json", "--gt", "gt.json"
SCORE_MASKS = "score", "--masks", "--pred", "pred", "--gt", "gt"


def write(name, content, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content)
    Path(name).write_bytes(text.encode(encoding))


@pytest.fixture(autouse=True)
def files(bench):
    write("gt.json", {"classes": ["chair", "[bold]sofa"], "scenes": {"a": SCENE, "b": SCENE}})
    write("pred.json", {"scenes": {"a": SCENE, "b": SCENE}})
    write("gt/a.txt", "5001\n" * 150 + "0\n" * 50)
    write("pred/a.txt", "masks/0.txt 5 0.9\n")
    Path("pred/masks").mkdir()
    write("pred/masks/0.txt", "1\n" * 150 + "0\n" * 50)


def test_the_table_shows_names_as_text(bench):
    rows = [line.split() for line in bench(*SCORE).out.splitlines()]
    assert ["chair", *["1.000"] * 4] in rows
    assert ["[bold]sofa", *["n/a"] * 4] in rows


def test_a_scene_without_predictions_counts_as_missed(bench):
    write("pred.json", {"scenes": {"a": SCENE}})
    done = bench(*SCORE, "--json")
    assert done.json["mAP25"] == 0.5
    assert "lacks 1 of 2 scenes" in done.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_saved_on_windows(encoding, bench):
    write("pred.json", {"scenes": {"a": SCENE, "b": SCENE}}, encoding)
    assert bench(*SCORE, "--json").json["mAP50"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ["chiar"]}, "Did you mean 'chair'?"),
        ({"labels": [0]}, "class names, not 0"),
        ({"labels": [["chair"]]}, "must be class names"),
        ({"labels": []}, "labels must have the shape (1,)"),
        ({"scores": [float("nan")]}, "scores[0] is not finite"),
        ({"scores": ["high"]}, "Expected `float`, got `str` - at `$.scores[0]`"),
        ({"scores": None}, 'needs "scores"'),
        ({"boxes": [[*BOX, 0.9]]}, "length 7, got 8 - at `$.boxes[0]`"),
        ({"boxes": [BOX[:6]]}, "with yaw 0 if axis-aligned"),
        ({"boxes": [[0, 0, 0, -1, 1, 1, 0]]}, "negative size"),
        ({"boxes": [[None] * 7]}, "got `null` - at `$.boxes[0][0]`"),
        ({"boxes": [[float("inf")] * 7]}, "boxes[0] is not finite"),
        ({"scores": [True]}, "got `bool` - at `$.scores[0]`"),
        ({"uncertainty": [0.1]}, "got `array` - at `$.uncertainty`"),
    ],
)
def test_a_bad_scene_is_named(change, message, bench):
    write("pred.json", {"scenes": {"a": SCENE, "b": SCENE | change}})
    assert bench(*SCORE).refused("pred.json, scene 'b'", message)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pred.json", '{"scenes": {', "not valid JSON"),
        ("pred.json", "[]", 'needs "scenes"'),
        ("pred.json", '{"scenes": {"a": {}, "a": {}}}', "'a' appears more than once"),
        ("pred.json", {"scenes": {"c": SCENE}}, "Unknown scene 'c'"),
        ("gt.json", {"classes": "a", "scenes": {}}, "got `str` - at `$.classes`"),
        ("gt.json", {"classes": ["a", "a"], "scenes": {}}, "a name twice"),
    ],
)
def test_a_bad_file_is_named(name, content, message, bench):
    write(name, content)
    assert bench(*SCORE).refused(name, message)


def test_missing_files_and_options_are_named(bench):
    assert bench("score", "--pred", "lost.json", "--gt", "gt.json").refused("lost.json", "No such")
    assert bench("score", "--pred", "pred.json").refused("--gt or --data")
    assert bench(*SCORE, "--data", "demo").refused("leave out --data")
    assert bench("score", "--masks", "--pred", "lost", "--gt", "gt").refused(
        "lost must be a folder"
    )


def test_a_datasets_own_boxes_score_one(bench):
    few = "--split", "test", "--set", "dataset.rooms=2"
    assert bench("data", "demo", *few, "--boxes", "own.json").status == 0
    content = json.loads(Path("own.json").read_text())
    for scene in content["scenes"].values():
        scene["scores"] = [1] * len(scene["boxes"])
    write("pred.json", content)
    assert (
        bench("score", "--pred", "pred.json", "--data", "demo", *few, "--json").json["mAP50"] == 1
    )


@pytest.mark.parametrize("line", ["{}\r\n", "{}.000000e+00\n", " {}\n\n"])
def test_masks_as_other_programs_write_them(line, bench):
    write("pred/masks/0.txt", line.format(1) * 150 + line.format(0) * 50, "utf-8-sig")
    write("pred/a.txt", "masks\\0.txt\t5.0\t0.9\r\n\r\n", "utf-8-sig")
    assert bench(*SCORE_MASKS, "--json").json["mAP"] == 1


def test_masks_skip_a_scene_without_a_file_and_miss_one_with_an_empty_file(bench):
    write("gt/b.txt", "5001\n" * 200)
    done = bench(*SCORE_MASKS, "--json")
    assert done.json["mAP"] == 1
    assert "1 of the 2 scenes" in done.err
    write("pred/b.txt", "")
    assert bench(*SCORE_MASKS, "--json").json["mAP"] == 0.5


def test_a_repeated_mask_keeps_its_last_line(bench):
    write("pred/a.txt", "masks/0.txt 5 0.9\nmasks/0.txt 7 0.9\n")
    assert bench(*SCORE_MASKS, "--json").json["mAP"] == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pred/masks/0.txt", "1\n" * 10, "one line for each vertex"),
        ("pred/masks/0.txt", "0.5\n" * 200, "one whole number"),
        ("pred/masks/0.txt", "# mask\n1\n1 0\n", "0.txt: line 3: expected one number"),
        ("pred/masks/0.txt", "True\n" * 200, "0.txt: line 1: expected one number"),
        ("pred/a.txt", "masks/0.txt chair 0.9", "line 1: expected"),
        ("pred/a.txt", "masks/0.txt 5 nan", "line 1: expected"),
        ("pred/a.txt", "../gt/a.txt 5 0.9", "must lie inside"),
        ("pred/other.txt", "", "Unknown scene 'other'"),
    ],
)
def test_a_bad_mask_file_is_named(name, content, message, bench):
    write(name, content)
    assert bench(*SCORE_MASKS).refused(message)


@pytest.mark.parametrize("arguments", [SCORE, SCORE_MASKS, ("list",)])
def test_scoring_and_listing_import_no_torch_and_pandas_only_for_text(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bench", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert "torch" not in imported
    assert ("pandas" in imported) == (arguments == SCORE_MASKS)
