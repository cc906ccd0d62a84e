import tarfile

import numpy as np
import pytest

from bench.metrics.mask_ap import MaskAP

# Two chairs, a chair too small to count, a table, and void.
INSTANCES = np.repeat([0, 1, 2, 3, -1], [200, 200, 99, 200, 200])
LABELS = np.array([0, 0, 0, 1])
FIRST, SECOND, TABLE, VOID = (np.flatnonzero(k == INSTANCES) for k in (0, 1, 3, -1))


def chair_ap(*masks):
    evaluator = MaskAP(["chair", "table"])
    scores = 0.9 - 0.1 * np.arange(len(masks))
    evaluator.add(INSTANCES, LABELS, masks, np.zeros(len(masks), int), scores)
    return evaluator.scores()["AP"]["chair"]


def test_the_curve_is_integrated_by_trapezoids():
    assert chair_ap(FIRST, TABLE, SECOND) == pytest.approx(19 / 24)


def test_masks_on_void_or_under_a_hundred_points_are_ignored():
    assert chair_ap(VOID, TABLE[:99], FIRST, SECOND) == 1


def test_no_masks_or_only_ignored_ones_score_zero():
    assert chair_ap() == chair_ap(VOID) == 0


def test_real_ground_truth_as_its_own_prediction_scores_one(real_data, bench, tmp_path):
    with tarfile.open(real_data / "scannet_val_instances.tar.xz") as archive:
        member = next(each for each in archive if each.isfile())
        archive.extract(member, tmp_path, filter="data")
    ids = np.loadtxt(tmp_path / member.name, int)
    (tmp_path / "pred/masks").mkdir(parents=True)
    for id in np.unique(ids):
        np.savetxt(tmp_path / f"pred/masks/{id}.txt", ids == id, "%d")
    listing = "".join(f"masks/{id}.txt {id // 1000} 1.0\n" for id in np.unique(ids))
    (tmp_path / member.name.replace("val_gt", "pred")).write_text(listing)
    assert bench("score", "--masks", "--pred", "pred", "--gt", "val_gt", "--json").json["mAP"] == 1
