import numpy as np
import pytest
import torch

from bench.geometry.iou import box_iou
from bench.geometry.references import join
from bench.geometry.voxels import voxel_pyramid
from bench.methods.blocks.surfaces import Surfaces
from bench.methods.blocks.tangent_encoder import Encoder, EncoderConfig, Signals
from bench.methods.tangent_frcnn.anchors import AnchorConfig, Anchors, decode, encode
from bench.methods.tangent_frcnn.classifier import UNUSED, Classifier, ClassifierConfig
from bench.methods.tangent_frcnn.matching import (
    IGNORED,
    NEGATIVE,
    MatchConfig,
    balanced_sample,
    match,
)
from bench.methods.tangent_frcnn.roi_align import align, raster
from bench.methods.tangent_frcnn.rpn import AnchorPredictions, ProposalConfig, ProposalNetwork
from tests.geometry.inputs import bumpy_surface

NO_SIZES = np.zeros((0, 3))


def cubes(*xs):
    return torch.tensor([[x, 0, 0, 1, 1, 1, 0] for x in xs], dtype=torch.float32)


def surfaces(*clouds):
    batch = join("cpu", *clouds)
    return Surfaces(batch, torch.rand(len(batch), 4, generator=torch.manual_seed(0)))


@pytest.mark.parametrize(("reference", "centre"), [("lower", 2.5), ("centre", 2), ("upper", 1.5)])
@pytest.mark.parametrize("count", [1, 5, 9])
def test_anchors_stand_on_their_reference_point(count, reference, centre):
    anchors = Anchors(AnchorConfig("standard", count, reference), NO_SIZES)(torch.full((1, 3), 2.0))
    assert len(anchors[0].unique(dim=0)) == count
    assert anchors[0, 0].tolist() == [centre] * 3 + [1, 1, 1, 0]
    assert set(anchors[0, :, 3:6].flatten().tolist()) <= {0.5, 1, 1.5, 2}


def test_tailored_anchors_find_the_typical_sizes():
    typical = np.array([[0.1, 1, 2], [0.5, 0.5, 0.9], [1, 0.1, 2], [2, 1.5, 0.6], [3, 3, 3]])
    sizes = typical.repeat(20, 0) * np.random.default_rng(0).lognormal(0, 0.02, (100, 3))
    found = Anchors(AnchorConfig("tailored"), sizes).sizes
    np.testing.assert_allclose(sorted(found.tolist()), typical, rtol=0.02)
    assert Anchors(AnchorConfig("tailored"), NO_SIZES).sizes.shape == (5, 3)


def test_refinements_follow_equation_12():
    anchor, box = torch.tensor([[1.0, 1, 1, 2, 1, 4, 0]]), torch.tensor([[2.0, 0, 2, 2, 3, 1, 0]])
    np.testing.assert_allclose(encode(box, anchor), [[0.5, -1, 0.25, 0, np.log(3), np.log(0.25)]])
    torch.testing.assert_close(decode(encode(box, anchor), anchor), box)


def test_anchors_are_positive_above_a_half_and_negative_below_a_tenth():
    anchors = cubes(0, 0.3, 0.4, 0.8, 0.85)
    found = match(MatchConfig(), anchors[:, :3], anchors, cubes(0))
    assert found.tolist() == [0, 0, IGNORED, IGNORED, NEGATIVE]


def test_a_thin_object_gets_its_nearest_enclosing_anchor():
    anchors, picture = cubes(-0.3, 0.1, 0.3, 9), torch.tensor([[0, 0, 0, 0.02, 0.5, 0.5, 0]])
    found = match(MatchConfig(), anchors[:, :3], anchors, picture)
    assert found.tolist() == [NEGATIVE, 0, NEGATIVE, NEGATIVE]


def test_the_inside_rule_prefers_the_smallest_box():
    anchors, objects = cubes(0.4, 0.3, 1.5, 1.6, 9), torch.cat([cubes(0.5) * 4, cubes(0)])
    found = match(MatchConfig("inside"), anchors[:, :3], anchors, objects)
    assert found.tolist() == [1, 1, 0, 0, NEGATIVE]


@pytest.mark.parametrize(("positives", "expected"), [(500, [128, 128]), (10, [10, 246])])
def test_negatives_fill_what_positives_leave(positives, expected):
    matches = torch.tensor([0] * positives + [IGNORED] * 100 + [NEGATIVE] * 1000)
    sample = balanced_sample(matches, 256)
    assert [len(part.unique()) for part in sample] == expected
    assert [matches[part].unique().item() for part in sample] == [0, NEGATIVE]


def test_the_rpn_loss_is_cross_entropy_plus_smooth_l1():
    anchors = cubes(0, 0.5, 5)
    refinements = torch.tensor([[0.5, 0, 0, 2, 0, 0], [9.0] * 6, [9.0] * 6])
    predicted = AnchorPredictions(anchors[:, :3], anchors, torch.tensor([0, 9.0, 0]), refinements)
    loss = ProposalNetwork(ProposalConfig(), Signals(), NO_SIZES).loss([predicted], [cubes(0)])
    assert loss == pytest.approx({"objectness": np.log(2), "box": 0.125 + 1.5})


def test_proposals_are_confident_refined_and_suppressed():
    anchors, logits = cubes(0, 0.5, 3, 6), torch.tensor([1, 2, 0.5, -1])
    predicted = AnchorPredictions(anchors[:, :3], anchors, logits, torch.zeros(4, 6))
    predicted.refinements[2, 0] = 0.25
    proposals = ProposalNetwork(ProposalConfig(), Signals(), NO_SIZES).propose(predicted)
    assert proposals.boxes.tolist() == cubes(0.5, 3.25).tolist()


def test_regions_move_to_the_origin_unscaled_and_end_at_four_metres():
    scenes = surfaces([[10.1, 0.5, 0.9], [13.9, 0, 0], [14.1, 0, 0], [9, 0, 0]], [[10.5, 0.1, 0.1]])
    long = torch.tensor([[13, 0.5, 0.5, 6, 1, 1, 0]])
    aligned = align(scenes.clouds, [torch.cat([cubes(50), long]), long], 4.0)
    np.testing.assert_allclose(
        aligned.clouds.points, [[0.1, 0.5, 0.9], [3.9, 0, 0], [0.5, 0.1, 0.1]], atol=1e-5
    )
    assert aligned.rows.tolist() == [0, 1, 4]
    table = raster(voxel_pyramid(aligned.clouds, 0.1, 3)[-1], 10)
    assert table.shape == (3, 1000)
    assert (table >= 0).nonzero().tolist() == [[1, 12], [1, 900], [2, 100]]


def test_a_proposal_takes_the_class_that_it_overlaps_most():
    regions, objects, labels = cubes(0.2, 0.9, 1.9), cubes(0, 1), torch.tensor([4, 2])
    for background, otherwise in (False, UNUSED), (True, 5):
        classifier = Classifier(ClassifierConfig(background=background), Signals(), 5)
        assert classifier.targets(regions, objects, labels)[0].tolist() == [4, 2, otherwise]
        assert classifier.targets(regions, objects[:0], labels[:0])[0].tolist() == [otherwise] * 3


@pytest.mark.parametrize("signal", ["depth", "height", "normal", "color"])
def test_each_signal_alone_reaches_the_features_and_no_other_does(signal):
    signals = Signals(**{name: name == signal for name in vars(Signals())})
    encoder = Encoder(EncoderConfig(), signals)
    scene = surfaces(bumpy_surface(np.random.default_rng(0), 2000, 1))
    voxels, features = encoder(scene)
    assert (voxels.size, features.shape[1]) == (0.2, 64)
    assert features.std(0).min() > 0
    for name, change in ("height", [1, 0, 0, 0]), ("color", [0, 1, 1, 1]):
        changed = encoder(Surfaces(scene.clouds, scene.signals + torch.tensor(change)))[1]
        assert torch.equal(changed, features) == (name != signal)


def test_oriented_refinements_give_the_box_back_and_never_jump():
    yaws = torch.linspace(-3.2, 3.2, 641)[:, None]
    boxes = torch.cat([torch.tensor([0.3, -0.2, 0.1, 2, 0.5, 0.8]).expand(641, 6), yaws], 1)
    anchors = torch.tensor([0, 0, 0, 1.5, 0.5, 1, 0]).expand(641, 7)
    refinements = encode(boxes, anchors, oriented=True)
    assert box_iou(decode(refinements, anchors), boxes).diagonal().min() > 0.9999
    assert refinements.diff(dim=0).abs().max() < 0.03


def test_averaging_proposals_sees_a_quarter_turn_as_the_same_box():
    anchors, tilt = cubes(0, 0), np.pi / 4 - 0.02
    boxes = torch.tensor([[0, 0, 0, 2, 0.5, 1, tilt], [0, 0, 0, 0.5, 2, 1, -tilt]]).float()
    predicted = AnchorPredictions(
        anchors[:, :3], anchors, torch.ones(2), encode(boxes, anchors, True)
    )
    network = ProposalNetwork(ProposalConfig(vote_iou=0.4), Signals(), NO_SIZES, oriented=True)
    weight = box_iou(boxes, boxes)[0, 1].item()
    expected = [[0, 0, 0, 2, 0.5, 1, tilt + 0.04 * weight / (1 + weight)]]
    np.testing.assert_allclose(network.propose(predicted).boxes, expected, atol=1e-5)


def test_a_turned_region_is_laid_along_the_axes():
    scenes = surfaces([[0.6, 0.6, 0], [0.6, -0.6, 0]])
    aligned = align(scenes.clouds, [torch.tensor([[0, 0, 0, 2, 1, 1, np.pi / 4]]).float()], np.inf)
    np.testing.assert_allclose(aligned.clouds.points, [[1 + 0.6 * 2**0.5, 0.5, 0.5]], atol=1e-6)


def test_a_decoder_ends_on_a_finer_scale_and_each_point_finds_its_voxel():
    scene = surfaces(bumpy_surface(np.random.default_rng(0), 2000, 1))
    encoded = Encoder(EncoderConfig(decoder=(24,)), Signals()).encode(scene)
    assert (encoded.voxels.size, encoded.features.shape) == (0.1, (len(encoded.voxels.clouds), 24))
    cells = encoded.voxels.coordinates[encoded.voxel_of_points()]
    assert torch.equal(cells, (scene.clouds.points / 0.05).floor().long() >> 1)


def test_the_grid_baseline_reads_24_cubed_cells_of_occupancy():
    config = ClassifierConfig(EncoderConfig(voxel_size=0.07), grid_side=6, convolutions="grid")
    classifier, grids = Classifier(config, Signals(), 5), []
    classifier.occupancy.layers.register_forward_pre_hook(lambda _, inputs: grids.extend(inputs))
    scene = surfaces([[0.01, 0.01, 0.01], [0.06, 0.06, 0.06], [0.15, 0.01, 1.65], [1.7, 0, 0]])
    assert classifier(scene, [torch.tensor([[1.0, 1, 1, 2, 2, 2, 0]])]).logits.shape == (1, 5)
    assert grids[0].shape == (1, 1, 24, 24, 24)
    assert grids[0][0, 0].nonzero().tolist() == [[0, 0, 0], [2, 0, 23]]
    assert sum(isinstance(each, torch.nn.Conv3d) for each in classifier.modules()) == 6


def test_a_mask_holds_every_original_point_of_the_voxels_that_it_keeps():
    scene = surfaces([[0.21, 0, 0], [3.2, 0, 0], [0.01, 0, 0], [0.22, 0, 0], [9, 0, 0]])
    classifier = Classifier(ClassifierConfig(mask_width=8), Signals(), 5).eval()
    outputs = classifier(scene, [cubes(0, 6, 3)])
    outputs.mask_logits.data = torch.tensor([-1.0, 1, 1])
    assert [mask.tolist() for mask in outputs.masks()] == [[0, 3], [], [1]]
