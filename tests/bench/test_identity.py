"""A run, an evaluation and a protocol are known by all that decides their numbers."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bench import __version__, registry
from bench.config import configure
from bench.data import open_splits
from bench.errors import UserError
from bench.provenance import followed_by, same_code, source_of
from tests.bench.cubes import DATASET, side_of
from tests.bench.runs import FEW, PLAIN, PLUGINS, RELEASED, folder, results
from tests.bench.scans import room, scan_folder

CHANGES = {
    "fewer points": lambda scene: scene.thinned(9000),
    "moved points": lambda scene: replace(scene, points=scene.points + 0.002),
    "other colours": lambda scene: replace(scene, colors=scene.colors[:, ::-1]),
}
METHOD = """
from dataclasses import dataclass

from torch import nn
from bench.geometry.scene import Detections
from bench.methods.detector import Detector, Schedule, Stage

@dataclass(frozen=True)
class Config:
    size: float = 1.0
    {setting}

class Net(Detector):
    presets = {{"default": Config({value})}}

    def __init__(self, config, task):
        super().__init__(config, task)
        self.layer = nn.Linear(1, 1)

    def stages(self):
        return [Stage("only", self.layer, Schedule(1), lambda _: self.layer.bias.sum())]

    def detect(self, scenes):
        from {helper} import SCORE

        side = self.config.size * getattr(self.config, "gain", 1)
        return [Detections([[0, 0, 0, side, side, side, 0]], [0], [SCORE]) for _ in scenes]
"""


def write_method(path, helper="helper", setting="", value=""):
    Path(path).write_text(METHOD.format(helper=helper, setting=setting, value=value))


@pytest.fixture
def own_modules(bench, tmp_path, monkeypatch):
    """Puts the working folder on the path. Gives a function that forgets what came from there."""

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] in ("helper", "net")]:
            del sys.modules[name]

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("helper.py").write_text("SCORE = 0.5\n")
    yield forget
    forget()


def install_editable(version="1.2"):
    """What `pip install -e` leaves on the path."""
    for name in "net", "my_net-1.2.dist-info":
        Path(name).mkdir()
    write_method("net/detector.py", helper=".parts")
    Path("net/__init__.py").touch()
    Path("net/parts.py").write_text("SCORE = 0.5\n")
    Path("my_net-1.2.dist-info/METADATA").write_text(f"Name: my-net\nVersion: {version}\n")
    Path("my_net-1.2.dist-info/entry_points.txt").write_text(
        "[bench.methods]\nnet = net.detector:Net\n"
    )


def side(run):
    return json.loads((run / "pred.json").read_text())["scenes"]["val_0000"]["boxes"][0][3]


@pytest.mark.parametrize("change", CHANGES)
def test_other_scans_under_the_same_names_are_another_run_and_another_protocol(change, bench):
    assert bench(*PLAIN, *scan_folder("a"), "--name", "it").status == 0
    other = scan_folder("b", change=CHANGES[change])
    assert bench(*PLAIN, *other, "--name", "it").refused("other points, colours or labels")
    assert bench(*PLAIN, *other, "--name", "other").status == 0
    assert "its scans have other points" in bench("compare", "runs").out


def test_an_unfinished_run_notices_a_training_scan_replaced_with_its_size_and_time(bench):
    data = scan_folder("a")
    bench(*PLAIN, *data, "--name", "it")
    bench(*PLAIN, *data, "--name", "it", "--seed", 1)
    (folder("it", "folder") / "results.json").unlink()
    before = Path("a/s2.npy").stat()
    np.save("a/s2.npy", np.load("a/s2.npy") * np.float32([1, 1, 1, 1, 1, 0.5]))
    os.utime("a/s2.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bench(*PLAIN, *data, "--name", "it").refused("other points")
    bench(*PLAIN, *data, "--name", "it", "--seed", 2)
    assert bench("compare", "runs").refused("differ in their training scans")


def test_a_command_stops_if_its_scans_are_replaced_meanwhile(bench):
    scan_folder("a")
    [running] = open_splits("folder", "a", "train")
    scan_folder("a", change=lambda scene: scene.thinned(9000) if scene.id.endswith("2") else scene)
    open_splits("folder", "a", "train")
    assert running[0].id == "s1"
    with pytest.raises(UserError, match="scene s2 changed while"):
        running[1]


def test_a_scan_counts_as_trained_on_by_its_content_and_not_by_its_name(bench):
    def seen(data):
        evaluation = "eval", folder("it", "folder"), "--method", PLAIN[2], "--json"
        return bench(*evaluation, *data).json["scenes_trained_on"]

    bench(*PLAIN, *scan_folder("a"), "--name", "it")
    assert seen(scan_folder("others", 3, 2, change=lambda _: room(7))) == 0
    assert seen(scan_folder("renamed", change=lambda _: room(2))) == 1
    assert seen(scan_folder("thinned", change=lambda _: room(2).thinned(9000))) == 1


def test_runs_are_seeds_only_if_their_first_weights_were_trained_alike(bench):
    data, other = scan_folder("a"), scan_folder("b", change=CHANGES["fewer points"])
    for seed, (out, own) in enumerate([("A", data), ("A", data), ("B", other)]):
        bench(*PLAIN, *own, "--out", out, "--name", "first", "--seed", seed)
        bench(*PLAIN, *data, "--init", f"{out}/folder/first", "--name", "it", "--seed", seed)
        done = bench("compare", "runs")
        assert done.status == 0 if out == "A" else done.refused("differ in their first weights")


def test_one_models_evaluations_compare_and_are_never_its_seeds(bench):
    bench(*PLAIN, *FEW, "--name", "it")
    evaluation, file = ("eval", folder("it"), "--method", PLAIN[2]), folder("it") / "config.yaml"
    bench(*evaluation)
    stored = folder("it") / "evals/demo-val/results.json"
    stored.write_text(stored.read_text().replace('"evaluation"', '"was"'))
    bench(*evaluation)
    file.write_text(file.read_text().replace("seed: 0", "seed: 1"))
    assert bench(*evaluation, "--json").json["seed"] == 0
    done = bench("compare", folder("it") / "evals")
    assert (done.status, "is newer" in done.err, "±" in done.out) == (0, True, False)


def test_moving_or_copying_a_dataset_changes_nothing(bench):
    bench(*PLAIN, *scan_folder("a"), "--name", "it")
    shutil.copytree("a", "b/c", copy_function=shutil.copyfile)
    elsewhere = *PLAIN, "--data", "folder", "--root", "b/c", "--name", "it"
    assert "This run is finished" in bench(*elsewhere).err
    bench(*elsewhere, "--seed", 1)
    table = bench("compare", "runs").out
    assert ("Mean ± sample" in table, "checked" in table, "comparable" in table) == (
        True,
        False,
        False,
    )


def test_seeds_are_told_apart_by_a_file_that_the_method_imports(bench, own_modules):
    write_method("mine.py")
    run = "run", "--method", "mine.py:Net", *FEW, "--name", "it"
    bench(*run)
    Path("unrelated.py").write_text("")
    Path("helper.py").write_bytes(b"SCORE = 0.5\r\n")
    bench(*run, "--seed", 1)
    assert bench("compare", "runs").status == 0
    Path("helper.py").write_text("SCORE = 0.6\n")
    assert bench(*run).refused("other code")
    bench(*run, "--seed", 2)
    assert bench("compare", "runs").refused("differ in their code")


def test_the_cache_notices_a_file_that_a_dataset_imports(bench, own_modules):
    source = "from helper import SCORE" + DATASET.format(count=1, side="SCORE", offset=0)
    Path("cubes.py").write_text(source)
    for size in 0.5, 0.75:
        Path("helper.py").write_text(f"SCORE = {size}\n")
        own_modules()
        assert side_of(bench("data", "cubes.py:Cubes", "--root", ".", "--json")) == size


def test_an_installed_plugins_version_commit_and_source_are_recorded(bench, own_modules):
    install_editable()
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for step in "init", "add net", "commit --no-gpg-sign -m all":
        subprocess.run([*git, *step.split()], check=True, capture_output=True)
    run = "run", "--method", "net", *FEW, "--name", "it"
    bench(*run)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    code = results("it")["code"]
    assert (code["package"], code["version"], code["commit"]) == ("my-net", "1.2", head)
    Path("net/parts.py").write_text("SCORE = 0.6\n")
    own_modules()
    bench(*run, "--seed", 1)
    assert bench("compare", "runs").refused("differ in their code")
    shutil.rmtree("my_net-1.2.dist-info")
    assert bench("eval", folder("it")).refused("Install my-net 1.2")


def test_a_run_that_outlived_an_edit_is_a_seed_of_neither_version(bench, own_modules):
    write_method("mine.py")
    run = "run", "--method", "mine.py:Net", *FEW, "--name", "it"
    bench(*run)
    (folder("it") / "results.json").unlink()
    Path("helper.py").write_text("SCORE = 0.6\n")
    assert "has changed" in bench(*run).err
    assert "This run is finished" in bench(*run).err
    bench(*run, "--seed", 1)
    assert bench("compare", "runs").refused("differ in their code")


def test_a_built_in_method_is_known_by_its_own_source_within_one_version():
    tr3d, votenet = (registry.load("method", name) for name in ("tr3d", "votenet"))
    assert (tr3d.code["package"], tr3d.code["version"]) == ("scanbench", __version__)
    assert tr3d.code["source"] == source_of(tr3d.cls) != votenet.code["source"]
    edited = {**tr3d.code, "source": "edited"}
    assert same_code(tr3d.code, edited) is False
    assert same_code(tr3d.code, later := edited | {"version": "9"}) is None
    assert followed_by(tr3d.code, later) == later


def test_a_comparison_says_what_it_could_not_check_of_an_earlier_run(bench):
    data = scan_folder("a")
    for seed in 0, 1:
        bench(*PLAIN, *data, "--name", "it", "--seed", seed)
    old = results("it", "folder")
    del old["protocol"]["scans"], old["code"], old["training_scans"], old["generated"]
    (folder("it", "folder") / "results.json").write_text(json.dumps(old))
    table = bench("compare", "runs").out
    assert "Mean ± sample" in table
    assert "scored on could not be checked: it" in table
    assert "had the same code and the same training points could not be checked" in table


def test_evaluations_of_other_scans_or_labels_are_all_kept_and_a_repeat_is_not(bench):
    bench(*PLAIN, *(plain := scan_folder("a")), "--name", "it")
    relabelled = scan_folder("c", rename=lambda name: name)
    Path("c/labels.csv").write_text(Path("c/labels.csv").read_text().replace("\ns0,", "\ns1,", 1))
    for data in (
        plain,
        scan_folder("b", change=CHANGES["fewer points"]),
        relabelled,
        plain,
        relabelled,
    ):
        assert bench("eval", folder("it", "folder"), "--method", PLAIN[2], *data).status == 0
    assert len(list(folder("it", "folder").glob("evals/folder-val*/results.json"))) == 3


@pytest.mark.parametrize("stored", ["now", "0.2.0"])
def test_an_edit_of_a_runs_config_is_recorded_by_eval(stored, bench):
    run = Path(shutil.copytree(RELEASED.parents[1] / "0.2.0/tr3d-quick", "old"))
    if stored == "now":
        bench("run", "--config", run / "config.yaml", "--epochs", 1, "--name", "it")
        run = folder("it", "demo_frames")
    plain = bench("eval", run, "--json").json
    (file := run / "config.yaml").write_text(file.read_text().replace("views: 1", "views: 2"))
    done = bench("eval", run, "--json")
    assert (plain["edited"], done.json["edited"]) == ({}, {"model.views": 2})
    assert done.json["overrides"] == plain["overrides"] | {"model.views": 2}
    assert "has been edited" in done.err
    assert len(list(run.glob("evals/*/results.json"))) == 2
    if stored == "now":
        assert bench("run", "--config", file, "--name", "it").refused("views=1, not 2", "edited")


@pytest.mark.parametrize("says_so", [True, False])
def test_a_setting_added_without_since_takes_its_plain_default_in_a_stored_run(
    says_so, bench, own_modules
):
    write_method("mine.py")
    bench("run", "--method", "mine.py:Net", *FEW, "--name", "it")
    write_method("mine.py", setting="gain: float = 1.0", value="gain=3.0")
    file = folder("it") / "config.yaml"
    if says_so:
        copy = shutil.copy(file, "copy.yaml")
        assert configure("mine.py:Net", file=copy).settings.model.gain == 1
    else:
        file.write_text(re.sub(r"complete: \d+\n", "", file.read_text()))
    assert bench("eval", folder("it"), "--method", "mine.py:Net", "--json").json["edited"] == {}
    assert side(folder("it") / "evals/demo-val") == 1


@pytest.mark.parametrize(
    "setting",
    [
        "dict = None",
        "dict[str, float] = None",
        "tuple = ('1', 2)",
        "int = 0.5",
        "object = len",
        "float = float('inf')",
    ],
)
def test_a_setting_that_cannot_be_stored_is_refused_before_training(setting, bench, own_modules):
    value = "weights={'a': 1.0}" if setting.startswith("dict") else ""
    write_method("mine.py", setting=f"weights: {setting}", value=value)
    assert bench("run", "--method", "mine.py:Net", *FEW).refused("model.weights cannot be stored")
    assert not Path("runs").exists()


def test_lines_removed_from_a_copy_take_the_presets_values_with_a_notice(notices, tmp_path):
    config = configure("tr3d", "demo", "quick")
    (file := tmp_path / "copy.yaml").write_text(config.to_yaml().replace("  square: true\n", ""))
    assert configure(file=file) == config
    [notice] = notices()
    assert "model.square" in notice


def test_a_shared_run_names_the_file_that_it_needs(bench):
    bench("run", "--method", f"{PLUGINS}:Constant", *FEW, "--name", "it")
    assert bench("eval", folder("it")).refused("--method path/to/plugins.py:Constant")
