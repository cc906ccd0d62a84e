"""How batches get from a loader's workers to the training process."""

import pickle
import time
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bench.datasets.demo import Demo
from bench.engine.loader import Loader
from bench.errors import UserError
from bench.geometry.scene import GroundTruth, Scene
from tests.bench.cubes import cubes
from tests.bench.runs import PLAIN, PLUGINS

ROOM = Demo(Path(), Demo.defaults).read("val_0000")
BATCHES = [
    [ROOM, ROOM.thinned(3)],
    [Scene("strided", np.asfortranarray(ROOM.points)), Scene("gaps", ROOM.points[::2])],
    [Scene("none", np.zeros((0, 3)), truth=GroundTruth.empty())],
    [],
]


def arrays(scene):
    truth = vars(scene.truth).values() if scene.truth else ()
    return [scene.id, scene.points, scene.colors, scene.origin, *truth]


def spawn_workers(monkeypatch):
    monkeypatch.setattr("bench.engine.loader.sys", SimpleNamespace(platform="win32"))
    for name in "Process", "Queue", "Event":
        monkeypatch.setattr(f"torch.multiprocessing.{name}", getattr(get_context("spawn"), name))


def received(batches, workers):
    loader = Loader(batches, range(len(batches)), workers)
    return [loader.received(each, pinned=False) for each in loader]


@pytest.mark.parametrize("way", ["shared", "too large for a slot", "spawned", "no worker"])
def test_a_batch_arrives_whole(way, monkeypatch):
    if way == "too large for a slot":
        monkeypatch.setattr("bench.engine.loader._SLOT_BYTES", 4096)
    if way == "spawned":
        spawn_workers(monkeypatch)
    *batches, error = received([*BATCHES, UserError("no such scene")], int(way != "no worker"))
    assert str(error) == "no such scene"
    for sent, batch in zip(BATCHES, batches, strict=True):
        np.testing.assert_equal(list(map(arrays, batch)), list(map(arrays, sent)))
        assert all(scene.points.flags.writeable for scene in batch)


@pytest.mark.slow
def test_spawned_workers_load_a_dataset_from_a_file(bench, monkeypatch):
    spawn_workers(monkeypatch)
    done = bench("run", "--method", f"{PLUGINS}:Averaged", "--data", *cubes(), "--workers", 1)
    assert (done.status, "Results are in" in done.out) == (0, True), done.err


def test_slots_are_used_again_but_no_batch_is_overwritten_however_slow_the_training():
    batches = [[np.full(10 ** (step * 3 % 7), step)] for step in range(30)]
    loader, kept = Loader(batches, range(3, 30), 2), []
    for parcel in loader:
        assert len(pickle.dumps(parcel)) < 1000
        time.sleep(0.02)
        kept.append(loader.received(parcel, pinned=False))
    np.testing.assert_equal(kept, batches[3:])


def test_workers_make_each_renewed_room_once_and_leave_nothing(bench, monkeypatch, tmp_path):
    def read(_, scene_id):
        with Path("made").open("a") as file:
            file.write(f"{scene_id}\n")
        return ROOM.thinned(2000)

    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("bench.datasets.synthetic.Synthetic.read", read)
    data = "--data", "synthetic", "dataset.rooms=16", "model.schedule.batch_size=1"
    assert bench(*PLAIN, *data, "--epochs", 12, "--workers", 3).status == 0
    renewed = [id for id in Path("made").read_text().split() if id.count("_") == 2]
    # Two workers can meet a room at once, where one epoch gives way to the next.
    assert len(set(renewed)) == 32 <= len(renewed) <= 44
    assert not [path for path in temporary.glob("tmp*") if path.is_dir()]
