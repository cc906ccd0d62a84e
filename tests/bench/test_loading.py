"""How batches get from a loader's workers to the training process."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from bench.datasets.demo import Demo
from bench.errors import UserError
from bench.geometry.scene import GroundTruth, Scene
from bench.parcel import Parcel, packed, unpacked
from tests.bench.runs import PLAIN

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


def received(batches):
    return list(DataLoader(batches, batch_size=None, num_workers=1, collate_fn=packed))


@pytest.mark.parametrize("shared_memory", [True, False])
def test_a_batch_arrives_whole_with_or_without_shared_memory(shared_memory, monkeypatch):
    def full(_):
        raise RuntimeError("unable to allocate shared memory")

    if not shared_memory:
        monkeypatch.setattr(torch.Tensor, "share_memory_", full)
    parcels = received(BATCHES)
    assert isinstance(parcels[0], Parcel) == shared_memory
    for batch, parcel in zip(BATCHES, parcels, strict=True):
        np.testing.assert_equal(list(map(arrays, unpacked(parcel))), list(map(arrays, batch)))


def test_arrays_are_writable_views_of_the_block_and_an_error_travels_too():
    parcel, error = received([[ROOM], UserError("no such scene")])
    [room] = unpacked(parcel)
    assert np.shares_memory(room.points, parcel.block.numpy())
    assert room.points.flags.writeable
    assert len(parcel.head) < 2000
    assert str(unpacked(error)) == "no such scene"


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
