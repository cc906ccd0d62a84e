import numpy as np
import pytest

from bench.geometry.references import random_boxes
from bench.geometry.scene import Detections, GroundTruth
from bench.metrics.box_ap import box_scores, match_boxes
from bench.metrics.intervals import Measured, resampled_aps, room_draws, rooms_of
from bench.metrics.ranking import Matches, Ranking, average_precisions, class_mean

ROOMS, SCANS, OBJECTS, CLASSES = 30, 2, 8, 3


def test_scans_of_one_scannet_room_are_one_room():
    rooms = rooms_of(["scene0011_00", "scene0011_01", "scene0015_00", "val_0001", "val_0002"])
    assert rooms.tolist() == [0, 0, 1, 2, 3]


def test_a_resample_is_the_ap_of_the_scenes_repeated():
    rng, scenes = np.random.default_rng(0), []
    for _ in range(9):
        truth = GroundTruth(random_boxes(rng, 4, 6), rng.choice(3, 4, p=[0.6, 0.35, 0.05]))
        chosen = rng.integers(4, size=12)
        boxes = truth.boxes[chosen] + rng.normal(0, 0.25, (12, 7)) * [1, 1, 1, 0, 0, 0, 1]
        scenes.append((truth, Detections(boxes, truth.labels[chosen], rng.random(12))))
    rooms, draws = np.arange(9) // 2, room_draws(5, 20)
    found = resampled_aps(
        Ranking.of([match_boxes(*each) for each in scenes]), 0.25, 3, rooms, draws
    )
    assert np.isnan(found).any()
    for aps, counts in zip(found.T, draws.T, strict=True):
        repeated = [
            scene
            for scene, room in zip(scenes, rooms, strict=True)
            for _ in range(int(counts[room]))
        ]
        expected = box_scores("abc", *zip(*repeated, strict=True))["AP25"]
        np.testing.assert_allclose(aps, np.array(list(expected.values()), float), atol=1e-9)


def simulated(rng, difficulty, skill, seeds, seed_noise):
    """A method that finds objects by chance. It has good and bad rooms, and good and bad seeds."""
    affinity, rooms = rng.normal(0, 0.7, ROOMS), np.arange(ROOMS).repeat(SCANS)
    labels, draws, values, resampled = np.arange(OBJECTS) % CLASSES, room_draws(ROOMS, 200), [], []
    for luck in rng.normal(0, seed_noise, seeds):
        scenes = []
        for room in range(ROOMS):
            chance = 1 / (1 + np.exp(difficulty[room] - skill - luck - affinity[room]))
            right = rng.random(OBJECTS) < chance
            # A room's scans all turn out alike, so counting them as independent would overstate.
            scenes += [
                Matches(labels, labels, rng.random(OBJECTS) + right / 2, np.arange(OBJECTS), right)
            ] * SCANS
        ranking = Ranking.of(scenes)
        values.append(
            class_mean(
                average_precisions(ranking.labels, ranking.hits(0.25), ranking.totals(CLASSES))
            )
        )
        resampled.append(class_mean(resampled_aps(ranking, 0.25, CLASSES, rooms, draws)))
    return Measured(np.array(values), np.mean(resampled, 0), ROOMS)


def gaps(count, advantage, seeds, seed_noise):
    rng = np.random.default_rng(0)
    for difficulty in rng.normal(0, 1, (count, ROOMS)):
        a, b = (
            simulated(rng, difficulty, skill, seeds, seed_noise) for skill in (0.5 + advantage, 0.5)
        )
        yield a.gap_to(b)


@pytest.mark.parametrize(("seeds", "seed_noise"), [(3, 0.2), (3, 1.0), (2, 0.5), (1, 0)])
def test_at_most_a_tenth_of_200_equal_pairs_are_called_different(seeds, seed_noise):
    assert sum(gap.excludes_zero for gap in gaps(200, 0, seeds, seed_noise)) <= 20


def test_a_planted_large_gap_is_found():
    assert all(gap.low > 0 for gap in gaps(20, 2, 3, 0.2))


def test_seeds_alone_give_students_interval():
    measured = Measured(np.array([0.5, 0.6, 0.7]), np.full(10, 0.6), rooms=9)
    assert measured.deviation == pytest.approx(0.1)
    assert measured.interval().high == pytest.approx(0.6 + 4.3027 * 0.1 / 3**0.5, abs=1e-4)


def test_pairing_removes_what_the_rooms_do_to_both():
    rooms = np.random.default_rng(0).normal(0, 0.1, 1000)
    a, b = (Measured(np.array([value]), value + rooms, 50) for value in (0.52, 0.5))
    assert a.interval().low < 0.35
    assert (a.gap_to(b).excludes_zero, a.gap_to(a).excludes_zero) == (True, False)


def test_one_room_gives_no_interval():
    assert Measured(np.array([0.5, 0.6]), np.full(10, 0.55), rooms=1).interval() is None
