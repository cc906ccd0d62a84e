"""AP by class in every format, and LaTeX as papers have it."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bench.reports.latex import latex_text

AWKWARD = '_a&b $x^2$ 5% #1 "é" --λ~ {[}'
ABLATED = "tr3d-quick nms_iou=0.3"


@pytest.fixture
def add(bench):
    """Keeps a run that finds so many of each class's four objects, in each of two rooms."""

    def add(name, found, seed=0):
        def scenes(counts):
            labels = [label for label, count in counts.items() for _ in range(count)]
            boxes = [[3 * k, 0, 0, 1, 1, 1, 0] for count in counts.values() for k in range(count)]
            return {
                id: {"boxes": boxes, "labels": labels, "scores": [1] * len(boxes)} for id in "ab"
            }

        truth = {"classes": [*found, "absent"], "scenes": scenes(dict.fromkeys(found, 4))}
        Path("gt.json").write_text(json.dumps(truth))
        Path("pred.json").write_text(json.dumps({"scenes": scenes(found)}))
        row = "--out", "runs", "--name", name, "--seed", seed
        done = bench("score", "--pred", "pred.json", "--gt", "gt.json", *row)
        assert done.status == 0, done.err

    return add


@pytest.fixture
def two_methods(add):
    add(ABLATED, {"bed": 4, "sofa": 1})
    add(ABLATED, {"bed": 4, "sofa": 3}, seed=1)
    add("plain", {"bed": 4, "sofa": 0})


def written(bench, name):
    assert bench("compare", "runs", "--out", name).status == 0
    return Path(name).read_text()


def test_ap_by_class_is_the_mean_over_seeds_in_every_format(two_methods, bench):
    assert re.search(
        r"sofa +0\.500 +0\.000\nabsent +n/a +n/a\n", bench("compare", "runs", "--out", "a.md").out
    )
    assert "| sofa | 0.500 | 0.000 |" in Path("a.md").read_text()
    rows = csv.DictReader(written(bench, "a.csv").splitlines())
    [row] = (r for r in rows if (r["method"], r["measure"]) == (ABLATED, "AP@0.5, sofa"))
    assert (row["class"], row["mean"], row["best_seed"]) == ("sofa", "0.5", "0.75")


def test_latex_has_percentages_the_best_seed_and_all_ties_in_bold(two_methods, bench):
    tex = written(bench, "a.tex")
    name = r"tr3d-quick nms\_iou=0.3"
    assert name + r" & 2 & \textbf{75.0}{\scriptsize\,$\pm$\,17.7} & \textbf{87.5} &" in tex
    assert name + r" & \textbf{100.0} & \textbf{50.0} & n/a & \textbf{75.0} \\" in tex
    assert r"plain & \textbf{100.0} & 0.0 & n/a & 50.0 \\" in tex
    assert r"\caption{Box mAP (\%) on custom labels.}" in tex
    assert r"\label{tab:custom-labels-map}" in tex
    assert "training noise was not measured: plain." in tex


def test_latex_keeps_hyphens_apart_and_guards_letters_that_pdflatex_lacks():
    assert latex_text("--é λ") == r"-{}-é {\ifdefined\Umathcode λ\else[U+03BB]\fi}"


def test_cost_has_gigaflops_where_a_run_recorded_them(add, bench):
    for name, flops in ("new", 12.34e9), ("old", None):
        add(name, {"bed": 1})
        stored = json.loads((path := Path(f"runs/custom/{name}/seed0/results.json")).read_text())
        stored |= {"flops": flops, "environment": {"gpu": "Card", "cpu": "", "cores": 1}}
        path.write_text(json.dumps(stored))
    markdown = written(bench, "a.md")
    assert re.search(r"\| new .* \| 12\.3 \| Card", markdown)
    assert re.search(r"\| old .* \| n/a \| Card", markdown)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_latex_of_200_classes_compiles_and_fits_the_page(columns, add, bench):
    classes = [AWKWARD, *(f"a kind of furniture {k}" for k in range(199))]
    for name, seed in (AWKWARD, 0), (ABLATED, 0), (ABLATED, 1):
        add(name, dict.fromkeys(classes, 2 + seed), seed)
    assert written(bench, "tables.tex").count("furniture 198}") == 2
    Path("paper.tex").write_text(
        rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}"
        r"\begin{document}Table~\ref{tab:custom-labels-ap50}\input{tables}\end{document}"
    )
    for _ in range(2):
        command = "pdflatex", "-interaction=nonstopmode", "-draftmode", "paper.tex"
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
    assert not re.findall("Overfull.*|LaTeX Warning.*", done.stdout)
