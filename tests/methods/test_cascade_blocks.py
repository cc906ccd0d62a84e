from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.nn import functional

from bench.geometry.clouds import Clouds
from bench.geometry.references import random_boxes
from bench.geometry.scene import GroundTruth, Scene
from bench.methods.blocks.box_coding import BoxCoder
from bench.methods.blocks.draws import sample
from bench.methods.blocks.instance_ids import NONE
from bench.methods.blocks.pointnet2 import Level, SetAbstraction, SetAbstractionConfig
from bench.methods.dbscan_epn import groups, measures
from bench.methods.dbscan_epn.edges import EdgeConfig, binary_maps, find_edges
from bench.methods.dbscan_epn.instances import Instances
from bench.methods.dbscan_epn.merging import merge_centres
from bench.methods.dbscan_epn.scan import Scan
from bench.methods.dbscan_epn.segmenter import Segmenter, SegmenterConfig, total_variance


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def on_a_line(xs, boxes, labels, instances=None, spacing=None, use_instances=False):
    boxes = [[x, 0, 0, length, 1, 1, 0] for x, length in boxes]
    scene = Scene("a", [[x, 0, 0] for x in xs], None, GroundTruth(boxes, labels, instances))
    return Scan.of([scene], spacing, use_instances, "cpu")


def test_a_point_belongs_to_its_instance_or_else_to_the_smallest_box():
    layout = [0, 0.1, 1.5, 9], [(0, 4), (0, 1)], [0, 0]
    assert on_a_line(*layout).instance_ids.tolist() == [1, 1, 0, NONE]
    assert on_a_line(*layout, [0, -1, -1, -1]).instance_ids.tolist() == [0, 1, 0, NONE]
    assert on_a_line(*layout, [0, -1, -1, -1], use_instances=True).instance_ids.tolist() == [
        0,
        *[NONE] * 3,
    ]


def test_thinning_keeps_a_stand_in_for_every_point():
    scan = on_a_line([5.01, 0.01, 5.02, 0.02], [], [], spacing=0.1)
    assert (scan.sources.tolist(), scan.inverse.tolist()) == ([1, 0], [1, 0, 1, 0])


def test_set_abstraction_is_an_mlp_and_a_maximum_over_each_ball():
    layer = SetAbstraction(2, SetAbstractionConfig((4,), (0.6,), (30,), ((8, 5),)), 0).eval()
    points, features = torch.rand(2, 30, 3), torch.rand(2, 30, 2)
    found = layer(Level(points, features))
    first = torch.cat([layer.from_offsets.weight, layer.from_features.weight], 1)
    for cloud, own, centres, results in zip(
        points, features, found.points, found.features, strict=True
    ):
        for centre, result in zip(centres, results, strict=True):
            inputs = torch.cat([(cloud - centre) / 0.6, own], 1)[(cloud - centre).norm(dim=1) < 0.6]
            torch.testing.assert_close(result, layer.mlp(inputs @ first.T).amax(0))


def test_sampling_repeats_points_only_when_it_must():
    assert len(sample(10, 6, "cpu").unique()) == 6
    assert sample(3, 7, "cpu").bincount().sort().values.tolist() == [2, 2, 3]
    rows, distinct = groups.sample_each(
        torch.tensor([2, -1, 0, 0, 0, 0, 2]), torch.tensor([2, 0]), 3
    )
    assert (set(rows[0].tolist()), len(set(rows[1].tolist()) & {2, 3, 4, 5})) == ({0, 6}, 3)
    assert distinct.tolist() == [[True, True, False], [True] * 3]


def test_every_cluster_is_sampled_however_small():
    clusters = torch.tensor([0] * 50_000 + [1] * 5 + [2] * 300)
    [chosen] = groups.sample_across(Clouds.join([torch.zeros(len(clusters), 3)]), clusters, 120)
    assert len(chosen.unique()) == 120
    assert clusters[chosen].bincount()[1:].clamp(max=20).tolist() == [5, 20]


def test_a_tiny_cloud_does_not_cost_the_others_their_votes():
    clouds = Clouds.join([torch.rand(1, 3), torch.zeros(0, 3), torch.rand(50, 3)])
    near = groups.nearest_samples(clouds, groups.sample_clouds(clouds, 20), 3)
    assert near[0].tolist() == [0, 0, 0]
    assert all(len(set(row) - {0}) == 3 for row in near[1:].tolist())


def test_upsampling_takes_the_majority_and_the_nearest_on_a_tie():
    assert groups.majority(torch.tensor([[4, 7, 7], [4, 7, 9], [1, 1, 0]])).tolist() == [7, 4, 1]


def test_centres_merge_within_the_radius_but_not_along_a_trail():
    blobs = [torch.randn(300, 3) * 0.03 + torch.tensor([x, 0, 0]) for x in (0, 0.6, 5)]
    trail = torch.linspace(0, 0.6, 12)[:, None] * torch.tensor([1, 0, 0])
    centres = torch.cat([*blobs, trail])
    for radius, expected in (0.3, [0, 1, 2]), (0.95, [0, 0, 1]):
        merged = merge_centres(Clouds.join([centres]), radius)
        assert [part.unique().item() for part in merged[:900].split(300)] == expected
        assert merged.max() == max(expected)


def test_monte_carlo_passes_have_the_statistics_of_dropout():
    network, features = Segmenter(SegmenterConfig(), 2).eval(), torch.rand(3, 128)
    passes = network.passes(features[None], 20_000)[:, 0]
    plain = network.output(functional.dropout(features.expand(20_000, 3, 128), 0.5)).mT
    torch.testing.assert_close(passes.mean(0), plain.mean(0), atol=0.02, rtol=0)
    torch.testing.assert_close(passes.var(0), plain.var(0), atol=0, rtol=0.06)
    torch.testing.assert_close(network.passes(features[None], 1)[0, 0].T, network.predict(features))


def test_the_variance_sums_over_both_classes():
    undecided = torch.tensor([[[1.0], [0]], [[0], [1]]])
    assert total_variance(undecided, 1).item() == 0.5


def cube(count):
    points = torch.rand(count, 3) - 0.5
    points[range(count), torch.randint(3, (count,))] = torch.randint(2, (count,)) - 0.5
    return points


@pytest.mark.parametrize("scale", ["flattest", "nearest"])
def test_edges_follow_their_rule_and_ignore_padding(scale):
    points, config = cube(300), EdgeConfig(scale, 10, (1.5, 5))
    distances, near = (
        each[:, 1:11] for each in torch.cdist(points.double(), points.double()).sort()
    )
    shifts = (points[near].mean(1) - points).norm(dim=1)
    scales = shifts.sort().values[:25].mean() if scale == "flattest" else distances[:, :1]
    expected = shifts[:, None] > scales * torch.tensor([1.5, 5])
    padded = torch.arange(700) % 300
    found = find_edges(points[None, padded], torch.arange(700)[None] < 300, config)
    assert torch.equal(found[0], expected[padded])
    assert 0 < expected.float().mean() < 1


def test_a_wide_neighbourhood_finds_the_edges_of_a_cube():
    points = cube(1024)
    near_an_edge = points.abs().sort().values[:, 1] > 0.42
    config = EdgeConfig("nearest", 100, tuple(np.arange(0.25, 8, 0.25)))
    found = find_edges(points[None], torch.ones(1, 1024, dtype=bool), config)
    assert roc_auc_score(near_an_edge, found[0].sum(1)) > 0.65


@pytest.mark.parametrize("size", [0.0, 0.2, 2.0])
def test_binary_maps_mark_the_nodes_near_projected_edges(size):
    points, edges = torch.rand(2, 40, 3) * size, torch.rand(2, 40, 3) < 0.3
    maps = binary_maps(points, edges)
    assert maps.shape == (2, 9, 32, 32)
    for k, cloud in enumerate(points):
        nodes = [torch.linspace(axis.min() - 0.2, axis.max() + 0.2, 32) for axis in cloud.T]
        for channel in range(9):
            a, b = [(0, 1), (1, 2), (0, 2)][channel % 3]
            projected = cloud[edges[k, :, channel // 3]][:, [a, b]]
            gaps = (torch.cartesian_prod(nodes[a], nodes[b])[:, None] - projected).norm(dim=2)
            assert torch.equal(maps[k, channel].flatten() == 1, gaps.amin(1) <= 0.03)


@pytest.mark.parametrize("oriented", [True, False])
def test_box_coding_round_trips(oriented):
    boxes = torch.tensor(random_boxes(np.random.default_rng(0), 50), dtype=torch.float32)
    boxes[:, 6] *= 0.75 * oriented
    coder, references = (
        BoxCoder(np.array([[0.5, 0.5, 0.5], [2, 2, 2]]), 4, oriented),
        torch.rand(50, 3),
    )
    code = coder.encode(boxes, references)
    assert code.heading.abs().max() <= 1
    assert torch.equal(code.anchor == 1, boxes[:, 3:6].prod(1) > 1)
    torch.testing.assert_close(coder.decode(code, references), boxes)
    assert (
        oriented
        or not coder.decode(replace(code, heading=code.heading + 1), references)[:, 6].any()
    )


def test_instance_ap_gives_a_cluster_the_class_that_it_overlaps_most():
    scan = on_a_line([0, 0.1, 0.2, 2, 2.1, 4, 9], [(0, 1), (2, 1), (4, 1)], [0, 0, 1])
    merged = Instances(torch.tensor([0, 0, 0, 0, 0, 1, 2]), 3, None)
    found = measures.instance_ap(["chair", "table"], [(scan, merged)])
    assert measures.instance_means(found) == {"instance_AP25": 0.75, "instance_AP50": 0.75}
