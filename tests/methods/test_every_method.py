"""What holds for each installed method, with random weights."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.datasets.demo import Demo
from bench.devices.memory import within_gpu_memory
from bench.doctor.untrained import untrained
from bench.engine.evaluation import detect_scene
from bench.errors import UserError
from bench.geometry.scene import Scene
from bench.methods.detector import total_loss
from tests.methods.registered import METHODS

ROOM = Demo(Path(), Demo.defaults).read("val_0000")


def built(method, preset):
    return untrained(method, preset, torch.device("cpu"))


@pytest.mark.parametrize("method", METHODS)
def test_a_scenes_detections_depend_on_neither_its_batch_nor_its_place(method):
    detector = built(method, "quick")
    scenes = [ROOM.without_truth().thinned(count) for count in (15_000, 200, 0)]

    def detect(*batch):
        torch.manual_seed(0)
        with torch.no_grad():
            return detector.detect(batch)

    [alone] = detect(scenes[0])
    assert len(alone)
    for together in detect(*scenes)[0], detect(*scenes[::-1])[-1]:
        np.testing.assert_allclose(np.sort(together.scores), np.sort(alone.scores), atol=1e-4)


@pytest.mark.parametrize("preset", ["paper", "quick"])
@pytest.mark.parametrize("method", METHODS)
def test_a_far_outlier_costs_no_memory(method, preset):
    detector = built(method, preset)
    room = ROOM.thinned(3000)
    points = room.points.copy()
    points[1:3] = [5000, -5000, 5000], [0, 0, -4000]
    scene = replace(room, points=points)
    assert np.isfinite(detect_scene(detector, scene, 0).detections.boxes).all()
    assert all(total_loss(stage.loss([scene])).isfinite() for stage in detector.stages())


def test_an_outlier_too_far_for_any_grid_is_named_as_the_cause():
    scene = Scene("a", [[0, 0, 0], [1, 1, 1], [1e30, 1e30, 1e30]])
    with pytest.raises(UserError, match="remove far outliers"):
        detect_scene(built("tr3d", "quick"), scene, 0)


@pytest.mark.parametrize("method", METHODS)
def test_each_stage_of_each_method_has_a_setting_to_name(method):
    detector = built(method, "paper")
    for stage in detector.stages():
        size = stage.schedule.batch_size
        remedy = rf"schedule.batch_size from {size}," if size > 1 else r"(voxel_size|points) from"
        guard = within_gpu_memory("here", detector.config, stage.schedule)
        with pytest.raises(UserError, match=remedy), guard:
            raise torch.OutOfMemoryError
