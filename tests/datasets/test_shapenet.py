from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from bench.datasets.demo import DemoObjects
from bench.datasets.shapenet import SYNSETS, ShapeNet, balanced_count

V2 = "models/model_normalized.obj"
UPRIGHT_SQUARE = "v 0 0 0\nv 0.5 0 0\nv 0.5 1 0\nv 0 1 0\nf 1 2 3 4\n"


def tree(root, counts, mesh=V2, text=UPRIGHT_SQUARE):
    for synset, count in zip(SYNSETS, counts, strict=False):
        for k in range(count):
            path = root / synset / f"{synset[-3:]}{k:x}" / mesh
            path.parent.mkdir(parents=True)
            path.write_text(text)
    return ShapeNet(root, ShapeNet.defaults)


def test_shapenets_own_class_sizes_balance_to_between_a_tenth_and_a_fifth():
    counts = np.array([1813, 1571, 6778, 1093, 3173, 8436])
    most = balanced_count(counts.tolist())
    shares, looser = (counts.clip(max=n) / counts.clip(max=n).sum() for n in (most, most + 1))
    assert 0.1 <= shares.min() < shares.max() <= 0.2
    assert looser.min() < 0.1 or looser.max() > 0.2


@pytest.mark.parametrize(("mesh", "release"), [(V2, "v2"), ("model.obj", "v1")])
def test_splits_share_no_model_and_have_like_frequencies(tmp_path, mesh, release):
    dataset = tree(tmp_path, [20, 20, 90, 20, 20, 70], mesh)
    (tmp_path / "02828884/no_mesh").mkdir()
    for synset in "03001627", "04379243":
        (path := tmp_path / synset / "twice" / mesh).parent.mkdir(parents=True)
        path.write_text(UPRIGHT_SQUARE)
    splits = dataset.splits()
    train, val = (Counter(SYNSETS[id[:8]] for id in splits[name]) for name in ("train", "val"))
    assert list((train + val).values()) == [20, 20, 26, 20, 20, 26]
    assert list(val.values()) == [2, 2, 3, 2, 2, 3]
    models = [id.partition("_")[2] for ids in splits.values() for id in ids]
    assert len(set(models)) == len(models)
    assert "twice" not in models
    assert dataset.variant() == {"release": release}


def test_a_real_chair_stands_upright_and_is_evenly_sampled(real_data, open3d):
    dataset = ShapeNet(real_data / "shapenet", ShapeNet.defaults)
    scene = dataset.read("03001627_2c03bcb2a133ce28bb6caad47eee6580")
    [box], [label] = scene.truth.boxes, scene.truth.labels
    assert (len(scene.points), dataset.classes[label]) == (25_000, "chair")
    assert np.linalg.norm(box[3:6]) == pytest.approx(1, abs=0.02)
    top = scene.points[scene.points[:, 2] > box[2] + 0.4 * box[5]]
    assert np.ptp(top[:, 1]) < box[4] / 2
    gaps = KDTree(scene.points).query(scene.points, 2)[0][:, 1]
    assert gaps.min() > 0.6 * np.median(gaps)


@pytest.mark.parametrize("text", ["", "v 0 0 0\n", "v 0 0 0\nf 1 2 9\n", "v 0 0 0\nf 1 1 1\n"])
def test_a_damaged_mesh_is_named(bench, tmp_path, open3d, text):
    tree(tmp_path / "meshes", [1], text=text)
    assert bench("data", "shapenet", "--root", "meshes").refused("model_normalized.obj")


def test_generated_objects_are_balanced_whole_and_of_one_size():
    dataset = DemoObjects(Path(), DemoObjects.defaults)
    scenes = [dataset.read(id) for id in dataset.splits()["val"][:12]]
    assert [scene.truth.labels.item() for scene in scenes] == [*range(6)] * 2
    for scene in scenes:
        assert np.linalg.norm(scene.truth.boxes[0, 3:6]) == pytest.approx(1, abs=0.05)
