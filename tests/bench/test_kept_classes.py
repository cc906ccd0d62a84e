"""Fine-tuning on a folder keeps the classes of the first weights."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bench.config import BUNDLED, RunOptions, configure
from bench.datasets.augmentation import Augmentation
from bench.datasets.synthetic import Synthetic
from bench.engine.batches import Batches
from bench.engine.job import Job
from bench.store.run_folder import RunFolder
from bench.trained import load_detector
from tests.bench.runs import RELEASED, folder
from tests.bench.scans import scan_folder

INIT = {"train.init": "pretrained"}
BRIEFLY = "--epochs", 1, "train.validations=0", "--name", "it"


def own_labels(scene):
    """Its first object is a `Bed`, and its second a `lamp`, whatever they are."""
    truth = replace(scene.truth, boxes=scene.truth.boxes[:2], labels=[1, 0], instances=None)
    return replace(scene, truth=truth)


@pytest.fixture
def data(bench):
    names = {"bed": "Bed", "cabinet": "lamp"}
    return scan_folder("site", 5, change=own_labels, rename=names.get)


def job(**settings):
    config = configure(data="folder", settings=INIT | settings)
    return Job.of(config, RunOptions("site", device="cpu"))


def test_the_tuned_model_has_the_folders_classes_and_still_finds_the_others(bench, data):
    assert "fade" not in bench("run", "--init", "pretrained", *data, *BRIEFLY).err
    run = folder("it", "folder")
    others = [name for name in Synthetic.classes if name != "bed"]
    assert list(load_detector(run).task.classes) == ["Bed", "lamp", *others]
    assert bench("eval", run, *scan_folder("all", 3, 2), "--json").json["box"]["mAP25"] > 0.7
    assert "finished" in bench("run", "--init", "pretrained", *data, *BRIEFLY).err
    again = job(**{"train.init": str(run)})
    assert (len(again.data.classes), bool(again.rehearsal)) == (19, True)


def test_kept_classes_keep_their_boxes_sizes(data):
    ours, theirs = job().data.task, RunFolder(BUNDLED).read_training_data().task
    sizes = (task.sizes[task.labels == task.classes.index("sofa")] for task in (ours, theirs))
    np.testing.assert_array_equal(*sizes)


def test_it_can_be_turned_off(data):
    plain = job(**{"train.keep_classes": "false"})
    assert (plain.data.classes, plain.rehearsal) == (("Bed", "lamp"), None)
    assert plain.config.overrides.keys() == configure(data="demo", settings=INIT).overrides.keys()
    assert plain.config.settings.model.schedule.learning_rate == 2e-4


def test_it_is_the_default_only_for_fine_tuning_on_a_folder(tmp_path):
    def keeps(*arguments, **named):
        return configure(*arguments, **named).settings.train.keep_classes

    assert keeps(data="folder", settings=INIT)
    assert not keeps(data="demo", settings=INIT)
    assert not keeps("tr3d", "folder")
    released = RELEASED.parents[1] / "0.2.0/unfinished/config.yaml"
    assert not keeps(data="folder", file=released)
    assert not keeps(data="folder", file=shutil.copy(released, tmp_path))


def test_every_other_scene_brings_a_room_however_the_batch_is_shared(data):
    made = job()
    whole = Batches(made.training, Augmentation(), 4, 0, rehearsal=made.rehearsal)
    parts = replace(whole, parts=3)
    scenes = {scene.id: scene for scene in whole[1]}
    shared = {scene.id: scene for item in (3, 4, 5) for scene in parts[item]}
    assert (len(scenes), scenes.keys()) == (6, shared.keys())
    assert all(np.array_equal(scenes[id].points, shared[id].points) for id in scenes)
    rehearsed = whole[1][-1]
    original = Synthetic(Path(), Synthetic.defaults).read(rehearsed.id)
    names = [made.data.classes[k].lower() for k in rehearsed.truth.labels]
    assert names == [Synthetic.classes[k] for k in original.truth.labels]


@pytest.mark.parametrize("method", ["tr3d", "votenet", "tangent_frcnn", "dbscan_epn"])
def test_any_method_keeps_them_and_says_that_they_fade_without_rehearsal(bench, data, method):
    source = RELEASED.parents[1] / f"0.2.0/{method}-quick"
    done = bench("run", "--init", source, *data, *BRIEFLY)
    assert "shows them: bookshelf, cabinet, chair, sofa, table" in done.err
    assert len(load_detector(folder("it", "folder")).task.classes) == 7
