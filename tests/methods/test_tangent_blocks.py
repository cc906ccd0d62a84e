import numpy as np
import pytest
import torch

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
from tests.geometry.references import bumpy_surface, join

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
    assert loss.item() == pytest.approx(np.log(2) + 0.125 + 1.5)


def test_proposals_are_confident_refined_and_suppressed():
    anchors, logits = cubes(0, 0.5, 3, 6), torch.tensor([1, 2, 0.5, -1])
    predicted = AnchorPredictions(anchors[:, :3], anchors, logits, torch.zeros(4, 6))
    predicted.refinements[2, 0] = 0.25
    proposals = ProposalNetwork(ProposalConfig(), Signals(), NO_SIZES).propose(predicted)
    assert proposals.boxes.tolist() == cubes(0.5, 3.25).tolist()


def test_regions_move_to_the_origin_unscaled_and_end_at_four_metres():
    scenes = surfaces([[10.1, 0.5, 0.9], [13.9, 0, 0], [14.1, 0, 0], [9, 0, 0]], [[10.5, 0.1, 0.1]])
    long = torch.tensor([[13, 0.5, 0.5, 6, 1, 1, 0]])
    aligned = align(scenes, [torch.cat([cubes(50), long]), long], 4.0)
    np.testing.assert_allclose(
        aligned.clouds.points, [[0.1, 0.5, 0.9], [3.9, 0, 0], [0.5, 0.1, 0.1]], atol=1e-5
    )
    assert torch.equal(aligned.signals, scenes.signals[[0, 1, 4]])
    table = raster(voxel_pyramid(aligned.clouds, 0.1, 3)[-1], 10)
    assert table.shape == (3, 1000)
    assert (table >= 0).nonzero().tolist() == [[1, 12], [1, 900], [2, 100]]


def test_a_proposal_takes_the_class_that_it_overlaps_most():
    regions, objects, labels = cubes(0.2, 0.9, 1.9), cubes(0, 1), torch.tensor([4, 2])
    for background, otherwise in (False, UNUSED), (True, 5):
        classifier = Classifier(ClassifierConfig(background=background), Signals(), 5)
        assert classifier.targets(regions, objects, labels).tolist() == [4, 2, otherwise]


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
