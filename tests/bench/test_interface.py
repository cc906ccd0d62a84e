"""What a method may ask of the harness."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from bench import registry
from bench.contract import check_method
from bench.data import open_splits
from bench.geometry import channels
from bench.geometry.scene import Scene
from bench.provenance import source_of
from bench.results.result import Result
from bench.trained import load_detector
from tests.bench.runs import BENCH, FEW, ended, folder, same, start, weights

PLUGINS = Path(__file__).with_name("interface_plugins.py")
EXAMPLE = f"{Path(__file__).parents[2]}/examples/query_detector.py:QueryDetector"


def command(method, name, *more):
    return "run", "--method", f"{PLUGINS}:{method}", *FEW, "--name", name, "--device", "cpu", *more


def logged(name):
    return {name: value for *_, name, value in Result.read(folder(name)).training_log()}


def test_named_losses_are_summed_and_each_is_logged_and_on_the_page(bench):
    assert bench(*command("Base", "it")).status == 0
    assert [weights("it")[name].item() for name in "ab"] == pytest.approx([-10, -10], abs=1e-4)
    # Over the ten steps, each weight is −4.5 on average.
    expected = {"loss": -10.5, "loss_first": -1.5, "loss_second": -9}
    assert {name: logged("it")[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert "loss_second" in (folder("it") / "report.html").read_text()


@pytest.mark.parametrize(
    ("fault", "message"),
    [("nan", "loss_second of stage only is nan"), ("many", "unlike 'second'"), ("plain", "unlike")],
)
def test_a_bad_term_of_the_loss_is_named(fault, message, bench, monkeypatch):
    monkeypatch.setenv("FAULT", fault)
    assert bench(*command("BadLoss", "it")).refused(message)


def test_a_parameter_group_has_its_own_rate(bench):
    bench(*command("Groups", "it"))
    assert [weights("it")[name].item() for name in "ab"] == pytest.approx([-1, -10], abs=1e-4)


def test_a_micro_batch_without_scenes_allows_an_empty_parameter_group(bench):
    # Of three rooms, the second batch has one, which leaves its second micro-batch empty.
    assert bench(*command("EmptyGroup", "it")).status == 0
    assert [weights("it")[name].item() for name in "ab"] == pytest.approx([-2, -2], abs=1e-4)


def test_the_weights_end_as_their_moving_average(bench):
    bench(*command("Base", "it", "model.ema_decay=0.4"))
    average = -1
    for step in range(2, 11):
        decay = min(0.4, step / (9 + step))
        average = decay * average + (1 - decay) * -step
    assert weights("it")["a"].item() == pytest.approx(average, abs=1e-4)


def test_micro_batches_give_the_steps_of_whole_batches(bench):
    bench(*command("Mean", "whole", "--set", "dataset.rooms=7"))
    assert Path("passes").read_text().split() == list("5252")
    Path("passes").unlink()
    bench(*command("Mean", "split", "--set", "dataset.rooms=7", "model.micro_batches=3"))
    assert Path("passes").read_text().split() == list("2211122111")
    torch.testing.assert_close(weights("split"), weights("whole"))
    assert logged("split") == pytest.approx(logged("whole"))


@pytest.mark.slow
def test_micro_batches_on_two_devices_do_too(bench):
    bench(*command("Mean", "whole", "--set", "dataset.rooms=7"))
    split = command("Mean", "split", "--set", "dataset.rooms=7", "model.micro_batches=2")
    assert ended(start(*BENCH, *split, "--devices", 2)).status == 0
    torch.testing.assert_close(weights("split"), weights("whole"))
    assert logged("split") == pytest.approx(logged("whole"))


def test_after_step_sees_each_steps_progress_once(bench):
    bench(*command("Momentum", "it", "model.micro_batches=2", "model.batch_size=2"))
    assert weights("it")["teacher"].item() == pytest.approx(5.5)


@pytest.mark.parametrize("method", ["Momentum", "Prepared", "Intensity"])
def test_they_resume_to_the_same_weights_and_take_awkward_scenes(method, bench):
    done = bench("plugin", "check", f"{PLUGINS}:{method}")
    assert "keeps the contract" in done.out, done.err


@pytest.mark.slow
def test_prepare_runs_in_the_workers_with_our_operators_and_the_same_draws(bench):
    bench(*command("Prepared", "alone"))
    Path("in the main process").unlink()
    assert bench(*command("Prepared", "workers", "--workers", 2)).status == 0
    assert [path.name for path in Path().glob("in *")] == ["in a worker"]
    assert same(weights("alone"), weights("workers"))


def test_prepared_tensors_arrive_on_the_device(bench, gpu):
    assert bench(*command("Prepared", "it", "--device", "cuda", "--workers", 0)).status == 0


def test_missing_channels_are_computed_once_and_for_any_caller(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    computed, surface = [], channels._Surface
    monkeypatch.setattr(channels, "_Surface", lambda it: computed.append(it.id) or surface(it))
    for name in "first", "second":
        assert bench(*command("Normals", name)).status == 0
    assert len(computed) == len(set(computed)) == 6

    scene = open_splits("demo", split="val", settings={"dataset.rooms": 3})[0][0]
    detector = load_detector(folder("first"), f"{PLUGINS}:Normals")
    [found] = detector.detect([Scene("mine", scene.points)])
    stored = json.loads((folder("first") / "pred.json").read_text())["scenes"][scene.id]
    assert found.scores.tolist() == stored["scores"]
    assert 0.15 < found.scores[0] < 0.6

    for path in (tmp_path / "cache").glob("*/normal-*/*"):
        path.write_bytes(path.read_bytes()[:100])
    scored = bench("eval", folder("first"), "--method", f"{PLUGINS}:Normals", "--json")
    assert scored.json["box"] == Result.read(folder("first")).results["box"]


def test_a_channel_that_cannot_be_computed_is_asked_for_before_training(bench):
    assert bench(*command("Intensity", "it")).refused("needs the channel 'intensity'")
    assert not Path("runs").exists()


def test_a_datasets_own_channels_come_through_the_cache(bench):
    Path("lit.py").write_text(
        "from dataclasses import replace\n"
        "from bench.datasets.demo import Demo\n"
        "class Lit(Demo):\n"
        "    def read(self, id):\n"
        "        scene = super().read(id)\n"
        "        own = {'normal': scene.points * 0 + [0, 0, 1], 'intensity': scene.points[:, 0]}\n"
        "        return replace(scene, channels=own)\n"
    )
    [split] = open_splits("lit.py:Lit", split="val", settings={"dataset.rooms": 3})
    scene = split.with_channels(["normal", "intensity"])[0]
    np.testing.assert_array_equal(scene.channels["intensity"], scene.points[:, 0])
    assert (scene.channels["normal"] == [0, 0, 1]).all()


def write_plugin(place, value, line):
    Path(place, "parts").mkdir(parents=True, exist_ok=True)
    Path(place, "parts/depth.py").write_text(f"DEPTH = {value}\n")
    Path(place, "backbone.py").write_text(f"from {'.' * ('.' in line)}parts.depth import DEPTH\n")
    Path(place, "net.py").write_text(
        f"from bench.methods.detector import Detector\n{line}\n"
        "class Net(Detector):\n    depth = backbone.DEPTH\n    def detect(self, scenes): ...\n"
    )
    return registry.load("method", f"{place}/net.py:Net", allow_file=True)


@pytest.mark.parametrize("line", ["import backbone", "from . import backbone"])
def test_a_plugin_file_imports_the_files_beside_it_as_they_are_now(line, tmp_path):
    first, other = write_plugin(tmp_path / "a", 1, line), write_plugin(tmp_path / "b", 22, line)
    edited = write_plugin(tmp_path / "b", 333, line)
    again = write_plugin(tmp_path / "a", 1, line)
    assert [each.cls.depth for each in (first, other, edited, again)] == [1, 22, 333, 1]
    assert len({each.code["source"] for each in (first, other, edited)}) == 3
    assert first.code["source"] == source_of(again.cls)


@pytest.mark.slow
def test_the_query_detector_keeps_the_contract():
    check_method(EXAMPLE, "default")
