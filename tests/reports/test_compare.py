import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.reports.published import published_for
from tests.datasets.trees import s3dis_room

PLUGINS = Path(__file__).parents[1] / "bench/plugins.py"
AWKWARD = "=1+1 <script>alert(1)<script> a&b|c_d"
SCENES = 10


def boxes(count, shift=0.0):
    return [[3 * k + shift, 0, 0, 1, 1, 1, 0] for k in range(count)]


def write_truth(name="gt.json", label="chair", scene="room", shift=0.0, **more):
    scenes = {
        f"{scene}{k}": {"boxes": boxes(SCENES, shift), "labels": [label] * SCENES}
        for k in range(SCENES)
    }
    Path(name).write_text(json.dumps({"classes": [label], "scenes": scenes, **more}))


@pytest.fixture
def add(bench):
    """Keeps a run that finds so many of each scene's ten objects."""
    write_truth()

    def add(name, found, seed=0, gt="gt.json"):
        truth = json.loads(Path(gt).read_text())["scenes"]
        counts = np.broadcast_to(found, len(truth))
        scenes = {
            id: {
                "boxes": own["boxes"][:count],
                "labels": own["labels"][:count],
                "scores": [0.9] * count,
            }
            for (id, own), count in zip(truth.items(), counts, strict=True)
        }
        Path("pred.json").write_text(json.dumps({"scenes": scenes}))
        return bench(
            "score",
            "--pred",
            "pred.json",
            "--gt",
            gt,
            "--out",
            "runs",
            "--name",
            name,
            "--seed",
            seed,
        )

    return add


def rows_of(bench, *options):
    done = bench("compare", "runs", "--out", "table.csv", *options)
    assert done.status == 0, done.err
    with Path("table.csv").open() as file:
        return {
            row["method"]: row for row in csv.DictReader(file) if row["measure"] == "mAP@0.25"
        }, done.out


def test_seeds_give_a_mean_a_deviation_and_a_labelled_best(add, bench):
    for seed, found in enumerate((5, 6, 7)):
        add("mine", found, seed)
    rows, printed = rows_of(bench)
    figures = [float(rows["mine"][key]) for key in ("seeds", "mean", "deviation", "best_seed")]
    assert figures == pytest.approx([3, 0.6, 0.1, 0.7])
    assert "0.600 ± 0.100" in printed
    assert "not measured" not in printed


def test_a_gap_is_called_noise_or_more_and_one_seed_is_flagged(add, bench):
    for seed in range(3):
        add("leader", [9, 8] * 5, seed)
        add("close", [8, 9] * 4 + [8, 8], seed)
        add("far", 2 + seed % 2, seed)
    add("once", 1)
    rows, printed = rows_of(bench)
    assert list(rows) == ["leader", "close", "far", "once"]
    assert [row["verdict"] for row in rows.values()] == [
        "",
        "within noise",
        "worse, by more than noise",
        "worse across rooms; may change with the seed",
    ]
    assert "training noise was not measured: once." in printed
    against_far = rows_of(bench, "--baseline", "far")[0]["leader"]
    assert (against_far["verdict"], float(against_far["gap"])) == (
        "better, by more than noise",
        pytest.approx(0.85 - 0.7 / 3),
    )
    assert bench("compare", "runs", "--baseline", "fra").refused("Did you mean 'far'")


@pytest.mark.parametrize(("shift", "tables"), [(0.0005, 1), (0.005, 2)])
def test_ground_truth_must_agree_to_a_millimetre(shift, tables, add, bench):
    write_truth("moved.json", shift=shift)
    add("a", 5), add("b", 5, gt="moved.json")
    printed = bench("compare", "runs").out
    assert printed.count("Accuracy") == tables
    assert ("differs by more than 1 mm" in printed) == (tables == 2)


def test_label_versions_get_separate_tables_that_say_what_differs(bench):
    for version, x in ("v1", 0), ("v2", 0.2):
        folder = Path(f"sun/sunrgbd_pc_bbox_votes_50k_{version}_val")
        folder.mkdir(parents=True)
        np.savez(folder / "000001_pc.npz", pc=np.zeros((1, 6)))
        np.save(folder / "000001_bbox.npy", [[x, 0, 0, 0.5, 0.5, 0.5, 0, 3]])
        scene = {"boxes": boxes(1), "labels": ["chair"], "scores": [1]}
        Path("pred.json").write_text(json.dumps({"scenes": {"000001": scene}}))
        data = "--data", "sunrgbd", "--root", "sun", "--set", f"dataset.labels={version}"
        bench("score", "--pred", "pred.json", *data, "--out", "runs", "--name", version)
    printed = bench("compare", "runs").out
    assert "Not comparable with the first table: labels is v2, not v1." in printed
    assert "Published" not in printed


def test_a_runs_own_files_score_into_its_table(bench):
    few = "--data", "demo", "--set", "dataset.rooms=3"
    bench("run", "--method", f"{PLUGINS}:Constant", *few, "--name", "own")
    run = Path("runs/demo/own/seed0")
    assert (run / "report.html").stat().st_size > 1e6
    bench("eval", run, "--method", f"{PLUGINS}:Constant", "--split", "train")
    bench(
        "score",
        "--pred",
        run / "pred.json",
        "--gt",
        run / "gt.json",
        "--out",
        "runs",
        "--name",
        "copy",
    )
    rows, printed = rows_of(bench)
    assert (printed.count("Accuracy"), rows["copy"]["mean"]) == (1, rows["own"]["mean"])
    assert rows["own"]["hardware"] != rows["copy"]["hardware"] == ""
    assert "trained on 3 of these scenes" in bench("compare", run / "evals").out


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ({"dataset": "scannet", "aligned": True, "points": "subsampled"}, {"TR3D"}),
        (
            {"dataset": "scannet", "aligned": False, "points": "full"},
            {"Mask3D", "Tangent Faster R-CNN"},
        ),
        (
            {"dataset": "s3dis", "release": "v1.2_aligned", "points": "full"},
            {"TR3D", "Tangent Faster R-CNN"},
        ),
        ({"dataset": "s3dis", "release": "not recorded", "points": "subsampled"}, set()),
        ({"dataset": "sunrgbd", "labels": "v2"}, {"TR3D", "DBSCAN + EPN"}),
        ({"dataset": "sunrgbd", "labels": "v2_complete"}, set()),
        ({"dataset": "sunrgbd", "labels": "v2", "official": False}, set()),
        ({"dataset": "sunrgbd", "labels": "v2", "split": "train"}, set()),
    ],
)
def test_published_figures_stand_only_beside_their_complete_protocol(protocol, expected):
    shown = {each.method for each in published_for({"official": True, "split": "val"} | protocol)}
    assert shown & {"TR3D", "Mask3D", "Tangent Faster R-CNN", "DBSCAN + EPN"} == expected


def test_stray_classes_do_not_part_rows_and_an_edit_ends_a_protocol(bench):
    bench("data", "demo", "--split", "val", "--set", "dataset.rooms=2", "--boxes", "gt.json")
    truth = json.loads(Path("gt.json").read_text())

    def keep(name, label):
        scene = {"boxes": boxes(1), "labels": [label], "scores": [1]}
        Path("pred.json").write_text(json.dumps({"scenes": {"val_0000": scene}}))
        return bench(
            "score", "--pred", "pred.json", "--gt", "gt.json", "--out", "runs", "--name", name
        )

    assert "runs/demo/a/" in keep("a", "chair").err
    truth["scenes"]["val_0000"]["boxes"][0][0] += 1
    Path("gt.json").write_text(json.dumps(truth))
    assert "runs/custom/b/" in keep("b", "chair").err
    Path("gt.json").write_text(json.dumps({"scenes": truth["scenes"]}))
    keep("c", "chair")
    assert "has no lamp" in keep("d", "lamp").err
    assert bench("compare", "runs/custom/c", "runs/custom/d").out.count("Accuracy") == 1


def test_a_subset_has_its_own_leader(bench):
    rows = b"0 0 0 1 1 1\n1 1 1 1 1 1\n"
    s3dis_room(Path("data/s3dis"), 5, "a_1", dict.fromkeys(("window_1", "door_1", "chair_1"), rows))
    for name, labels in ("seven", ["window", "door"]), ("five", ["chair"]):
        scene = {
            "boxes": [[0.5] * 3 + [1, 1, 1, 0]] * len(labels),
            "labels": labels,
            "scores": [1] * len(labels),
        }
        Path("pred.json").write_text(json.dumps({"scenes": {"Area_5_a_1": scene}}))
        bench("score", "--pred", "pred.json", "--data", "s3dis", "--out", "runs", "--name", name)
    printed = bench("compare", "runs").out
    assert "Paired comparison with seven\n" in printed
    assert "Paired comparison with five, five classes" in printed
    assert "five has no detection of: window, door." in printed


def test_seeds_pool_only_the_same_code_and_costs_only_the_same_hardware(bench):
    def run(seed):
        few = "--data", "demo", "--set", "dataset.rooms=3"
        bench("run", "--method", "mine.py:Constant", *few, "--name", "it", "--seed", seed)

    shutil.copy(PLUGINS, "mine.py")
    run(0), run(1)
    stored = json.loads((path := Path("runs/demo/it/seed1/results.json")).read_text())
    stored["environment"]["gpu"], stored["timing"]["latency_ms"] = "Another", 1234.5
    path.write_text(json.dumps(stored))
    printed = bench("compare", "runs").out
    assert re.search(r"it +1234\.5 .* Another", printed)
    assert "it sets dataset.rooms=3." in printed
    Path("mine.py").write_text(PLUGINS.read_text() + "# edited")
    run(2)
    assert bench("compare", "runs").refused("differ in their method file")


def test_one_run_never_counts_twice_and_none_is_overwritten(add, bench):
    add("mine", 5)
    assert add("mine", 9).refused("holds a run")
    assert bench("compare", "runs", "runs/custom/mine/seed0").status == 0
    shutil.copytree("runs", "copy")
    assert bench("compare", "runs", "copy").refused("have the same seed")


def test_mistakes_are_named(add, bench):
    add("mine", 5)
    assert bench("compare", "lost").refused("lost is not a folder")
    assert bench("compare", "runs", "--out", "a.doc").refused(".md", ".pdf")
    assert bench("score", "--pred", "pred.json", "--gt", "gt.json", "--out", "runs").refused(
        "--name"
    )
    Path("runs/custom/mine/seed0/matches.npz").write_bytes(b"PK\x03\x04")
    assert bench("compare", "runs").refused("matches.npz")
    Path("runs/custom/mine/seed0/results.json").rename("runs/custom/mine/seed0/task.json")
    assert bench("compare", "runs").refused("has not finished", "no finished run")


def test_names_stay_text_in_csv_markdown_and_latex(add, bench):
    add(AWKWARD, 5), add("plain", 6)
    assert "'" + AWKWARD in rows_of(bench)[0]
    bench("compare", "runs", "--out", "table.md"), bench("compare", "runs", "--out", "table.tex")
    markdown = Path("table.md").read_text()
    assert r"| =1+1 &lt;script&gt;alert(1)&lt;script&gt; a&amp;b\|c\_d | 1 | 0.500 |" in markdown
    escaped = r"=1+1 \textless{}script\textgreater{}alert(1)\textless{}script\textgreater{} "
    escaped += r"a\&b\textbar{}c\_d & 1 &"
    assert escaped in Path("table.tex").read_text()
    assert not re.search(r"(?<!\\)%", Path("table.tex").read_text().partition("\n")[2])


@pytest.mark.slow
def test_the_page_draws_every_chart_offline_and_names_stay_text(bench, open_page):
    hostile = "</script><b>x</b> %{y} a&b"
    Path("scans").mkdir()
    rows = ["scan,label,cx,cy,cz,dx,dy,dz"]
    for k in range(4):
        np.save(
            f"scans/<i>{k}&.npy", np.random.default_rng(k).uniform([-2, -2, 0], [2, 2, 1], (300, 3))
        )
        rows += [f"<i>{k}&,{label},0,0,0.5,1,1,1" for label in (hostile, "b", "c", "d")]
    Path("labels.csv").write_text("\n".join(rows))
    Path("splits").mkdir()
    Path("splits/val.txt").write_text("<i>0&\n<i>1&\n<i>2&")
    run = "run", "--data", "folder", "--root", "."
    bench(*run, "--method", "dbscan_epn", "--preset", "quick", "--epochs", 2, "--name", AWKWARD)
    bench(*run, "--method", f"{PLUGINS}:Constant")
    assert bench("compare", "runs").status == 0

    page = open_page("report.html")
    assert page.locator("figure:not([hidden]) .main-svg:first-child").count() == 8
    curves = page.evaluate("document.querySelector('[data-chart=training] .plot').data")
    assert [(each["text"], each["x"][-1]) for each in curves] == [
        ("foreground", 2),
        ("instances", 4),
        ("epn", 6),
    ]
    for menu in page.locator("select:visible").all():
        for index in range(menu.locator("option").count()):
            menu.select_option(index=index)
    assert AWKWARD in page.locator("td").all_inner_texts()
    assert AWKWARD in page.locator(".legend span").all_text_contents()
    assert hostile in page.locator(".xtick").all_text_contents()
    assert page.locator("#scene option").first.inner_text().startswith("<i>")
    assert (
        f"{AWKWARD}: foreground uncertainty" in page.locator("#colouring option").all_inner_texts()
    )
    assert page.locator("b, i").count() == 0


@pytest.mark.slow
def test_comparing_imports_neither_torch_nor_wandb(add):
    add("mine", 5)
    command = [sys.executable, "-X", "importtime", "-m", "bench", "compare", "runs"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not {"torch", "wandb"} & {
        line.rpartition("|")[2].strip() for line in done.stderr.splitlines()
    }
