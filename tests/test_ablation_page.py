import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs/ablation.md").read_text()


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.slow
def test_the_commands_of_the_page_make_the_table_and_the_figures(tmp_path):
    def shell(script):
        site = os.pathsep.join([str(tmp_path / "site"), *filter(None, [os.getenv("PYTHONPATH")])])
        environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": site}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    script = "".join(blocks("sh"))
    script = script.replace("pip install -e", '"$PYTHON" -m pip install --no-deps --target site')
    script = script.replace("bench run", "bench run --epochs 1 --set dataset.rooms=3")
    shell('bench() { "$PYTHON" -m bench "$@"; }\n' + script)
    assert len(list(tmp_path.glob("runs/demo/*/seed[01]/results.json"))) == 4
    for rate in 0.001, 0.004:
        assert rf"default learning\_rate={rate}" in (tmp_path / "table.tex").read_text()
    for name in "scenes.pdf", "charts.pdf":
        assert (tmp_path / name).read_bytes().startswith(b"%PDF")
    if shutil.which("pdflatex"):
        (tmp_path / "paper.tex").write_text(*blocks("latex"))
        shell("pdflatex -halt-on-error paper; pdflatex -halt-on-error paper")
        assert not re.search("undefined|Overfull", (tmp_path / "paper.log").read_text())
