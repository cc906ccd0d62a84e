import json
from pathlib import Path

import numpy as np
import pytest

from bench.data import open_splits
from bench.datasets.scannet.dataset import ScanNet
from bench.geometry.boxes import points_in_boxes
from tests.datasets.trees import POINTS, scannet_scan


def first_scene(root, **settings):
    changes = {f"dataset.{name}": value for name, value in settings.items()}
    return open_splits("scannet", root, settings=changes)[0][0]


def test_scans_are_aligned_by_default(tmp_path):
    scannet_scan(tmp_path, "scene0000_00")
    scene = first_scene(tmp_path)
    assert scene.truth.boxes.tolist() == [[9.5, 1, 0.5, 1, 2, 1, 0], [4, 5.5, 1.5, 2, 1, 3, 0]]
    assert [ScanNet.classes[label] for label in scene.truth.labels] == ["chair", "sofa"]
    assert scene.truth.instances.tolist() == [0, 0, 1, 1, -1, -1]
    np.testing.assert_allclose(scene.colors[0], [1, 0.2, 0])

    unaligned = first_scene(tmp_path, aligned=False)
    assert unaligned.points.tolist() == POINTS.tolist()
    assert unaligned.truth.boxes[0].tolist() == [1, 0.5, 0.5, 2, 1, 1, 0]


def test_objects_listed_twice_give_one_box(tmp_path):
    scannet_scan(tmp_path, "scene0217_00", [("office chair", [7]), ("couch", [40])] * 2)
    assert len(first_scene(tmp_path).truth) == 2


def test_the_split_is_by_room():
    rooms = [
        ScanNet(Path(), ScanNet.defaults).official_split(f"scene{k:04}_01") for k in range(807)
    ]
    assert [rooms.count(split) for split in ("train", "val", "test")] == [565, 142, 100]
    assert (rooms[0], rooms[11], rooms[704], rooms[707]) == ("train", "val", "val", "test")


def test_a_test_scan_loads_but_is_never_scored_as_empty(tmp_path, bench):
    scannet_scan(tmp_path, "scene0707_00", groups=None)
    scene = first_scene(tmp_path)
    assert (scene.points.tolist(), scene.truth) == (POINTS.tolist(), None)
    Path("pred.json").write_text('{"scenes": {}}')
    done = bench(
        "score", "--pred", "pred.json", "--data", "scannet", "--root", ".", "--split", "test"
    )
    assert done.refused("unlabelled", "scene0707_00")


@pytest.mark.parametrize("ending", [".ply", "segs.json", "aggregation.json", "_00.txt", ".tsv"])
@pytest.mark.parametrize("kept", [None, 0.4, 0.9])
def test_a_missing_or_truncated_file_is_named(ending, kept, tmp_path, bench):
    scannet_scan(tmp_path, "scene0000_00")
    [file] = tmp_path.rglob("*" + ending)
    content = file.read_bytes().removesuffix(b"colorHeight = 968\n")
    if kept:
        file.write_bytes(content[: int(kept * len(content))])
    else:
        file.unlink()
    assert bench("data", "scannet", "--root", tmp_path).refused(file.name)


def test_votenets_layout_gives_each_instance_its_box(tmp_path, bench):
    arrays = {
        "vert": np.c_[POINTS, np.full((6, 3), 51)].astype(np.float32),
        "ins_label": np.uint32([4, 4, 9, 9, 2, 0]),
        "sem_label": np.uint32([5, 5, 5, 5, 1, 0]),
        # The first box lost all its points to subsampling.
        "bbox": [[20, 0, 0, 1, 1, 1, 5], [1, 0.5, 0.5, 2.1, 1, 1, 5], [5.5, 6, 1.5, 1, 2, 3, 5]],
    }
    for kind, array in arrays.items():
        np.save(tmp_path / f"scene0011_00_{kind}.npy", array)
    truth = first_scene(tmp_path).truth
    assert truth.boxes[1].tolist() == [1, 0.5, 0.5, 2.1, 1, 1, 0]
    assert (truth.labels.tolist(), truth.instances.tolist()) == ([2] * 3, [1, 1, 2, 2, -1, -1])

    command = "data", "scannet", "--root", tmp_path
    assert bench(*command, "--set", "dataset.aligned=false").refused("only aligned scans")
    np.save(tmp_path / "scene0011_00_ins_label.npy", [1, 2])
    assert bench(*command).refused("scene0011_00_ins_label.npy", "shape (6,)")


@pytest.mark.parametrize("layout", ["scannet_raw", "scannet_votenet"])
def test_the_real_scan_has_its_27_boxes(layout, real_data):
    expected = json.loads((real_data / "scannet_raw/expected_boxes.json").read_text())
    [(id, objects)] = expected["scenes"].items()
    scene = first_scene(real_data / layout)
    assert (scene.id, len(scene.truth)) == (id, 27)
    np.testing.assert_allclose(scene.truth.boxes, objects["boxes"], rtol=0, atol=1e-5)
    assert [ScanNet.classes[label] for label in scene.truth.labels] == objects["labels"]


def test_real_instances_lie_in_their_own_boxes(real_data):
    scenes = [
        scene for split in open_splits("scannet", real_data / "scannet_votenet") for scene in split
    ]
    assert (len(scenes), sum(len(scene.truth) for scene in scenes)) == (23, 364)
    for scene in scenes:
        for k, box in enumerate(scene.truth.boxes):
            own = scene.points[scene.truth.instances == k]
            assert points_in_boxes(own, box[None])[1] == len(own) > 0
